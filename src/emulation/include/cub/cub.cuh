// Stands in for CUB's reductions over a warp and a block, and the function objects that go with them. As in CUB, only
// the first thread gets the result, and a block's storage needs a barrier before it is used again.
#pragma once

#include <functional>
#include <limits>
#include <type_traits>

#include "../cuda_bf16.h"

// NOLINTBEGIN(modernize-macro-to-enum, modernize-avoid-c-arrays, performance-enum-size): CUB's own.
#define CUB_VERSION 200800
#define CUB_PTX_WARP_THREADS 32

namespace cuda {
namespace std {
using namespace ::std;

template <class T>
struct numeric_limits : ::std::numeric_limits<T> {};

template <class T, class Raw, unsigned short kInfinity, unsigned short kLeastNormal, unsigned short kEpsilon>
struct narrow_limits {
  static constexpr bool is_specialized = true;
  static constexpr bool has_infinity = true;
  static constexpr T infinity() { return Raw{kInfinity}; }
  static constexpr T max() { return Raw{kInfinity - 1}; }
  static constexpr T lowest() { return Raw{(kInfinity - 1) | 0x8000}; }
  static constexpr T min() { return Raw{kLeastNormal}; }
  static constexpr T epsilon() { return Raw{kEpsilon}; }
  static constexpr T quiet_NaN() { return Raw{0x7fff}; }
};
template <>
struct numeric_limits<__half> : narrow_limits<__half, __half_raw, 0x7c00, 0x0400, 0x1400> {};
template <>
struct numeric_limits<__nv_bfloat16> : narrow_limits<__nv_bfloat16, __nv_bfloat16_raw, 0x7f80, 0x0080, 0x3c00> {};
}  // namespace std

template <class = void>
struct maximum {
  template <class A, class B>
  constexpr ::std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return a < b ? b : a;
  }
};

template <class = void>
struct minimum {
  template <class A, class B>
  constexpr ::std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return b < a ? b : a;
  }
};
}  // namespace cuda

namespace cub {

using Sum = std::plus<>;
using Max = cuda::maximum<>;
using Min = cuda::minimum<>;

template <class Key, class Value>
struct KeyValuePair {
  KeyValuePair() = default;
  KeyValuePair(const Key& its_key, const Value& its_value) : key(its_key), value(its_value) {}

  Key key;
  Value value;
};

struct ArgMax {
  template <class Pair>
  Pair operator()(const Pair& a, const Pair& b) const {
    return b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};

struct ArgMin {
  template <class Pair>
  Pair operator()(const Pair& a, const Pair& b) const {
    return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a;
  }
};

template <class T, int kLanes = 32>
class WarpReduce {
  static_assert(32 % kLanes == 0, "a warp whose size is no power of two is not emulated");

 public:
  struct TempStorage {};

  explicit WarpReduce(TempStorage& /*storage*/) {}

  template <class Merge>
  ULPGATE_INTRINSIC T Reduce(T value, Merge merge, int valid = kLanes) {
    const unsigned own = ulpgate::emulation::own_lane();
    const unsigned mask = ~0U >> (32 - kLanes) << (own & -kLanes);
    for (int distance = 1; distance < kLanes; distance *= 2) {
      const bool has_other = static_cast<int>(own % kLanes) + distance < (valid < kLanes ? valid : kLanes);
      const T other = ulpgate::emulation::from_lane(mask, value, has_other ? own + distance : own);
      if (has_other) value = merge(value, other);
    }
    return value;
  }
  ULPGATE_INTRINSIC T Sum(T value, int valid = kLanes) { return Reduce(value, cub::Sum(), valid); }
  ULPGATE_INTRINSIC T Max(T value, int valid = kLanes) { return Reduce(value, cub::Max(), valid); }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class T, int kX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int kY = 1, int kZ = 1>
class BlockReduce {
  static constexpr int kThreads = kX * kY * kZ;

 public:
  struct TempStorage {
    alignas(T) char of_warps[(kThreads + 31) / 32 * sizeof(T)];
  };

  BlockReduce() : BlockReduce(own_storage()) {}
  explicit BlockReduce(TempStorage& storage) : of_warps_(reinterpret_cast<T*>(&storage)) {}

  template <class Merge>
  ULPGATE_INTRINSIC T Reduce(T value, Merge merge, int valid = kThreads) {
    const auto rank = static_cast<int>((threadIdx.z * kY + threadIdx.y) * kX + threadIdx.x);
    valid = valid < kThreads ? valid : kThreads;
    typename WarpReduce<T>::TempStorage none;
    value = WarpReduce<T>(none).Reduce(value, merge, valid - rank / 32 * 32);
    if (rank % 32 == 0) of_warps_[rank / 32] = value;
    __syncthreads();
    for (int warp = 1; rank == 0 && 32 * warp < valid; ++warp) value = merge(value, of_warps_[warp]);
    return value;
  }

  template <int kItems, class Merge>
  ULPGATE_INTRINSIC T Reduce(T (&items)[kItems], Merge merge) {
    T value = items[0];
    for (int k = 1; k < kItems; ++k) value = merge(value, items[k]);
    return Reduce(value, merge);
  }

  ULPGATE_INTRINSIC T Sum(T value, int valid = kThreads) { return Reduce(value, cub::Sum(), valid); }
  template <int kItems>
  ULPGATE_INTRINSIC T Sum(T (&items)[kItems]) {
    return Reduce(items, cub::Sum());
  }

 private:
  static TempStorage& own_storage() {
    static auto& storage = ulpgate::emulation::shared<TempStorage>("of cub::BlockReduce");
    return storage;
  }

  T* of_warps_;
};

}  // namespace cub
// NOLINTEND(modernize-macro-to-enum, modernize-avoid-c-arrays, performance-enum-size)
