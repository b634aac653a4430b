// What emulated CUDA code calls in the runtime. Only plain types cross, since the user's compiler builds the one side.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace ulpgate::emulation {

/// Those of compute capability 9.0, from the table of technical specifications in the CUDA C++ Programming Guide.
namespace limits {
inline constexpr unsigned kLanes = 32;
inline constexpr unsigned kThreads = 1024;
inline constexpr unsigned kBlockZ = 64;
inline constexpr unsigned kGridX = 2147483647;
inline constexpr unsigned kGridYZ = 65535;
inline constexpr unsigned kClusterBlocks = 8;
inline constexpr unsigned kSharedBytes = 48 * 1024;
inline constexpr unsigned kSharedBytesOptIn = 227 * 1024;
inline constexpr unsigned kLocalBytes = 512 * 1024;
}  // namespace limits

struct Triple {
  unsigned x, y, z;
};

struct Launch {
  Triple grid;
  Triple block;
  unsigned cluster;
  std::size_t shared_bytes;
  const void* kernel;  ///< null if it is one of several overloads
  void (*run)(const void* closure);
  const void* closure;
  std::size_t closure_bytes;
  bool fast_math;
};

/// A fault ends the launch, and all later ones of this call, and is kept for the worker.
void launch(const Launch& launch);
void allow_shared_bytes(const void* kernel, std::size_t bytes);
void require_launch_bounds(unsigned threads);
/// Ends the launch with no verdict.
void refuse(const char* what);
void trap();

/// `line` tells barriers apart, since a compiler may copy one. Returns how many threads voted yes.
unsigned block_barrier(int line, bool vote);
void cluster_barrier(int line);
unsigned cluster_blocks();
/// The bits that `lane` offers.
std::uint64_t shuffle(unsigned mask, std::uint64_t bits, unsigned lane);
unsigned ballot(unsigned mask, bool vote);
unsigned active_lanes(int line);
[[gnu::const]] unsigned own_lane();
void fence();

/// The extents are those of an array, or 0.
void* shared_variable(const char* name, std::size_t bytes, Triple extents);
void* dynamic_shared_memory();
/// The same place in another block of the cluster.
void* shared_in_block(const void* place, unsigned rank);
/// The copy is made only by `finish_copies`, so that leaving that out shows.
void copy_later(void* to, const void* from, std::size_t bytes, std::size_t zeros);
void commit_copies();
void finish_copies(std::size_t groups_left);

/// The first half of an atomic update. Code may peek at what is only ever swapped or raised, with no race.
std::uint64_t atomic_load(void* place, std::size_t bytes, bool may_be_peeked_at);
void atomic_store(void* place, std::size_t bytes, std::uint64_t bits);

/// Null if there is no room.
void* allocate(std::size_t bytes, const char* name, bool is_for_host_too);
bool release(void* memory);
void host_copy(void* to, const void* from, std::size_t bytes);
void host_fill(void* to, int byte, std::size_t bytes);

/// As a GPU computes __expf and __logf, through base 2. Its own 2^x and log2 are a little less exact than the host's.
[[gnu::const]] float fast_exp(float x);
[[gnu::const]] float fast_log(float x);

[[gnu::const]] float float_of_fp16(std::uint16_t bits);
[[gnu::const]] float float_of_bf16(std::uint16_t bits);
/// `direction` is 0 for the nearest, and else the sign of the side to round to.
[[gnu::const]] std::uint16_t fp16_of(double x, int direction);
[[gnu::const]] std::uint16_t bf16_of(double x, int direction);

}  // namespace ulpgate::emulation
#pragma GCC visibility pop
