#include "src/implementations/cuda/emulation/scheduler.hpp"

#include <algorithm>
#include <barrier>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <thread>
#include <vector>

namespace ulpgate::emulation {
namespace {

namespace context = boost::context;

constexpr unsigned kLanes = 32;
constexpr unsigned kLargestCluster = 16;
/// Not a power of two, or the stacks' tops would all share a few sets of the cache.
constexpr std::size_t kStackBytes = 64 * 1024 + 1280;

enum class State : std::uint8_t { ready, at_warp, at_block, at_cluster, done };

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "emulated CUDA: %s\n", reason);
  std::abort();
}

struct Thread {
  struct Copy {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): left untouched, so that it costs no memory until used
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  context::fiber fiber;
  context::fiber scheduler;
  State state = State::done;
  /// Two take turns, since a lane may be one shuffle ahead of its readers.
  std::array<std::uint64_t, 2> offered{};
  unsigned shuffles = 0;
  std::vector<Copy> copies;
};

struct OwnStack {
  [[nodiscard]] context::stack_context allocate() const { return {kStackBytes, bottom + kStackBytes}; }
  static void deallocate(context::stack_context& /*stack*/) {}

  std::byte* bottom;
};

class Block {
 public:
  void run(const Grid& grid, const std::function<void()>& kernel, std::barrier<>& cluster) {
    if (threads_.size() < grid.threads) threads_.resize(grid.threads);
    const std::span threads(threads_.data(), grid.threads);
    std::memset(ulpgate_shared_memory, 0xff, grid.shared_bytes);  // NaN in every format
    for (Thread& thread : threads) start(thread, kernel);
    warps_.resize((grid.threads + kLanes - 1) / kLanes);
    std::iota(warps_.begin(), warps_.end(), 0U);
    while (true) {
      std::ranges::shuffle(warps_, random_);
      for (const unsigned warp : warps_)
        run_warp(threads.subspan(warp * kLanes, std::min(kLanes, grid.threads - warp * kLanes)));
      const State barrier = release(threads);
      if (barrier == State::done) return;
      if (barrier == State::at_cluster) cluster.arrive_and_wait();
    }
  }

  Thread& thread(unsigned index) { return threads_[index]; }

  void* shared_memory = nullptr;

 private:
  static void start(Thread& thread, const std::function<void()>& kernel) {
    thread.state = State::ready;
    thread.shuffles = 0;
    thread.copies.clear();
    thread.fiber = {std::allocator_arg, OwnStack{thread.stack.get()}, [&](context::fiber&& scheduler) {
                      thread.scheduler = std::move(scheduler);
                      kernel();
                      thread.state = State::done;
                      return std::move(thread.scheduler);
                    }};
  }

  void run_warp(std::span<Thread> lanes) {
    const bool backward = random_() % 2 == 0;
    while (true) {
      for (std::size_t turn = 0; turn < lanes.size(); ++turn) {
        Thread& lane = lanes[backward ? lanes.size() - 1 - turn : turn];
        if (lane.state != State::ready) continue;
        threadIdx.x = static_cast<unsigned>(&lane - threads_.data());
        lane.fiber = std::move(lane.fiber).resume();
      }
      if (std::ranges::count(lanes, State::at_warp, &Thread::state) == 0) return;
      release(lanes);
    }
  }

  /// Lets the threads go on that have not ended, and returns where they waited.
  static State release(std::span<Thread> threads) {
    State barrier = State::done;
    for (Thread& thread : threads) {
      if (thread.state == State::done) continue;
      if (barrier != State::done && barrier != thread.state) fail("threads wait for each other at different barriers");
      barrier = std::exchange(thread.state, State::ready);
    }
    return barrier;
  }

  std::vector<Thread> threads_;
  std::vector<unsigned> warps_;
  std::minstd_rand random_;
};

std::array<Block, kLargestCluster> blocks;
unsigned blocks_in_cluster = 1;
thread_local Block* own_block = nullptr;

Thread& own_thread() { return own_block->thread(threadIdx.x); }

void wait(State barrier) {
  Thread& thread = own_thread();
  thread.state = barrier;
  thread.scheduler = std::move(thread.scheduler).resume();
}

}  // namespace

void run(const Grid& grid, const std::function<void()>& kernel) {
  blockDim = {grid.threads};
  gridDim = {grid.blocks};
  blocks_in_cluster = grid.cluster;
  std::barrier cluster(grid.cluster);
  const auto run_rank = [&](unsigned rank) {
    own_block = &blocks.at(rank);
    own_block->shared_memory = ulpgate_shared_memory;
    for (blockIdx.x = rank; blockIdx.x < grid.blocks; blockIdx.x += grid.cluster) {
      cluster.arrive_and_wait();
      own_block->run(grid, kernel, cluster);
    }
    cluster.arrive_and_wait();
  };
  std::vector<std::jthread> others;
  for (unsigned rank = 1; rank < grid.cluster; ++rank) others.emplace_back(run_rank, rank);
  run_rank(0);
}

void wait_for_block() { wait(State::at_block); }
void wait_for_cluster() { wait(State::at_cluster); }
unsigned cluster_size() { return blocks_in_cluster; }

std::uint64_t exchange(std::uint64_t bits, unsigned lane) {
  const unsigned source = threadIdx.x / kLanes * kLanes + lane;
  if (source >= blockDim.x) fail("a shuffle reads a lane that the block does not have");
  Thread& thread = own_thread();
  const unsigned turn = thread.shuffles++;
  thread.offered[turn % 2] = bits;
  wait(State::at_warp);
  if (own_block->thread(source).shuffles <= turn) fail("a shuffle reads a lane that takes no part in it");
  return own_block->thread(source).offered[turn % 2];
}

void copy_later(void* to, const void* from, std::size_t bytes) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % bytes != 0)
    fail("an asynchronous copy is misaligned");
  own_thread().copies.push_back({to, from, bytes});
}

void finish_copies() {
  for (const auto& [to, from, bytes] : own_thread().copies) std::memcpy(to, from, bytes);
  own_thread().copies.clear();
}

/// A library's thread-local variables have the same layout in every thread.
void* in_block(void* shared, unsigned rank) {
  const std::ptrdiff_t offset = static_cast<std::byte*>(shared) - static_cast<std::byte*>(own_block->shared_memory);
  return static_cast<std::byte*>(blocks.at(rank).shared_memory) + offset;
}

}  // namespace ulpgate::emulation
