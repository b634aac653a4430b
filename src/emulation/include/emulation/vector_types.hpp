// CUDA's keywords, and its vectors with the alignments that its Programming Guide gives them.
#pragma once

#include "runtime.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, google-explicit-constructor): CUDA's own.
#define ULPGATE_EMULATED_CUDA
// GCC does not watch a struct that is passed to a call or returned from one.
#define __global__ __attribute__((flatten))
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __noinline__
#define __maxnreg__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __builtin_assume(condition) static_cast<void>(0)

/// So that the runtime's caller is the user's own line.
#define ULPGATE_INTRINSIC __attribute__((always_inline)) inline

#define ULPGATE_VECTORS(name, T)                                                \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

ULPGATE_VECTORS(char, signed char)
ULPGATE_VECTORS(uchar, unsigned char)
ULPGATE_VECTORS(short, short)
ULPGATE_VECTORS(ushort, unsigned short)
ULPGATE_VECTORS(int, int)
ULPGATE_VECTORS(uint, unsigned)
ULPGATE_VECTORS(long, long)
ULPGATE_VECTORS(ulong, unsigned long)
ULPGATE_VECTORS(longlong, long long)
ULPGATE_VECTORS(ulonglong, unsigned long long)
ULPGATE_VECTORS(float, float)
ULPGATE_VECTORS(double, double)
#undef ULPGATE_VECTORS

struct dim3 {
  constexpr dim3(unsigned first = 1, unsigned second = 1, unsigned third = 1) : x(first), y(second), z(third) {}
  constexpr dim3(uint3 all) : x(all.x), y(all.y), z(all.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, google-explicit-constructor)

/// Code may say that it uses these, and then never does.
namespace nvcuda::wmma {}
