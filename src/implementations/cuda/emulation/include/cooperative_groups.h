// Stands in for CUDA's clusters of blocks.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct cluster_group {
  unsigned size = ulpgate::emulation::cluster_size();

  void sync() const { ulpgate::emulation::wait_for_cluster(); }
  [[nodiscard]] unsigned num_blocks() const { return size; }
  [[nodiscard]] unsigned block_rank() const { return blockIdx.x % size; }

  template <class T>
  T* map_shared_rank(T* shared, unsigned rank) const {
    return static_cast<T*>(ulpgate::emulation::in_block(shared, rank));
  }
};

inline cluster_group this_cluster() { return {}; }

}  // namespace cooperative_groups
