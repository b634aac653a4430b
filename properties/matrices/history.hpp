// Tries the witnesses of calls on matrices in a new process, so that one which needs an earlier call says so.
#pragma once

#include "properties/matrices/examiner.hpp"

namespace ulpgate::properties {

void confirm_in_new_process(const MatrixExaminer& examiner, std::span<Finding> findings);

}  // namespace ulpgate::properties
