// Stands in for CUDA's bf16 type.
#pragma once

#include "cuda_fp16.h"

// NOLINTBEGIN(bugprone-reserved-identifier, google-explicit-constructor): CUDA's own.
#ifdef __CUDA_NO_BFLOAT16_CONVERSIONS__
ULPGATE_NARROW_TYPES(__nv_bfloat16, __nv_bfloat162, bf16, false)
#else
ULPGATE_NARROW_TYPES(__nv_bfloat16, __nv_bfloat162, bf16, true)
#endif
ULPGATE_NARROW_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
ULPGATE_NARROW_FUNCTIONS(__nv_bfloat16, __nv_bfloat162)
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
ULPGATE_NARROW_OPERATORS(__nv_bfloat16)
#endif
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
ULPGATE_PAIR_OPERATORS(__nv_bfloat162)
#endif
// NOLINTEND(bugprone-reserved-identifier, google-explicit-constructor)

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
