// From evidence to a finding that MPFR has confirmed.
#pragma once

#include "properties/diagnose/examiner.hpp"

namespace ulpgate::properties {

/// How often a stored call is made again: a race need not show on the first.
inline constexpr int kReplays = 20;

Finding confirm(const Examiner& examiner, const Evidence& evidence, std::uint64_t& mpfr_logits);

/// Runs one call, with MPFR as its only judge. The elements are those of the first row.
Explanation explain(Kernel& kernel, const Batch& batch, const Criteria& criteria, int repeats);

/// Looks for the causes of what explain() has found, in hundreds of further calls.
void explain_causes(Kernel& kernel, const Criteria& criteria, std::span<Finding> findings);

}  // namespace ulpgate::properties
