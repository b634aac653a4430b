// CUDA's mathematical functions beyond the C library's. Each is within the error that the appendix "Mathematical
// Functions" of the CUDA C++ Programming Guide gives for it.
#pragma once

// NOLINTBEGIN(modernize-deprecated-headers): these put the overloads into the global namespace, as CUDA does.
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

#include <limits>
#include <type_traits>
#include <utility>

#include "vector_types.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): CUDA's own.
namespace ulpgate::emulation {

/// Keeps an operation from being fused with the next.
template <class T>
ULPGATE_INTRINSIC T rounded(T x) {
  asm("" : "+x"(x));
  return x;
}

ULPGATE_INTRINSIC float flushed(float x) { return fabsf(x) < FLT_MIN ? copysignf(0, x) : x; }

template <class Integer, class Real>
ULPGATE_INTRINSIC Integer saturated(Real x) {
  using Limits = std::numeric_limits<Integer>;
  if (isnan(x)) return 0;
  if (x >= static_cast<Real>(Limits::max())) return Limits::max();
  return x <= static_cast<Real>(Limits::min()) ? Limits::min() : static_cast<Integer>(x);
}

ULPGATE_INTRINSIC float fast_power(float x, float y) { return exp2f(y * log2f(x)); }
ULPGATE_INTRINSIC float fast_power_of_ten(float x) { return exp2f(x * 3.32192809F); }

/// The instructions that inline PTX may hold, as in ex2.approx.ftz.f32.
namespace ptx {
ULPGATE_INTRINSIC float ex2(float x) { return exp2f(x); }
ULPGATE_INTRINSIC float lg2(float x) { return log2f(x); }
ULPGATE_INTRINSIC float rcp(float x) { return 1 / x; }
ULPGATE_INTRINSIC float rsqrt(float x) { return static_cast<float>(1 / ::sqrt(static_cast<double>(x))); }
ULPGATE_INTRINSIC float sqrt(float x) { return sqrtf(x); }
ULPGATE_INTRINSIC float tanh(float x) { return tanhf(x); }
}  // namespace ptx

}  // namespace ulpgate::emulation

// The C library declares these names for itself.
#define __expf ulpgate::emulation::fast_exp
#define __logf ulpgate::emulation::fast_log
#define __exp10f ulpgate::emulation::fast_power_of_ten
#define __powf ulpgate::emulation::fast_power
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __isinff isinff
#define __isnanf isnanf

/// It multiplies by a reciprocal, which is flushed for a divisor past 2^126.
ULPGATE_INTRINSIC float __fdividef(float x, float y) { return fabsf(y) > 0x1p126F ? x * copysignf(0, y) : x / y; }
ULPGATE_INTRINSIC float fdividef(float x, float y) { return x / y; }
ULPGATE_INTRINSIC float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
ULPGATE_INTRINSIC float __frsqrt_rn(float x) { return ulpgate::emulation::ptx::rsqrt(x); }
ULPGATE_INTRINSIC double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
ULPGATE_INTRINSIC float normcdff(float x) { return static_cast<float>(normcdf(x)); }
// From glibc 2.42 on, the C library has them.
#if !__GLIBC_PREREQ(2, 42)
ULPGATE_INTRINSIC float rsqrtf(float x) { return __frsqrt_rn(x); }
ULPGATE_INTRINSIC double rsqrt(double x) { return 1 / sqrt(x); }
#endif
template <class T>
  requires std::is_same_v<T, float>
ULPGATE_INTRINSIC float rsqrt(T x) {
  return __frsqrt_rn(x);
}

#define ULPGATE_ROUNDED_OPERATIONS(letter, T)                                                     \
  ULPGATE_INTRINSIC T __##letter##add_rn(T x, T y) {                                              \
    return ulpgate::emulation::rounded(x) + ulpgate::emulation::rounded(y);                       \
  }                                                                                               \
  ULPGATE_INTRINSIC T __##letter##sub_rn(T x, T y) { return __##letter##add_rn(x, -y); }          \
  ULPGATE_INTRINSIC T __##letter##mul_rn(T x, T y) { return ulpgate::emulation::rounded(x * y); } \
  ULPGATE_INTRINSIC T __##letter##div_rn(T x, T y) { return x / y; }                              \
  ULPGATE_INTRINSIC T __##letter##rcp_rn(T x) { return 1 / x; }                                   \
  ULPGATE_INTRINSIC T __##letter##sqrt_rn(T x) { return sqrt(x); }
ULPGATE_ROUNDED_OPERATIONS(f, float)
ULPGATE_ROUNDED_OPERATIONS(d, double)
#undef ULPGATE_ROUNDED_OPERATIONS

#define ULPGATE_DIRECTED_OPERATION(name, sign, direction) \
  ULPGATE_INTRINSIC float __f##name(float x, float y) {   \
    const int before = fegetround();                      \
    fesetround(direction);                                \
    volatile float result = x;                            \
    result = result sign y;                               \
    fesetround(before);                                   \
    return result;                                        \
  }
