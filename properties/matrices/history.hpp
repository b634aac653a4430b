// Tries the witnesses of calls on matrices in a new process, so that one which needs an earlier call says so.
#pragma once

#include "properties/matrices/examiner.hpp"

namespace ulpgate::properties {

/// For findings that seemed to come and go. A crash empties a cache, and what was in it then looks like a race.
void find_stale_plans(const MatrixExaminer& examiner, std::span<Finding> findings, std::uint64_t& mpfr_logits);

void confirm_in_new_process(const MatrixExaminer& examiner, std::span<Finding> findings, std::uint64_t& mpfr_logits);

}  // namespace ulpgate::properties
