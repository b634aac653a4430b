// Stands in for CUDA's fp16 type.
#pragma once

#include "emulation/narrow_types.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, google-explicit-constructor): CUDA's own.
#ifdef __CUDA_NO_HALF_CONVERSIONS__
ULPGATE_NARROW_TYPES(__half, __half2, fp16, false)
#else
ULPGATE_NARROW_TYPES(__half, __half2, fp16, true)
#endif
ULPGATE_NARROW_CONVERSIONS(__half, __half2, half)
ULPGATE_NARROW_FUNCTIONS(__half, __half2)
#ifndef __CUDA_NO_HALF_OPERATORS__
ULPGATE_NARROW_OPERATORS(__half)
#endif
#ifndef __CUDA_NO_HALF2_OPERATORS__
ULPGATE_PAIR_OPERATORS(__half2)
#endif
// NOLINTEND(bugprone-reserved-identifier, google-explicit-constructor)

using half = __half;
using half2 = __half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
