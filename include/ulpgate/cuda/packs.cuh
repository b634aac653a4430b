// Sixteen bytes of a row at a time, and the arithmetic on their numbers.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

// NOLINTBEGIN(modernize-avoid-c-arrays, modernize-use-std-numbers): device code, in C++17.
namespace ulpgate::cuda::detail {

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
inline constexpr int kPackSize = 16 / sizeof(T);

/// The intrinsics stay usable where the 16-bit types' own conversions are switched off, as in PyTorch's extensions.
template <class T>
__device__ Real<T> widen(T x) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(x);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __bfloat162float(x);
  } else {
    return x;
  }
}

template <class T>
__device__ T narrow(Real<T> x) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(x);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(x);
  } else {
    return x;
  }
}

template <class To, class From>
__device__ To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to{};
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T, int kCount>
struct Array {
  T items[kCount];

  __device__ T& operator[](int k) { return items[k]; }
  __device__ const T& operator[](int k) const { return items[k]; }

  __device__ Array operator+(Array other) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) other[k] += items[k];
    return other;
  }
};

template <class T>
using Pack = Array<Real<T>, kPackSize<T>>;

template <class T>
__device__ Pack<T> unpack(const uint4& bits) {
  if constexpr (sizeof(T) > 2) {
    return same_bits<Pack<T>>(bits);
  } else {
    const auto words = same_bits<Array<unsigned, 4>>(bits);
    Array<float2, 4> pairs{};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      pairs[k] = std::is_same_v<T, __half>
                     ? __half22float2(same_bits<__half2>(words[k]))
                     : float2{same_bits<float>(words[k] << 16U), same_bits<float>(words[k] & 0xffff0000U)};
    }
    return same_bits<Pack<T>>(pairs);
  }
}

template <class T>
__device__ uint4 repack(const Pack<T>& pack) {
  if constexpr (sizeof(T) > 2) {
    return same_bits<uint4>(pack);
  } else {
    Array<unsigned, 4> words{};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      words[k] = std::is_same_v<T, __half> ? same_bits<unsigned>(__floats2half2_rn(pack[2 * k], pack[2 * k + 1]))
                                           : same_bits<unsigned>(__floats2bfloat162_rn(pack[2 * k], pack[2 * k + 1]));
    }
    return same_bits<uint4>(words);
  }
}

/// The pack from class `start` on, one number at a time. `filler` stands for what is outside the row.
template <class T>
__device__ __noinline__ uint4 gather(const T* row, std::int64_t classes, std::int64_t start, Real<T> filler) {
  Array<T, kPackSize<T>> items{};
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) {
    const std::int64_t at = start + k;
    items[k] = at >= 0 && at < classes ? row[at] : narrow<T>(filler);
  }
  return same_bits<uint4>(items);
}

/// 1 for each class of the pack from `start` on, and 0 for what is outside the row.
template <class T>
__device__ __noinline__ uint4 ones_within(std::int64_t classes, std::int64_t start) {
  Pack<T> ones{};
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) ones[k] = start + k >= 0 && start + k < classes ? 1 : 0;
  return repack<T>(ones);
}

/// Not inlined, or the compiler would select among the numbers of every pack.
template <class T>
__device__ __noinline__ uint4 replaced(uint4 bits, int place, Real<T> filler) {
  auto items = same_bits<Array<T, kPackSize<T>>>(bits);
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) items[k] = k == place ? narrow<T>(filler) : items[k];
  return same_bits<uint4>(items);
}

template <class T>
__device__ __noinline__ void scatter(T* row, std::int64_t classes, std::int64_t start, uint4 bits) {
  const auto items = same_bits<Array<T, kPackSize<T>>>(bits);
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) {
    if (start + k >= 0 && start + k < classes) row[start + k] = items[k];
  }
}

/// The logarithm of e to the base of `power`.
template <class R>
inline constexpr double kExactLogE = std::is_same_v<R, float> ? 1.4426950408889634 : 1;
template <class R>
inline constexpr R kLogE = static_cast<R>(kExactLogE<R>);

/// 2^x, off by 2 ULP. Flushes subnormals. As exp, it adds 1.3 roundings of its argument to that from subtracting the
/// maximum, and 2.3 at most under a temperature.
__device__ inline float power(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
#else
  x = x < -126 ? 0 : exp2f(x);
#endif
  return x;
}

__device__ inline double power(double x) { return exp(x); }

/// For |x| <= 1/2, where the first term left out, x^9 / 9!, is under a quarter of a rounding of the result.
__device__ inline float small_expm1(float x) {
  const float high = 1.F / 120 + x * (1.F / 720 + x * (1.F / 5040 + x * (1.F / 40320)));
  return x + x * x * (0.5F + x * (1.F / 6 + x * (1.F / 24 + x * high)));
}

__device__ inline double small_expm1(double x) { return expm1(x); }

}  // namespace ulpgate::cuda::detail
// NOLINTEND(modernize-avoid-c-arrays, modernize-use-std-numbers)
