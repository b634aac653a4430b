#include "src/runner/implementation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "ulpgate/error.hpp"

namespace ulpgate::runner {

class Implementation::PooledKernel : public Kernel {
 public:
  PooledKernel(Implementation& pool, const Signature& signature) : Kernel(signature), pool_(pool) {}

  void run_into(const Batch& batch, Patience patience, Outcome& outcome) override {
    const auto give_back = [this](Worker* worker) { pool_.give_back(std::unique_ptr<Worker>(worker)); };
    const std::unique_ptr<Worker, decltype(give_back)> worker(pool_.borrow().release(), give_back);
    worker->run(signature(), batch, patience, outcome);
  }

  [[nodiscard]] bool slow_to_restart() const override { return pool_.launch_.interpreted || pool_.offer_.on_gpu(); }

 private:
  Implementation& pool_;
};

Implementation::Implementation(std::string name, Launch launch) : name_(std::move(name)), launch_(std::move(launch)) {
  offer_ = idle_.emplace_back(std::make_unique<Worker>(launch_))->open();
  if (offer_.untried) offer_ = idle_.back()->try_out().value_or(offer_);
  if (!offer_.error.empty()) throw InputError(name_ + ": " + offer_.error);
  const std::string& isa = launch_.opening.isa;
  if (isa.empty() || !offer_.unavailable.empty()) return;
  if (offer_.instruction_sets.empty()) throw InputError(name_ + " has no choice of instruction set for --isa");
  if (std::ranges::count(offer_.instruction_sets, isa) == 0) {
    throw InputError(fmt::format("--isa: {} has no '{}' that this machine can run, only {}", name_, isa,
                                 fmt::join(offer_.instruction_sets, ", ")));
  }
  offer_.device += fmt::format(" ({})", isa);
}

int Implementation::most_workers() const {
  if (launch_.interpreted) return 1;
  // Each holds hundreds of megabytes of the GPU's memory, and they take turns on it.
  return offer_.on_gpu() ? 2 : INT_MAX;
}

std::unique_ptr<Kernel> Implementation::kernel(const Signature& signature) {
  return std::make_unique<PooledKernel>(*this, signature);
}

void Implementation::rest() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

std::unique_ptr<Worker> Implementation::borrow() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return borrowed_ < most_workers(); });
  if (idle_.empty()) idle_.push_back(std::make_unique<Worker>(launch_));
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  ++borrowed_;
  return worker;
}

void Implementation::give_back(std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(worker));
  --borrowed_;
  returned_.notify_one();
}

}  // namespace ulpgate::runner
