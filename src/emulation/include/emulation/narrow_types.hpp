// CUDA's two 16-bit types and their pairs, written once for both. Each operation is exact in fp64, or nearly so, and
// is rounded once.
#pragma once

#include <cmath>
#include <type_traits>

#include "../cuda_runtime.h"
#include "atomics.hpp"
#include "math.hpp"

namespace ulpgate::emulation {
/// Here -0 is below +0.
ULPGATE_INTRINSIC bool is_below(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }
}  // namespace ulpgate::emulation

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): CUDA's own.

/// `converts` is false where a macro has switched the conversions off, as PyTorch's extensions do.
#define ULPGATE_NARROW_TYPES(T, Pair, format, converts)                                                 \
  struct alignas(2) T##_raw {                                                                           \
    unsigned short x;                                                                                   \
  };                                                                                                    \
  struct alignas(2) T {                                                                                 \
    T() = default;                                                                                      \
    constexpr T(T##_raw raw) : __x(raw.x) {}                                                            \
    constexpr operator T##_raw() const { return {__x}; }                                                \
    template <class Number>                                                                             \
      requires(std::is_arithmetic_v<Number> && converts)                                                \
    ULPGATE_INTRINSIC T(Number x) : __x(ulpgate::emulation::format##_of(static_cast<double>(x), 0)) {}  \
    template <class Other>                                                                              \
      requires(converts && !std::is_same_v<Other, T> && requires(Other x) { x.to_float(); })            \
    explicit T(Other x) : T(x.to_float()) {}                                                            \
    /* Templates, so that copying stays trivial. */                                                     \
    template <class = void>                                                                             \
    T(const volatile T& other) : __x(other.__x) {}                                                      \
    template <class = void>                                                                             \
    void operator=(T other) volatile {                                                                  \
      __x = other.__x;                                                                                  \
    }                                                                                                   \
    ULPGATE_IF_##converts(operator float() const { return to_float(); });                               \
    ULPGATE_IF_##converts(operator float() const volatile { return T(T##_raw{__x}).to_float(); });      \
    [[nodiscard]] float to_float() const { return ulpgate::emulation::float_of_##format(__x); }         \
    unsigned short __x;                                                                                 \
  };                                                                                                    \
  struct alignas(4) Pair##_raw {                                                                        \
    unsigned short x, y;                                                                                \
  };                                                                                                    \
  struct alignas(4) Pair {                                                                              \
    Pair() = default;                                                                                   \
    constexpr Pair(T low, T high) : x(low), y(high) {}                                                  \
    constexpr Pair(Pair##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}                            \
    constexpr operator Pair##_raw() const { return {x.__x, y.__x}; }                                    \
    T x, y;                                                                                             \
  };                                                                                                    \
  namespace ulpgate::emulation {                                                                        \
  ULPGATE_INTRINSIC double wide(T x) { return x.to_float(); }                                           \
  ULPGATE_INTRINSIC T to##T(double x, int direction = 0) { return T##_raw{format##_of(x, direction)}; } \
  }
#define ULPGATE_IF_true(...) __VA_ARGS__
#define ULPGATE_IF_false(...)

#define ULPGATE_NARROW_CONVERSIONS(T, Pair, name)                                                                   \
  ULPGATE_INTRINSIC float __##name##2float(T x) { return static_cast<float>(ulpgate::emulation::wide(x)); }         \
  ULPGATE_INTRINSIC T __double2##name(double x) { return ulpgate::emulation::to##T(x); }                            \
  ULPGATE_INTRINSIC T __float2##name(float x) { return __double2##name(x); }                                        \
  ULPGATE_INTRINSIC T __float2##name##_rn(float x) { return __double2##name(x); }                                   \
  ULPGATE_INTRINSIC T __float2##name##_rd(float x) { return ulpgate::emulation::to##T(x, -1); }                     \
  ULPGATE_INTRINSIC T __float2##name##_ru(float x) { return ulpgate::emulation::to##T(x, 1); }                      \
  ULPGATE_INTRINSIC T __float2##name##_rz(float x) { return ulpgate::emulation::to##T(x, x < 0 ? 1 : -1); }         \
  ULPGATE_INTRINSIC T __int2##name##_rn(int x) { return __double2##name(x); }                                       \
  ULPGATE_INTRINSIC T __uint2##name##_rn(unsigned x) { return __double2##name(x); }                                 \
  ULPGATE_INTRINSIC int __##name##2int_rn(T x) { return __float2int_rn(x.to_float()); }                             \
  ULPGATE_INTRINSIC int __##name##2int_rz(T x) { return __float2int_rz(x.to_float()); }                             \
  ULPGATE_INTRINSIC T __ushort_as_##name(unsigned short x) { return T##_raw{x}; }                                   \
  ULPGATE_INTRINSIC T __short_as_##name(short x) { return __ushort_as_##name(static_cast<unsigned short>(x)); }     \
  ULPGATE_INTRINSIC unsigned short __##name##_as_ushort(T x) { return x.__x; }                                      \
  ULPGATE_INTRINSIC short __##name##_as_short(T x) { return static_cast<short>(x.__x); }                            \
  ULPGATE_INTRINSIC Pair make_##name##2(T low, T high) { return {low, high}; }                                      \
  ULPGATE_INTRINSIC Pair __halves2##name##2(T low, T high) { return {low, high}; }                                  \
  ULPGATE_INTRINSIC Pair __##name##2##name##2(T x) { return {x, x}; }                                               \
  ULPGATE_INTRINSIC Pair __floats2##name##2_rn(float x, float y) { return {__float2##name(x), __float2##name(y)}; } \
  ULPGATE_INTRINSIC Pair __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }                      \
  ULPGATE_INTRINSIC Pair __float22##name##2_rn(float2 x) { return __floats2##name##2_rn(x.x, x.y); }                \
  ULPGATE_INTRINSIC float __low2float(Pair x) { return __##name##2float(x.x); }                                     \
  ULPGATE_INTRINSIC float __high2float(Pair x) { return __##name##2float(x.y); }                                    \
  ULPGATE_INTRINSIC float2 __##name##22float2(Pair x) { return {__low2float(x), __high2float(x)}; }                 \
  ULPGATE_INTRINSIC T __low2##name(Pair x) { return x.x; }                                                          \
  ULPGATE_INTRINSIC T __high2##name(Pair x) { return x.y; }                                                         \
  ULPGATE_INTRINSIC Pair __low2##name##2(Pair x) { return {x.x, x.x}; }                                             \
  ULPGATE_INTRINSIC Pair __high2##name##2(Pair x) { return {x.y, x.y}; }                                            \
  ULPGATE_INTRINSIC Pair __lows2##name##2(Pair x, Pair y) { return {x.x, y.x}; }                                    \
  ULPGATE_INTRINSIC Pair __highs2##name##2(Pair x, Pair y) { return {x.y, y.y}; }                                   \
  ULPGATE_INTRINSIC Pair __lowhigh2highlow(Pair x) { return {x.y, x.x}; }

#define ULPGATE_NARROW_UNARY(T, Pair, name, of_pair, result) \
  ULPGATE_INTRINSIC T name(T x) {                            \
    const double a = ulpgate::emulation::wide(x);            \
    return ulpgate::emulation::to##T(result);                \
  }                                                          \
  ULPGATE_INTRINSIC Pair of_pair(Pair x) { return {name(x.x), name(x.y)}; }

#define ULPGATE_NARROW_BINARY(T, Pair, name, of_pair, result)                      \
  ULPGATE_INTRINSIC T name(T x, T y) {                                             \
    const double a = ulpgate::emulation::wide(x), b = ulpgate::emulation::wide(y); \
    return ulpgate::emulation::to##T(result);                                      \
  }                                                                                \
  ULPGATE_INTRINSIC Pair of_pair(Pair x, Pair y) { return {name(x.x, y.x), name(x.y, y.y)}; }

#define ULPGATE_NARROW_TEST(T, Pair, name, result)                                                            \
  ULPGATE_INTRINSIC bool __h##name(T x, T y) {                                                                \
    const double a = ulpgate::emulation::wide(x), b = ulpgate::emulation::wide(y);                            \
    return result;                                                                                            \
  }                                                                                                           \
  ULPGATE_INTRINSIC bool __hb##name##2(Pair x, Pair y) { return __h##name(x.x, y.x) && __h##name(x.y, y.y); } \
  ULPGATE_INTRINSIC Pair __h##name##2(Pair x, Pair y) {                                                       \
    return {ulpgate::emulation::to##T(__h##name(x.x, y.x)), ulpgate::emulation::to##T(__h##name(x.y, y.y))};  \
  }

#define ULPGATE_NARROW_FUNCTIONS(T, Pair)                                                                              \
  ULPGATE_NARROW_UNARY(T, Pair, __hneg, __hneg2, -a)                                                                   \
  ULPGATE_NARROW_UNARY(T, Pair, __habs, __habs2, std::abs(a))                                                          \
  ULPGATE_NARROW_UNARY(T, Pair, hexp, h2exp, std::exp(a))                                                              \
  ULPGATE_NARROW_UNARY(T, Pair, hexp2, h2exp2, std::exp2(a))                                                           \
  ULPGATE_NARROW_UNARY(T, Pair, hexp10, h2exp10, std::pow(10, a))                                                      \
  ULPGATE_NARROW_UNARY(T, Pair, hfloor, h2floor, std::floor(a))                                                        \
  ULPGATE_NARROW_UNARY(T, Pair, hrint, h2rint, std::rint(a))                                                           \
  ULPGATE_NARROW_UNARY(T, Pair, hlog, h2log, std::log(a))                                                              \
  ULPGATE_NARROW_UNARY(T, Pair, hlog2, h2log2, std::log2(a))                                                           \
  ULPGATE_NARROW_UNARY(T, Pair, hrcp, h2rcp, 1 / a)                                                                    \
  ULPGATE_NARROW_UNARY(T, Pair, hsqrt, h2sqrt, std::sqrt(a))                                                           \
  ULPGATE_NARROW_UNARY(T, Pair, hrsqrt, h2rsqrt, 1 / std::sqrt(a))                                                     \
  ULPGATE_NARROW_UNARY(T, Pair, htanh, h2tanh, std::tanh(a))                                                           \
  ULPGATE_NARROW_BINARY(T, Pair, __hadd, __hadd2, a + b)                                                               \
  ULPGATE_NARROW_BINARY(T, Pair, __hsub, __hsub2, a - b)                                                               \
  ULPGATE_NARROW_BINARY(T, Pair, __hmul, __hmul2, (a * b))                                                             \
  ULPGATE_NARROW_BINARY(T, Pair, __hadd_rn, __hadd2_rn, a + b)                                                         \
  ULPGATE_NARROW_BINARY(T, Pair, __hsub_rn, __hsub2_rn, a - b)                                                         \
  ULPGATE_NARROW_BINARY(T, Pair, __hmul_rn, __hmul2_rn, (a * b))                                                       \
  ULPGATE_NARROW_BINARY(T, Pair, __hdiv, __h2div, a / b)                                                               \
  ULPGATE_NARROW_BINARY(T, Pair, __hmax, __hmax2, std::isnan(a) || ulpgate::emulation::is_below(a, b) ? b : a)         \
  ULPGATE_NARROW_BINARY(T, Pair, __hmin, __hmin2, std::isnan(a) || ulpgate::emulation::is_below(b, a) ? b : a)         \
  ULPGATE_NARROW_BINARY(T, Pair, __hmax_nan, __hmax2_nan, std::isnan(b) || ulpgate::emulation::is_below(a, b) ? b : a) \
  ULPGATE_NARROW_BINARY(T, Pair, __hmin_nan, __hmin2_nan, std::isnan(b) || ulpgate::emulation::is_below(b, a) ? b : a) \
  ULPGATE_NARROW_TEST(T, Pair, eq, a == b)                                                                             \
  ULPGATE_NARROW_TEST(T, Pair, ne, a<b || a> b)                                                                        \
  ULPGATE_NARROW_TEST(T, Pair, neu, a != b)                                                                            \
  ULPGATE_NARROW_TEST(T, Pair, lt, a < b)                                                                              \
  ULPGATE_NARROW_TEST(T, Pair, le, a <= b)                                                                             \
  ULPGATE_NARROW_TEST(T, Pair, gt, a > b)                                                                              \
  ULPGATE_NARROW_TEST(T, Pair, ge, a >= b)                                                                             \
  ULPGATE_INTRINSIC bool __hisnan(T x) { return __hneu(x, x); }                                                        \
  ULPGATE_INTRINSIC Pair __hisnan2(Pair x) { return __hneu2(x, x); }                                                   \
  ULPGATE_INTRINSIC int __hisinf(T x) { return __builtin_isinf_sign(ulpgate::emulation::wide(x)); }                    \
  ULPGATE_INTRINSIC T __hfma(T x, T y, T z) {                                                                          \
    using ulpgate::emulation::wide;                                                                                    \
    return ulpgate::emulation::to##T(wide(x) * wide(y) + wide(z));                                                     \
  }                                                                                                                    \
  ULPGATE_INTRINSIC Pair __hfma2(Pair x, Pair y, Pair z) { return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)}; }    \
  ULPGATE_INTRINSIC T atomicAdd(T* place, T x) {                                                                       \
    return ulpgate::emulation::update_atomically(place, false, [=](T old) { return __hadd(old, x); });                 \
  }                                                                                                                    \
  ULPGATE_INTRINSIC Pair atomicAdd(Pair* place, Pair x) {                                                              \
    return ulpgate::emulation::update_atomically(place, false, [=](Pair old) { return __hadd2(old, x); });             \
  }

#define ULPGATE_NARROW_OPERATOR(T, sign, function)                                     \
  ULPGATE_INTRINSIC T operator sign(const T& x, const T& y) { return function(x, y); } \
  ULPGATE_INTRINSIC T& operator sign##=(T & x, const T & y) { return x = function(x, y); }

#define ULPGATE_NARROW_ARITHMETIC(T, add, subtract, multiply, divide, negate) \
  ULPGATE_NARROW_OPERATOR(T, +, add)                                          \
  ULPGATE_NARROW_OPERATOR(T, -, subtract)                                     \
  ULPGATE_NARROW_OPERATOR(T, *, multiply)                                     \
  ULPGATE_NARROW_OPERATOR(T, /, divide)                                       \
  ULPGATE_INTRINSIC T operator-(const T& x) { return negate(x); }

#define ULPGATE_NARROW_OPERATORS(T)                                                                        \
  ULPGATE_NARROW_ARITHMETIC(T, __hadd, __hsub, __hmul, __hdiv, __hneg)                                     \
  ULPGATE_INTRINSIC T& operator++(T& x) { return x += ulpgate::emulation::to##T(1); }                      \
  ULPGATE_INTRINSIC T operator++(T& x, int) { return std::exchange(x, x + ulpgate::emulation::to##T(1)); } \
  ULPGATE_INTRINSIC bool operator==(const T& x, const T& y) { return __heq(x, y); }                        \
  ULPGATE_INTRINSIC bool operator!=(const T& x, const T& y) { return __hneu(x, y); }                       \
  ULPGATE_INTRINSIC bool operator<(const T& x, const T& y) { return __hlt(x, y); }                         \
  ULPGATE_INTRINSIC bool operator<=(const T& x, const T& y) { return __hle(x, y); }                        \
  ULPGATE_INTRINSIC bool operator>(const T& x, const T& y) { return __hgt(x, y); }                         \
  ULPGATE_INTRINSIC bool operator>=(const T& x, const T& y) { return __hge(x, y); }

#define ULPGATE_PAIR_OPERATORS(Pair)                                                         \
  ULPGATE_NARROW_ARITHMETIC(Pair, __hadd2, __hsub2, __hmul2, __h2div, __hneg2)               \
  ULPGATE_INTRINSIC bool operator==(const Pair& x, const Pair& y) { return __hbeq2(x, y); }  \
  ULPGATE_INTRINSIC bool operator!=(const Pair& x, const Pair& y) { return __hbneu2(x, y); } \
  ULPGATE_INTRINSIC bool operator<(const Pair& x, const Pair& y) { return __hblt2(x, y); }   \
  ULPGATE_INTRINSIC bool operator>(const Pair& x, const Pair& y) { return __hbgt2(x, y); }
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
