#include "src/runner/process/implementation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "src/runner/process/no_room.hpp"
#include "src/runner/staging/staging.hpp"
#include "src/support/error.hpp"

namespace ulpgate::runner {

namespace {

/// A call's tensors, and a framework's own arrays beside them.
constexpr std::size_t kArraysOfACall = 6;
/// A call of fewer logits is not what a machine runs out of memory on, unless Linux says so.
constexpr std::size_t kFewLogits = 1000;
/// Each costs several new workers. After so many, calls that are as large are given up untried.
constexpr int kMostLostCalls = 3;
/// More than any budget, so that the call is made alone.
constexpr std::size_t kAllMemory = SIZE_MAX / 2;
/// Each worker holds hundreds of megabytes of the GPU's memory, and they take turns on it.
constexpr int kMostOnAGpu = 2;
/// A framework with its compiled programs and its largest call, and the judge's arrays.
constexpr std::size_t kBytesOfALane = std::size_t{3} << 30U;

}  // namespace

class Implementation::PooledKernel : public Kernel {
 public:
  PooledKernel(Implementation& pool, const Signature& signature, int lane)
      : Kernel(signature), pool_(pool), lane_(lane) {}

  void run_into(const Batch& batch, Patience patience, Outcome& outcome) override {
    const std::size_t logits = size_of_call(batch).logits;
    outcome.lacks_room = outcome.is_not_emulated = false;
    outcome.cause.clear();
    outcome.mishap = {};
    if (is_hopeless(logits, outcome) || (logits > kMaxBatchLogits && is_too_large(batch, outcome))) return;
    Setback setback = try_once(batch, patience, outcome, bytes_of(batch));
    if (setback == Setback::none) return;
    // Other calls may have taken the memory, so now it has the machine to itself.
    const std::size_t kills_before = out_of_memory_kills();
    for (int tries = 1; tries < kTries && setback != Setback::none; ++tries)
      setback = try_once(batch, patience, outcome, kAllMemory);
    if (setback == Setback::none) return;
    // A small call that is killed every time, with memory to spare, sends the signal itself.
    if (setback == Setback::killed && logits < kFewLogits && out_of_memory_kills() == kills_before) return;
    give_up(logits, setback, outcome);
  }

  Joining run_joined(const JoinedCall& call, Outcome& outcome) override {
    if (is_hopeless(call.outline.call_logits(), outcome) || is_too_large(call.outline, outcome)) return Joining::left;
    return with_worker(bytes_of(call.outline),
                       [&](Worker& worker) { return worker.run_joined(signature(), call, outcome); });
  }

  [[nodiscard]] bool slow_to_restart() const override {
    return pool_.launch_.interpreted || pool_.capabilities_.on_gpu();
  }

  bool restart() override {
    if (pool_.launch_.attached) return false;
    const std::scoped_lock lock(pool_.mutex_);
    pool_.idle_.erase(lane_);
    return true;
  }

 private:
  static std::size_t bytes_of(const Batch& batch) {
    return batch.call_logits() * batch.format->bytes * kArraysOfACall + 1;
  }

  template <class Use>
  std::invoke_result_t<Use, Worker&> with_worker(std::size_t bytes, Use use) {
    const auto give_back = [&](Worker* worker) { pool_.give_back(lane_, std::unique_ptr<Worker>(worker), bytes); };
    const std::unique_ptr<Worker, decltype(give_back)> worker(pool_.borrow(lane_, bytes).release(), give_back);
    return use(*worker);
  }

  static void leave_undone(std::string detail, Outcome& outcome) {
    outcome.ending = Ending::unsupported;
    outcome.lacks_room = true;
    outcome.detail = std::move(detail);
  }

  /// Told beforehand, since Linux may kill any process for the memory, and this one too.
  bool is_too_large(const Batch& batch, Outcome& outcome) const {
    const Staging staging(signature(), batch);
    // A framework on the CPU makes several arrays like the logits, of its own.
    const bool copies = pool_.launch_.interpreted && !pool_.capabilities_.on_gpu();
    const std::size_t arrays = staging.request().bytes + (copies ? 4 * staging.request().tensors.front().bytes : 0);
    const std::size_t needed = arrays + arrays / 8;
    const std::size_t available = std::max(available_memory(), 2 * pool_.budget_);
    if (needed <= available) return false;
    leave_undone(fmt::format("{}: it needs {:.1f} GB of memory, and {:.1f} GB are available", kNoRoom,
                             1e-9 * static_cast<double>(needed), 1e-9 * static_cast<double>(available)),
                 outcome);
    return true;
  }

