// Runs a grid on one thread of the system, with a fiber for each CUDA thread. Clusters run one after another, and in
// each a warp runs alone from one barrier of its block to the next.
//
// It also keeps the time of each barrier, from which follows whether one access happens before another.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "emulation/runtime.hpp"

namespace ulpgate::emulation {

/// Grows at each barrier, and never starts again.
using Time = std::uint64_t;

/// With room for the emulation's own calls. Not a power of two, or all tops would share a few sets of the cache.
inline constexpr std::size_t kStackBytes = limits::kLocalBytes + 64 * 1024 + 4096 + 320;

enum class Waiting : std::uint8_t { no, for_lanes, for_active_lanes, for_block, for_cluster, has_exited };

struct Warp {
  Time synced = 0;  ///< when all of its lanes last met
  /// After meetings of some lanes: until when a lane [first] has seen the accesses of another [second].
  std::array<std::array<Time, limits::kLanes>, limits::kLanes> seen{};
  std::array<std::uint64_t, limits::kLanes> exchanged{};
  unsigned living = 0;
};

struct Block {
  Triple index{};
  Time synced = 0;
  unsigned votes = 0;
  std::array<Warp, limits::kThreads / limits::kLanes> warps;
};

struct LateCopy {
  void* to;
  const void* from;
  std::size_t bytes;
  std::size_t zeros;
  std::size_t group;
  const void* site;
};

struct Thread {
  void* context = nullptr;
  std::byte* stack = nullptr;  ///< its lowest address
  Block* block = nullptr;
  Warp* warp = nullptr;
  Triple index{};
  std::uint16_t id = 0;  ///< its block's rank in the cluster times kThreads, and its own rank in the block
  Waiting waiting = Waiting::no;
  int line = 0;                ///< of the barrier that it waits at
  const void* site = nullptr;  ///< likewise
  unsigned mask = 0;           ///< the lanes that it waits for, and afterwards those that came
  std::uint64_t offered = 0;
  std::size_t copy_groups = 0;
  std::vector<LateCopy> copies;

  [[nodiscard]] unsigned lane() const { return id % limits::kLanes; }
  [[nodiscard]] unsigned block_rank() const { return id / limits::kThreads; }
};

struct Clock {
  Time now = 1;
  Time fenced = 0;  ///< the start of the launch, or its last fence: all that is earlier happens before now
  Time launched = 0;
  Time cluster_started = 0;
  Time cluster_synced = 0;
};

/// Null on the host.
extern Thread* current;
extern const Launch* current_launch;
extern const void* launch_site;
extern Clock clock;

/// Whether what a thread did at that time happens before what the current one does now.
inline bool happens_before(Time time, unsigned id) {
  if (time < clock.fenced) return true;
  if (time < clock.cluster_started) return false;
  const Thread& own = *current;
  if (id == own.id || time < clock.cluster_synced) return true;
  if (id / limits::kThreads != own.block_rank()) return false;
  if (time < own.block->synced) return true;
  if (id / limits::kLanes != own.id / limits::kLanes) return false;
  return time < own.warp->synced || time < own.warp->seen[own.lane()][id % limits::kLanes];
}

/// As in "thread (3, 1)", of the current block.
std::string thread_name(unsigned id);
/// As in "thread 3 of block 5".
std::string own_name();

[[noreturn]] void abandon_launch();

}  // namespace ulpgate::emulation
