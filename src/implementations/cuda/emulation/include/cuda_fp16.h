// Stands in for CUDA's fp16 type.
#pragma once

#include "cuda_runtime.h"
#include "ulpgate/half.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
struct __half {
  ulpgate::Float16 number;
};

struct __half2 {
  __half x, y;
};

inline float __half2float(__half x) { return static_cast<float>(x.number); }
inline __half __float2half_rn(float x) { return {ulpgate::Float16(x)}; }
inline float2 __half22float2(__half2 pair) { return {__half2float(pair.x), __half2float(pair.y)}; }
inline __half2 __floats2half2_rn(float x, float y) { return {__float2half_rn(x), __float2half_rn(y)}; }
// NOLINTEND(bugprone-reserved-identifier)