  Setback try_once(const Batch& batch, Patience patience, Outcome& outcome, std::size_t bytes) {
    return with_worker(bytes, [&](Worker& worker) { return worker.run(signature(), batch, patience, outcome); });
  }

  void give_up(std::size_t logits, Setback setback, Outcome& outcome) {
    const std::string cause = outcome.detail.substr(0, outcome.detail.find(", after printing"));
    leave_undone(fmt::format("{}, in {} tries: {}", kNoRoom, kTries, cause), outcome);
    if (setback == Setback::no_room) return;  // which costs little to find out again
    const std::scoped_lock lock(mutex_);
    ++lost_calls_;
    least_lost_ = std::min(least_lost_, logits);
    last_loss_ = outcome.detail;
  }

  bool is_hopeless(std::size_t logits, Outcome& outcome) {
    const std::scoped_lock lock(mutex_);
    if (lost_calls_ < kMostLostCalls || logits < least_lost_) return false;
    leave_undone(last_loss_, outcome);
    return true;
  }

  Implementation& pool_;
  int lane_;
  std::mutex mutex_;
  int lost_calls_ = 0;
  std::size_t least_lost_ = SIZE_MAX;  ///< in logits
  std::string last_loss_;
};

Implementation::Implementation(std::string name, Launch launch)
    : name_(std::move(name)), launch_(std::move(launch)), pace_(launch_.timeout) {
  capabilities_ = idle_[0].emplace_back(std::make_unique<Worker>(launch_, pace_))->open();
  pace_.set_device(launch_.interpreted || capabilities_.on_gpu(), capabilities_.emulated);
  if (capabilities_.untried) capabilities_ = idle_[0].back()->try_out().value_or(capabilities_);
  launch_.load_request.learnt = capabilities_.learnt;
  if (!capabilities_.error.empty()) throw InputError(name_ + ": " + capabilities_.error);
  const std::string& isa = launch_.load_request.isa;
  if (isa.empty() || !capabilities_.unavailable.empty()) return;
  if (capabilities_.instruction_sets.empty()) throw InputError(name_ + " has no choice of instruction set for --isa");
  if (std::ranges::count(capabilities_.instruction_sets, isa) == 0) {
    throw InputError(fmt::format("--isa: {} has no '{}' that this machine can run, only {}", name_, isa,
                                 fmt::join(capabilities_.instruction_sets, ", ")));
  }
  capabilities_.device += fmt::format(" ({})", isa);
}

int Implementation::most_workers() const {
  if (launch_.interpreted) return 1;
  return capabilities_.on_gpu() ? kMostOnAGpu : INT_MAX;
}

std::unique_ptr<Kernel> Implementation::kernel(const Signature& signature, int lane) {
  return std::make_unique<PooledKernel>(*this, signature, lane);
}

int Implementation::lanes(int threads) const {
  // A plugin's one run has a worker for each thread. A user's function may hold a file or a port that two would share.
  if (!launch_.interpreted || launch_.is_users) return 1;
  const auto by_memory = static_cast<int>(available_memory() / kBytesOfALane);
  return std::max(1, std::min({threads, by_memory, capabilities_.on_gpu() ? kMostOnAGpu : threads}));
}

void Implementation::rest() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

std::unique_ptr<Worker> Implementation::borrow(int lane, std::size_t bytes) {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] {
    return bytes_under_way_ == 0 || (borrowed_[lane] < most_workers() && bytes_under_way_ + bytes <= budget_);
  });
  auto& idle = idle_[lane];
  if (idle.empty()) idle.push_back(std::make_unique<Worker>(launch_, pace_));
  std::unique_ptr<Worker> worker = std::move(idle.back());
  idle.pop_back();
  if (bytes > budget_) idle_.clear();
  ++borrowed_[lane];
  bytes_under_way_ += bytes;
  return worker;
}

void Implementation::give_back(int lane, std::unique_ptr<Worker> worker, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  idle_[lane].push_back(std::move(worker));
  --borrowed_[lane];
  bytes_under_way_ -= bytes;
  returned_.notify_all();
}

}  // namespace ulpgate::runner
