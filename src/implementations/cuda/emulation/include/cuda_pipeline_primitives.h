// Stands in for CUDA's asynchronous copies to shared memory. Any wait is for all of a thread's copies.
#pragma once

#include "cuda_runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
inline void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  ulpgate::emulation::copy_later(to, from, bytes);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(std::size_t /*left_pending*/) { ulpgate::emulation::finish_copies(); }
// NOLINTEND(bugprone-reserved-identifier)
