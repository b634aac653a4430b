#include "src/emulation/runtime/scheduler.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <xmmintrin.h>

#include <algorithm>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <span>

#include "emulation/control.h"
#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/launch_limits.hpp"
#include "src/emulation/runtime/memory.hpp"
#include "src/emulation/runtime/shared_memory.hpp"
#include "src/emulation/runtime/source_lines.hpp"

// Device code declares these const, as they are for any one thread.
#pragma GCC visibility push(default)
extern "C" {
ulpgate::emulation::Triple threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

namespace ulpgate::emulation {

Thread* current = nullptr;
const Launch* current_launch = nullptr;
const void* launch_site = nullptr;
Clock clock;

namespace {

// Bare contexts, since a fiber's destructor would unwind through a kernel that has just gone wrong.
namespace context = boost::context::detail;
using limits::kLanes;
using limits::kThreads;

constexpr unsigned kFlushSubnormals = 0x8040;

std::array<Block, limits::kClusterBlocks> blocks;
std::array<std::vector<Thread>, limits::kClusterBlocks> threads_of;
void* scheduler_context = nullptr;
/// The end of the warp that runs.
Thread* last_lane = nullptr;

unsigned volume(Triple size) { return size.x * size.y * size.z; }

Triple place_in(Triple size, std::uint64_t rank) {
  return {static_cast<unsigned>(rank % size.x), static_cast<unsigned>(rank / size.x % size.y),
          static_cast<unsigned>(rank / size.x / size.y)};
}

std::string index_text(Triple index, Triple size) {
  if (size.z > 1) return fmt::format("({}, {}, {})", index.x, index.y, index.z);
  return size.y > 1 ? fmt::format("({}, {})", index.x, index.y) : std::to_string(index.x);
}

/// Whoever is resumed stores the context of the one that left.
void keep_context(context::transfer_t from) { *static_cast<void**>(from.data) = from.fctx; }

/// To the first lane from `next` on that can run, or else to the scheduler.
void pass_on(void** own_context, Thread* next) {
  while (next != last_lane && next->waiting != Waiting::no) ++next;
  current = next != last_lane ? next : nullptr;
  if (current == nullptr && own_context == &scheduler_context) return;
  if (current != nullptr) threadIdx = current->index;
  // Each stack is on a page of its own, and cold.
  if (last_lane - next > 2) __builtin_prefetch(next[2].context);
  keep_context(context::jump_fcontext(current != nullptr ? current->context : scheduler_context,
                                      static_cast<void*>(own_context)));
}

void wait(Waiting waiting, int line, const void* site) {
  settle_last_write();
  Thread& thread = *current;
  thread.waiting = waiting;
  thread.line = line;
  thread.site = site;
  pass_on(&thread.context, &thread + 1);
}

void run_thread(context::transfer_t from) {
  keep_context(from);
  current_launch->run(current_launch->closure);
  current->warp->living &= ~(1U << current->lane());
  wait(Waiting::has_exited, 0, nullptr);
}

void report_divergence(const Thread& waiting, const Thread& other) {
  report({FaultKind::barrier, waiting.site,
          fmt::format("{} waits here for {}, which waits at {}{}. All that have not returned must meet at the same one",
                      thread_name(waiting.id), thread_name(other.id), source_line(other.site).place,
                      other.waiting == waiting.waiting && other.mask != waiting.mask ? " with another mask" : "")});
}

void meet(std::span<Thread> lanes, unsigned members) {
  Warp& warp = *lanes.front().warp;
  const Time now = ++clock.now;
  std::array<Time, kLanes> seen;  // NOLINT(cppcoreguidelines-pro-type-member-init): of no use to a whole warp
  const bool is_whole = members == warp.living;
  if (is_whole) {
    warp.synced = now;
  } else {
    for (unsigned other = 0; other < kLanes; ++other) {
      seen[other] = (members >> other & 1U) != 0 ? now : 0;
      for (unsigned rest = members; rest != 0 && seen[other] < now; rest &= rest - 1)
        seen[other] = std::max(seen[other], warp.seen[std::countr_zero(rest)][other]);
    }
  }
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    Thread& lane = lanes[std::countr_zero(rest)];
    warp.exchanged[lane.lane()] = lane.offered;
    lane.mask = members;
    lane.waiting = Waiting::no;
    if (!is_whole) warp.seen[lane.lane()] = seen;
  }
}

template <class Test>
unsigned lanes_where(std::span<const Thread> lanes, Test test) {
  unsigned mask = 0;
  for (const Thread& lane : lanes) mask |= test(lane) ? 1U << lane.lane() : 0;
  return mask;
}

/// Lets each set of lanes go on that is complete. Returns whether there was one.
bool release_lanes(std::span<Thread> lanes) {
  const unsigned living = lanes.front().warp->living;
  bool any = false;
  std::pair<const Thread*, const Thread*> stuck{};
  for (const Thread& first : lanes) {
    if (first.waiting != Waiting::for_lanes) continue;
    const unsigned present = lanes_where(
        lanes, [&](const Thread& x) { return x.waiting == first.waiting && ((x.mask ^ first.mask) & living) == 0; });
    if (const unsigned missing = first.mask & living & ~present; missing != 0) {
      stuck = {&first, &lanes[std::countr_zero(missing)]};
    } else {
      meet(lanes, present);
      any = true;
    }
  }
  if (any) return true;
  // Only now, so that the lanes of a branch can catch up, as they do on a GPU.
  if (const auto first = std::ranges::find(lanes, Waiting::for_active_lanes, &Thread::waiting); first != lanes.end()) {
    meet(lanes,
         lanes_where(lanes, [&](const Thread& x) { return x.waiting == first->waiting && x.line == first->line; }));
    return true;
  }
  if (stuck.first != nullptr) report_divergence(*stuck.first, *stuck.second);
  return false;
}

/// Lets the threads go on from the barrier that they all wait at, and returns what that is.
Waiting release_block(Block& block, std::span<Thread> threads) {
  const auto first = std::ranges::find_if(threads, [](const Thread& x) { return x.waiting != Waiting::has_exited; });
  if (first == threads.end()) return Waiting::has_exited;
  const Waiting barrier = first->waiting;
  block.synced = ++clock.now;
  block.votes = 0;
  for (Thread& thread : threads) {
    if (thread.waiting == Waiting::has_exited) continue;
    if (thread.waiting != barrier || thread.line != first->line) {
      thread.mask = first->mask;
      report_divergence(*first, thread);
      return Waiting::has_exited;
    }
    block.votes += static_cast<unsigned>(thread.offered);
    thread.waiting = Waiting::no;
  }
  return barrier;
}

/// Until all its threads have exited or wait for the cluster.
Waiting run_block(Block& block, std::span<Thread> threads) {
  blockIdx = block.index;
  Waiting barrier = Waiting::for_block;
  while (barrier == Waiting::for_block) {
    for (std::size_t first = 0; first < threads.size(); first += kLanes) {
      const std::span lanes = threads.subspan(first, std::min<std::size_t>(kLanes, threads.size() - first));
      last_lane = lanes.data() + lanes.size();
      do {
        pass_on(&scheduler_context, lanes.data());
      } while (!has_fault() && release_lanes(lanes));
      if (has_fault()) return Waiting::has_exited;
    }
    barrier = release_block(block, threads);
    report_early_read();
    if (has_fault()) return Waiting::has_exited;
  }
  return barrier;
}

/// Returns false if there is no room for their stacks, which cost memory only where they are used.
bool prepare_threads(unsigned rank, Triple size) {
  std::vector<Thread>& threads = threads_of[rank];
  threads.reserve(kThreads);
  if (const std::size_t lacking = volume(size) - std::min<std::size_t>(volume(size), threads.size()); lacking > 0) {
    void* stacks = mmap(nullptr, lacking * kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED) return false;
    for (std::size_t k = 0; k < lacking; ++k)
      threads.push_back({.stack = static_cast<std::byte*>(stacks) + k * kStackBytes,
                         .block = &blocks[rank],
                         .warp = &blocks[rank].warps[threads.size() / kLanes],
                         .id = static_cast<std::uint16_t>(rank * kThreads + threads.size())});
  }
  for (unsigned k = 0; k < volume(size); ++k) threads[k].index = place_in(size, k);
  return true;
}

void run_cluster(const Launch& launch, std::uint64_t first_block) {
  clock.cluster_started = ++clock.now;
  const auto threads = [&](unsigned rank) { return std::span(threads_of[rank]).first(volume(launch.block)); };
  for (unsigned rank = 0; rank < launch.cluster; ++rank) {
    blocks[rank].index = place_in(launch.grid, first_block + rank);
    for (Thread& thread : threads(rank)) {
      thread.context = context::make_fcontext(thread.stack + kStackBytes, kStackBytes, run_thread);
      thread.waiting = Waiting::no;
      thread.copies.clear();
      thread.warp->living = ~0U >> (kLanes - 1 - thread.lane());
    }
  }
  for (bool goes_on = true; goes_on && !has_fault(); clock.cluster_synced = ++clock.now) {
    goes_on = false;
    for (unsigned rank = 0; rank < launch.cluster && !has_fault(); ++rank) {
      if (launch.cluster > 1) swap_in_shared_memory(rank);
      goes_on = run_block(blocks[rank], threads(rank)) == Waiting::for_cluster || goes_on;
      if (launch.cluster > 1) swap_out_shared_memory(rank);
    }
  }
}

/// The lanes that took part.
unsigned exchange(unsigned mask, std::uint64_t bits, const void* site) {
  // That is (1U << 32) - 1 on the host. A GPU's shift gives 0, and so the mask of all lanes.
  if (mask == 0) mask = ~0U;
  if ((mask >> current->lane() & 1U) == 0)
    report({FaultKind::barrier, site, fmt::format("the mask {:#010x} leaves out {} itself", mask, own_name())});
  current->mask = mask;
  current->offered = bits;
  wait(Waiting::for_lanes, 0, site);
  return current->mask;
}

}  // namespace

std::string thread_name(unsigned id) {
  return "thread " + index_text(place_in(current_launch->block, id % kThreads), current_launch->block);
}

std::string own_name() {
  return fmt::format("{} of block {}", thread_name(current->id),
                     index_text(current->block->index, current_launch->grid));
}

void abandon_launch() {
  pass_on(&current->context, last_lane);
  __builtin_unreachable();
}

void launch(const Launch& launch) {
  const void* site = __builtin_return_address(0);
  if (current != nullptr) report({FaultKind::unsupported, site, "a launch from a kernel"});
  launch_site = site;
  if (const std::string reason = why_invalid(launch); !reason.empty()) report({FaultKind::launch, site, reason});
  for (unsigned rank = 0; rank < launch.cluster && !has_fault(); ++rank) {
    if (!prepare_threads(rank, launch.block)) report({FaultKind::unsupported, site, "no memory for the stacks"});
  }
  if (has_fault()) return;
  current_launch = &launch;
  blockDim = launch.block;
  gridDim = launch.grid;
  clock.launched = clock.fenced = ++clock.now;
  begin_watching(launch);
  const unsigned control = _mm_getcsr();
  if (launch.fast_math) _mm_setcsr(control | kFlushSubnormals);
  const std::uint64_t count = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  for (std::uint64_t first = 0; first < count && !has_fault(); first += launch.cluster) run_cluster(launch, first);
  _mm_setcsr(control);
}

unsigned block_barrier(int line, bool vote) {
  current->offered = vote ? 1 : 0;
  wait(Waiting::for_block, line, __builtin_return_address(0));
  return current->block->votes;
}

void cluster_barrier(int line) { wait(Waiting::for_cluster, line, __builtin_return_address(0)); }
unsigned cluster_blocks() { return current_launch->cluster; }
unsigned own_lane() { return current->lane(); }

std::uint64_t shuffle(unsigned mask, std::uint64_t bits, unsigned lane) {
  const void* site = __builtin_return_address(0);
  const unsigned present = exchange(mask, bits, site);
  return (present >> lane & 1U) != 0 ? current->warp->exchanged[lane] : undefined_shuffle(site, lane);
}

unsigned ballot(unsigned mask, bool vote) {
  unsigned votes = 0;
  for (unsigned rest = exchange(mask, vote ? 1 : 0, __builtin_return_address(0)); rest != 0; rest &= rest - 1)
    votes |= static_cast<unsigned>(current->warp->exchanged[std::countr_zero(rest)]) << std::countr_zero(rest);
  return votes;
}

unsigned active_lanes(int line) {
  wait(Waiting::for_active_lanes, line, __builtin_return_address(0));
  return current->mask;
}

/// Which accesses a fence orders depends on flags that only the kernel understands. All earlier ones get the benefit.
void fence() {
  settle_last_write();
  clock.fenced = ++clock.now;
}

void refuse(const char* what) { report({FaultKind::unsupported, __builtin_return_address(0), what}); }
void trap() { report({FaultKind::trap, __builtin_return_address(0), own_name() + " ends the kernel"}); }

}  // namespace ulpgate::emulation

int ulpgate_emulation_has_launched() { return ulpgate::emulation::launch_site != nullptr ? 1 : 0; }
