// Measurements that describe a kernel: where its gradient collapses, its noise floor, its error by width, and what
// it makes of rows that have no agreed answer. They give no findings; the input families cover the same ground.
#pragma once

#include "ulpgate/kernel.hpp"
#include "ulpgate/result.hpp"

namespace ulpgate::properties {

/// Stops at the first call that hangs or dies, and returns what it has.
Probes probe(Kernel& kernel);

}  // namespace ulpgate::properties
