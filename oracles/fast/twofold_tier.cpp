#include "oracles/fast/prelude.hpp"

#define ULPGATE_ARITHMETIC "oracles/fast/twofold.inl"
#define HWY_TARGET_INCLUDE "oracles/fast/tier.inl"
#include <hwy/foreach_target.h>

#include "oracles/fast/tier.inl"

namespace ulpgate::oracles {

HWY_EXPORT(measure_rows);

void measure_twofold(const Trial& trial, const Measurement& measurement) {
  HWY_DYNAMIC_DISPATCH(measure_rows)(trial, measurement);
}

}  // namespace ulpgate::oracles
