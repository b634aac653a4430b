// Stands in for cooperative groups: grids, clusters, blocks and tiles of a warp, with their reductions and scans.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

/// A block, or a tile whose size is known only as it runs.
class thread_group {
 public:
  thread_group(unsigned size, bool is_block) : size_(size), is_block_(is_block) {}

  [[nodiscard]] unsigned size() const { return size_; }
  [[nodiscard]] unsigned num_threads() const { return size_; }
  [[nodiscard]] unsigned thread_rank() const { return rank_in_block() % size_; }
  ULPGATE_INTRINSIC void sync(int line = __builtin_LINE()) const {
    is_block_ ? __syncthreads(line) : __syncwarp(mask());
  }
  [[nodiscard]] unsigned mask() const { return ~0U >> (32 - size_) << (ulpgate::emulation::own_lane() & -size_); }

 protected:
  static unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

 private:
  unsigned size_;
  bool is_block_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(size(), true) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned thread_rank() { return rank_in_block(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

template <unsigned kSize>
class tile_group : public thread_group {
  static_assert(kSize <= 32, "a tile of several warps is not emulated");

 public:
  explicit tile_group(unsigned parent_size) : thread_group(kSize, false), parent_size_(parent_size) {}

  static constexpr unsigned size() { return kSize; }         // NOLINT(bugprone-derived-method-shadowing-base-method)
  static constexpr unsigned num_threads() { return kSize; }  // NOLINT(bugprone-derived-method-shadowing-base-method)
  [[nodiscard]] unsigned meta_group_size() const { return (parent_size_ + kSize - 1) / kSize; }
  [[nodiscard]] unsigned meta_group_rank() const { return rank_in_block() % parent_size_ / kSize; }

  template <class T>
  [[nodiscard]] ULPGATE_INTRINSIC T shfl(T value, int lane) const {
    return __shfl_sync(mask(), value, lane, kSize);
  }
  template <class T>
  [[nodiscard]] ULPGATE_INTRINSIC T shfl_up(T value, unsigned distance) const {
    return __shfl_up_sync(mask(), value, distance, kSize);
  }
  template <class T>
  [[nodiscard]] ULPGATE_INTRINSIC T shfl_down(T value, unsigned distance) const {
    return __shfl_down_sync(mask(), value, distance, kSize);
  }
  template <class T>
  [[nodiscard]] ULPGATE_INTRINSIC T shfl_xor(T value, int bits) const {
    return __shfl_xor_sync(mask(), value, bits, kSize);
  }
  [[nodiscard]] ULPGATE_INTRINSIC int any(int vote) const { return __any_sync(mask(), vote); }
  [[nodiscard]] ULPGATE_INTRINSIC int all(int vote) const { return __all_sync(mask(), vote); }
  [[nodiscard]] ULPGATE_INTRINSIC unsigned ballot(int vote) const {
    return __ballot_sync(mask(), vote) >> __builtin_ctz(mask());
  }

 private:
  unsigned parent_size_;
};

template <unsigned kSize, class Parent = void>
using thread_block_tile = tile_group<kSize>;

struct grid_group {
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  ULPGATE_INTRINSIC static void sync(int /*line*/ = 0) { ulpgate::emulation::refuse("a barrier of the whole grid"); }
};

struct cluster_group {
  ULPGATE_INTRINSIC void sync(int line = __builtin_LINE()) const { ulpgate::emulation::cluster_barrier(line); }
  [[nodiscard]] unsigned num_blocks() const { return blocks; }
  [[nodiscard]] unsigned block_rank() const { return blockIdx.x % blocks; }
  [[nodiscard]] dim3 dim_blocks() const { return blocks; }

  template <class T>
  ULPGATE_INTRINSIC T* map_shared_rank(T* shared, unsigned rank) const {
    return static_cast<T*>(ulpgate::emulation::shared_in_block(shared, rank));
  }

  unsigned blocks = ulpgate::emulation::cluster_blocks();
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline cluster_group this_cluster() { return {}; }

template <unsigned kSize>
thread_block_tile<kSize> tiled_partition(const thread_group& parent) {
  return thread_block_tile<kSize>(parent.size());
}
inline thread_group tiled_partition(const thread_group& /*parent*/, unsigned size) { return {size, false}; }

template <class Group>
ULPGATE_INTRINSIC void sync(const Group& group, int line = __builtin_LINE()) {
  group.sync(line);
}

template <class T>
struct plus {
  T operator()(T a, T b) const { return a + b; }
};
template <class T>
struct bit_or {
  T operator()(T a, T b) const { return a | b; }
};
template <class T>
struct bit_and {
  T operator()(T a, T b) const { return a & b; }
};
template <class T>
struct less {
  T operator()(T a, T b) const { return b < a ? b : a; }
};
template <class T>
struct greater {
  T operator()(T a, T b) const { return a < b ? b : a; }
};

template <unsigned kSize, class T, class Merge>
ULPGATE_INTRINSIC T reduce(const thread_block_tile<kSize>& tile, T value, Merge merge) {
  for (int distance = kSize / 2; distance > 0; distance /= 2) value = merge(value, tile.shfl_xor(value, distance));
  return value;
}

template <unsigned kSize, class T, class Merge = plus<T>>
ULPGATE_INTRINSIC T inclusive_scan(const thread_block_tile<kSize>& tile, T value, Merge merge = {}) {
  for (unsigned distance = 1; distance < kSize; distance *= 2) {
    const T earlier = tile.shfl_up(value, distance);
    if (tile.thread_rank() >= distance) value = merge(value, earlier);
  }
  return value;
}

}  // namespace cooperative_groups
