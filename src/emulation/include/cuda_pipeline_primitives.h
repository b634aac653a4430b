// Stands in for CUDA's asynchronous copies to shared memory.
#pragma once

#include "cuda_runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own.
ULPGATE_INTRINSIC void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes, std::size_t zeros = 0) {
  ulpgate::emulation::copy_later(to, from, bytes, zeros);
}
ULPGATE_INTRINSIC void __pipeline_commit() { ulpgate::emulation::commit_copies(); }
ULPGATE_INTRINSIC void __pipeline_wait_prior(std::size_t groups_left) {
  ulpgate::emulation::finish_copies(groups_left);
}
// NOLINTEND(bugprone-reserved-identifier)
