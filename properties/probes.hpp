// Measurements that describe a kernel: where its gradient collapses, its noise floor, its error by width, and what
// it makes of rows that have no agreed answer. They give no findings; the input families cover the same ground.
#pragma once

#include <optional>

#include "ulpgate/kernel.hpp"
#include "ulpgate/result.hpp"

namespace ulpgate::properties {

/// Stops at the first call that hangs or dies, and returns what it has.
Probes probe(Kernel& kernel);

/// Whether the top class's gradient of this kernel is one that can collapse.
bool has_cliff(const Signature& signature);

/// The least margin at which a two-class batch has lost its target's gradient before underflow, if it has.
std::optional<double> least_lost_margin(const Signature& signature, const Batch& batch, const Outputs& outputs);

}  // namespace ulpgate::properties