#define ULPGATE_DIRECTED_OPERATIONS(suffix, direction)   \
  ULPGATE_DIRECTED_OPERATION(add_##suffix, +, direction) \
  ULPGATE_DIRECTED_OPERATION(sub_##suffix, -, direction) \
  ULPGATE_DIRECTED_OPERATION(mul_##suffix, *, direction) \
  ULPGATE_DIRECTED_OPERATION(div_##suffix, /, direction)
ULPGATE_DIRECTED_OPERATIONS(rz, FE_TOWARDZERO)
ULPGATE_DIRECTED_OPERATIONS(rd, FE_DOWNWARD)
ULPGATE_DIRECTED_OPERATIONS(ru, FE_UPWARD)
#undef ULPGATE_DIRECTED_OPERATIONS
#undef ULPGATE_DIRECTED_OPERATION

ULPGATE_INTRINSIC float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
ULPGATE_INTRINSIC float __fmaf_ieee_rn(float x, float y, float z) { return fmaf(x, y, z); }
ULPGATE_INTRINSIC double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// Of floats, they pass over a NaN.
#define ULPGATE_EXTREMES(A, B, lesser, greater)   \
  ULPGATE_INTRINSIC auto min(A first, B second) { \
    const std::common_type_t<A, B> a = first;     \
    const std::common_type_t<A, B> b = second;    \
    return lesser;                                \
  }                                               \
  ULPGATE_INTRINSIC auto max(A first, B second) { \
    const std::common_type_t<A, B> a = first;     \
    const std::common_type_t<A, B> b = second;    \
    return greater;                               \
  }
#define ULPGATE_ALL_EXTREMES(A, B, ...) \
  ULPGATE_EXTREMES(A, A, __VA_ARGS__)   \
  ULPGATE_EXTREMES(A, B, __VA_ARGS__) ULPGATE_EXTREMES(B, A, __VA_ARGS__) ULPGATE_EXTREMES(B, B, __VA_ARGS__)
ULPGATE_ALL_EXTREMES(float, double, fmin(a, b), fmax(a, b))
ULPGATE_ALL_EXTREMES(int, unsigned, b < a ? b : a, a < b ? b : a)
ULPGATE_ALL_EXTREMES(long, unsigned long, b < a ? b : a, a < b ? b : a)
ULPGATE_ALL_EXTREMES(long long, unsigned long long, b < a ? b : a, a < b ? b : a)
#undef ULPGATE_ALL_EXTREMES
#undef ULPGATE_EXTREMES
ULPGATE_INTRINSIC unsigned umin(unsigned x, unsigned y) { return min(x, y); }
ULPGATE_INTRINSIC unsigned umax(unsigned x, unsigned y) { return max(x, y); }
ULPGATE_INTRINSIC long long llmin(long long x, long long y) { return min(x, y); }
ULPGATE_INTRINSIC long long llmax(long long x, long long y) { return max(x, y); }

#define ULPGATE_SAME_BITS(name, From, To) \
  constexpr To name(From x) { return __builtin_bit_cast(To, x); }
ULPGATE_SAME_BITS(__float_as_int, float, int)
ULPGATE_SAME_BITS(__float_as_uint, float, unsigned)
ULPGATE_SAME_BITS(__int_as_float, int, float)
ULPGATE_SAME_BITS(__uint_as_float, unsigned, float)
ULPGATE_SAME_BITS(__double_as_longlong, double, long long)
ULPGATE_SAME_BITS(__longlong_as_double, long long, double)
#undef ULPGATE_SAME_BITS

#define ULPGATE_CONVERSIONS(Real, name, Integer)                                                                       \
  ULPGATE_INTRINSIC Integer __##Real##2##name##_rn(Real x) { return ulpgate::emulation::saturated<Integer>(rint(x)); } \
  ULPGATE_INTRINSIC Integer __##Real##2##name##_rz(Real x) { return ulpgate::emulation::saturated<Integer>(x); }       \
  ULPGATE_INTRINSIC Integer __##Real##2##name##_rd(Real x) {                                                           \
    return ulpgate::emulation::saturated<Integer>(floor(x));                                                           \
  }                                                                                                                    \
  ULPGATE_INTRINSIC Integer __##Real##2##name##_ru(Real x) { return ulpgate::emulation::saturated<Integer>(ceil(x)); } \
  ULPGATE_INTRINSIC Real __##name##2##Real##_rn(Integer x) { return static_cast<Real>(x); }
ULPGATE_CONVERSIONS(float, int, int)
ULPGATE_CONVERSIONS(float, uint, unsigned)
ULPGATE_CONVERSIONS(float, ll, long long)
ULPGATE_CONVERSIONS(double, int, int)
#undef ULPGATE_CONVERSIONS
ULPGATE_INTRINSIC float __double2float_rn(double x) { return static_cast<float>(x); }
ULPGATE_INTRINSIC float __double2float_ru(double x) {
  const float nearest = __double2float_rn(x);
  return nearest < x ? nextafterf(nearest, INFINITY) : nearest;
}
ULPGATE_INTRINSIC float __double2float_rd(double x) { return -__double2float_ru(-x); }
ULPGATE_INTRINSIC float __double2float_rz(double x) { return x < 0 ? __double2float_ru(x) : __double2float_rd(x); }

constexpr int __popc(unsigned x) { return __builtin_popcount(x); }
constexpr int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
constexpr int __ffs(int x) { return __builtin_ffs(x); }
constexpr int __ffsll(long long x) { return __builtin_ffsll(x); }
constexpr int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
constexpr int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
constexpr unsigned __umulhi(unsigned x, unsigned y) { return static_cast<unsigned>(uint64_t{x} * y >> 32U); }
constexpr int __mul24(int x, int y) { return static_cast<int>(int64_t{x << 8 >> 8} * (y << 8 >> 8)); }
constexpr unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffffU) * (y & 0xffffffU); }
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
