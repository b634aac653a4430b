// Runs a grid on the CPU. Each CUDA thread is a fiber, and each block of a cluster has a thread of the system.
//
// A warp runs alone from one barrier to the next, and the warps take their turns in an order that keeps changing. So a
// missing barrier shows at once, where a GPU may hide it for years.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

// NOLINTBEGIN(google-explicit-constructor): CUDA's own names and conversions.
struct dim3 {
  constexpr dim3(unsigned first = 1, unsigned second = 1, unsigned third = 1) : x(first), y(second), z(third) {}
  unsigned x, y, z;
};
// NOLINTEND(google-explicit-constructor)

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

namespace ulpgate::emulation {

/// As on an H100.
inline constexpr int kSharedBytes = 227 * 1024;

struct Grid {
  unsigned blocks = 0;
  unsigned threads = 0;
  unsigned cluster = 1;
  std::size_t shared_bytes = 0;
};

/// A barrier or shuffle that not all of its threads reach aborts the process.
void run(const Grid& grid, const std::function<void()>& kernel);

void wait_for_block();
void wait_for_cluster();
/// Offers `bits` to the warp, and returns those of `lane`.
std::uint64_t exchange(std::uint64_t bits, unsigned lane);

/// The copy is made only by `finish_copies`, so that leaving that out shows.
void copy_later(void* to, const void* from, std::size_t bytes);
void finish_copies();

unsigned cluster_size();
/// The same place in the shared memory of another block of the cluster.
void* in_block(void* shared, unsigned rank);

}  // namespace ulpgate::emulation

inline constinit thread_local dim3 threadIdx{0, 0, 0};
inline constinit thread_local dim3 blockIdx{0, 0, 0};
inline constinit dim3 blockDim;
inline constinit dim3 gridDim;

/// The one name that dynamic shared memory can have here.
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constinit thread_local uint4 ulpgate_shared_memory[ulpgate::emulation::kSharedBytes / sizeof(uint4)]{};
