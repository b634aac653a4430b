// What rule/rule.inl needs from outside the namespace that it is included in.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "oracles/measure.hpp"
#include "oracles/units.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::oracles {

/// The arrays of a trial.
enum Column : std::uint8_t { kLogits, kSecond, kUpstream, kGotValue, kGotGradient, kColumns };

inline std::array<std::span<const double>, kColumns> columns_of(const Trial& trial) {
  return {trial.batch.logits, trial.batch.second, trial.batch.upstream, trial.got[kValue], trial.got[kGradient]};
}

}  // namespace ulpgate::oracles
