// The threads that share a row: a warp or part of one, a block, or from sm_90 on a cluster of blocks.
#pragma once

#include <cooperative_groups.h>

#include "packs.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define ULPGATE_HAS_CLUSTERS
#endif

namespace ulpgate::cuda::detail {

inline constexpr int kWarp = 32;
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostBlocks = 16;

struct Shape {
  int threads;    ///< of a block
  int team_log2;  ///< a team has 2^this threads
  int kept;       ///< how many packs of each input a thread keeps in shared memory

  [[nodiscard]] __host__ __device__ int team() const { return 1 << team_log2; }
};

class Team {
 public:
  __device__ explicit Team(const Shape& shape)
      : size_(shape.team()), thread_(std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x), log2_(shape.team_log2) {}

  [[nodiscard]] __device__ std::int64_t number() const { return thread_ >> log2_; }
  [[nodiscard]] __device__ int rank() const { return static_cast<int>(thread_ & (size_ - 1)); }

  /// Must come before the first reduction: a block's shared memory is not there until the block has started.
  __device__ void assemble() const {
#ifdef ULPGATE_HAS_CLUSTERS
    if (is_cluster()) cooperative_groups::this_cluster().sync();
#endif
  }

  /// Gives every thread the same bits, if `merge` commutes.
  template <class Value, class Merge>
  __device__ Value reduce(Value value, Merge merge) {
    static_assert(sizeof(Value) <= sizeof(Slot));
    const int lanes = size_ < kWarp ? size_ : kWarp;
    const unsigned mask = ~0U >> (kWarp - lanes) << (threadIdx.x % kWarp & -lanes);
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      if (distance < lanes) value = merge(value, from_lane_at(mask, distance, value));
    }
    if (size_ <= kWarp) return value;
    // Two sets of slots take turns. A thread writes to one only past a barrier that all reach after reading it.
    Slot* slots = slots_of(turn_ ^= 1);
    if (threadIdx.x % kWarp == 0) put(slots[threadIdx.x / kWarp], value);
    __syncthreads();
    const auto warps = static_cast<int>(blockDim.x / kWarp);
#ifdef ULPGATE_HAS_CLUSTERS
    if (is_cluster()) {
      auto cluster = cooperative_groups::this_cluster();
      Slot* of_blocks = slots + kMostThreads / kWarp;
      if (threadIdx.x < cluster.num_blocks()) {
        put(*cluster.map_shared_rank(of_blocks + cluster.block_rank(), threadIdx.x), fold<Value>(slots, warps, merge));
      }
      cluster.sync();
      return fold<Value>(of_blocks, static_cast<int>(cluster.num_blocks()), merge);
    }
#endif
    return fold<Value>(slots, warps, merge);
  }

 private:
  using Slot = Array<uint4, 2>;

  [[nodiscard]] __device__ bool is_cluster() const { return size_ > static_cast<int>(blockDim.x); }

  __device__ static Slot* slots_of(int turn) {
    __shared__ Array<Array<Slot, kMostThreads / kWarp + kMostBlocks>, 2> slots;
    return slots[turn].items;
  }

  template <class Value>
  __device__ static void put(Slot& slot, const Value& value) {
    *reinterpret_cast<Value*>(&slot) = value;
  }

  template <class Value, class Merge>
  __device__ static Value fold(const Slot* slots, int count, Merge merge) {
    Value value = *reinterpret_cast<const Value*>(slots);
#pragma unroll 1
    for (int k = 1; k < count; ++k) value = merge(value, *reinterpret_cast<const Value*>(slots + k));
    return value;
  }

  template <class Value>
  __device__ static Value from_lane_at(unsigned mask, int distance, const Value& value) {
    auto words = same_bits<Array<unsigned, sizeof(Value) / 4>>(value);
#pragma unroll
    for (unsigned& word : words.items) word = __shfl_xor_sync(mask, word, distance);
    return same_bits<Value>(words);
  }

  int size_;
  std::int64_t thread_;
  int log2_;
  int turn_ = 0;
};

}  // namespace ulpgate::cuda::detail
