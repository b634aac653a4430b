// A thread's place, barriers, shuffles and votes, and loads and stores with hints.
#pragma once

#include <cassert>
#include <cstdio>
#include <type_traits>

#include "vector_types.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): CUDA's own.
#pragma GCC visibility push(default)
extern "C" const uint3 threadIdx, blockIdx;
extern "C" const dim3 blockDim, gridDim;
#pragma GCC visibility pop
inline constexpr int warpSize = ulpgate::emulation::limits::kLanes;

ULPGATE_INTRINSIC void __syncthreads(int line = __builtin_LINE()) { ulpgate::emulation::block_barrier(line, false); }
ULPGATE_INTRINSIC int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return static_cast<int>(ulpgate::emulation::block_barrier(line, vote != 0));
}
ULPGATE_INTRINSIC int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) > 0;
}
ULPGATE_INTRINSIC int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote == 0, line) == 0;
}

ULPGATE_INTRINSIC void __threadfence() { ulpgate::emulation::fence(); }
ULPGATE_INTRINSIC void __threadfence_block() { ulpgate::emulation::fence(); }
ULPGATE_INTRINSIC void __threadfence_system() { ulpgate::emulation::fence(); }
ULPGATE_INTRINSIC void __nanosleep(unsigned /*nanoseconds*/) {}
ULPGATE_INTRINSIC void __trap() { ulpgate::emulation::trap(); }

ULPGATE_INTRINSIC unsigned __ballot_sync(unsigned mask, int vote) {
  return ulpgate::emulation::ballot(mask, vote != 0);
}
ULPGATE_INTRINSIC int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
ULPGATE_INTRINSIC int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }
ULPGATE_INTRINSIC void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }
ULPGATE_INTRINSIC unsigned __activemask(int line = __builtin_LINE()) { return ulpgate::emulation::active_lanes(line); }

namespace ulpgate::emulation {

template <class T>
ULPGATE_INTRINSIC T from_lane(unsigned mask, T value, unsigned lane) {
  for (std::size_t at = 0; at < sizeof(T); at += 8) {
    const std::size_t bytes = sizeof(T) - at < 8 ? sizeof(T) - at : 8;
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, reinterpret_cast<char*>(&value) + at, bytes);
    bits = shuffle(mask, bits, lane);
    __builtin_memcpy(reinterpret_cast<char*>(&value) + at, &bits, bytes);
  }
  return value;
}

// The source lanes follow shfl.sync in the PTX ISA. A lane that would read outside its group keeps its own value.
ULPGATE_INTRINSIC unsigned lane_at(int lane, int width) { return (own_lane() & -width) | (lane & (width - 1)); }
ULPGATE_INTRINSIC unsigned lane_below(unsigned distance, int width) {
  return own_lane() % width >= distance % 32 ? own_lane() - distance % 32 : own_lane();
}
ULPGATE_INTRINSIC unsigned lane_above(unsigned distance, int width) {
  return own_lane() % width + distance % 32 < static_cast<unsigned>(width) ? own_lane() + distance % 32 : own_lane();
}
ULPGATE_INTRINSIC unsigned lane_across(int bits, int width) {
  const unsigned lane = own_lane() ^ (bits & 31);
  return lane <= (own_lane() | (width - 1)) ? lane : own_lane();
}

template <class T, class Merge>
ULPGATE_INTRINSIC T over_lanes(unsigned mask, T value, Merge merge) {
  unsigned rest = ballot(mask, true);
  T all = from_lane(mask, value, __builtin_ctz(rest));
  while ((rest &= rest - 1) != 0) all = merge(all, from_lane(mask, value, __builtin_ctz(rest)));
  return all;
}

}  // namespace ulpgate::emulation

#define ULPGATE_SHUFFLE(name, Distance, source)                                               \
  template <class T>                                                                          \
  ULPGATE_INTRINSIC T name(unsigned mask, T value, Distance by, int width = 32) {             \
    return ulpgate::emulation::from_lane(mask, value, ulpgate::emulation::source(by, width)); \
  }
ULPGATE_SHUFFLE(__shfl_sync, int, lane_at)
ULPGATE_SHUFFLE(__shfl_up_sync, unsigned, lane_below)
ULPGATE_SHUFFLE(__shfl_down_sync, unsigned, lane_above)
ULPGATE_SHUFFLE(__shfl_xor_sync, int, lane_across)
#undef ULPGATE_SHUFFLE

#define ULPGATE_REDUCTION(name, merged)                                                  \
  template <class T>                                                                     \
    requires std::is_integral_v<T>                                                       \
  ULPGATE_INTRINSIC T name(unsigned mask, T value) {                                     \
    return ulpgate::emulation::over_lanes(mask, value, [](T a, T b) { return merged; }); \
  }
ULPGATE_REDUCTION(__reduce_add_sync, a + b)
ULPGATE_REDUCTION(__reduce_min_sync, b < a ? b : a)
ULPGATE_REDUCTION(__reduce_max_sync, a < b ? b : a)
ULPGATE_REDUCTION(__reduce_and_sync, (a & b))
ULPGATE_REDUCTION(__reduce_or_sync, a | b)
ULPGATE_REDUCTION(__reduce_xor_sync, a ^ b)
#undef ULPGATE_REDUCTION

template <class T>
ULPGATE_INTRINSIC unsigned __match_any_sync(unsigned mask, T value) {
  unsigned alike = 0;
  for (unsigned rest = __ballot_sync(mask, 1); rest != 0; rest &= rest - 1) {
    if (ulpgate::emulation::from_lane(mask, value, __builtin_ctz(rest)) == value) alike |= rest & -rest;
  }
  return alike;
}

#define ULPGATE_LOAD(name)                   \
  template <class T>                         \
  ULPGATE_INTRINSIC T name(const T* place) { \
    return *place;                           \
  }
#define ULPGATE_STORE(name)                                              \
  template <class T>                                                     \
  ULPGATE_INTRINSIC void name(T* place, std::type_identity_t<T> value) { \
    *place = value;                                                      \
  }
ULPGATE_LOAD(__ldg)
ULPGATE_LOAD(__ldca)
ULPGATE_LOAD(__ldcg)
ULPGATE_LOAD(__ldcs)
ULPGATE_LOAD(__ldcv)
ULPGATE_LOAD(__ldlu)
ULPGATE_STORE(__stcg)
ULPGATE_STORE(__stcs)
ULPGATE_STORE(__stwb)
ULPGATE_STORE(__stwt)
#undef ULPGATE_LOAD
#undef ULPGATE_STORE
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
