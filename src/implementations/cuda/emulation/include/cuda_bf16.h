// Stands in for CUDA's bf16 type.
#pragma once

#include "cuda_runtime.h"
#include "ulpgate/half.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
struct __nv_bfloat16 {
  ulpgate::BFloat16 number;
};

struct __nv_bfloat162 {
  __nv_bfloat16 x, y;
};

inline float __bfloat162float(__nv_bfloat16 x) { return static_cast<float>(x.number); }
inline __nv_bfloat16 __float2bfloat16_rn(float x) { return {ulpgate::BFloat16(x)}; }
inline __nv_bfloat162 __floats2bfloat162_rn(float x, float y) {
  return {__float2bfloat16_rn(x), __float2bfloat16_rn(y)};
}
// NOLINTEND(bugprone-reserved-identifier)
