// A loaded implementation: what it offers, and kernels that run it in a pool of workers.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "src/runner/process/machine.hpp"
#include "src/runner/process/worker.hpp"

namespace ulpgate::runner {

class Implementation {
 public:
  /// Throws InputError if it cannot be loaded through a fault of its own.
  Implementation(std::string name, Launch launch);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const LoadRequest& load_request() const { return launch_.load_request; }
  [[nodiscard]] bool interpreted() const { return launch_.interpreted; }
  [[nodiscard]] bool emulates() const { return launch_.emulates; }
  /// Whether it is the user's own, and so may have options built in that it does not declare itself.
  [[nodiscard]] bool is_users() const { return launch_.is_users; }
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }

  /// Each thread that calls it at once gets a worker of its own, up to the most. A call that the machine has no room
  /// for ends as unsupported, and lacks_room. Kernels of different lanes share no worker.
  std::unique_ptr<Kernel> kernel(const Signature& signature, int lane = 0);

  /// How many of its kernels are best checked side by side, on this many threads.
  [[nodiscard]] int lanes(int threads) const;

  /// Ends the workers, to free their memory.
  void rest();

 private:
  class PooledKernel;

  [[nodiscard]] int most_workers() const;
  /// Waits until `bytes` fit beside the calls under way, or there are none. Over the budget, idle workers go too.
  std::unique_ptr<Worker> borrow(int lane, std::size_t bytes);
  void give_back(int lane, std::unique_ptr<Worker> worker, std::size_t bytes);

  std::string name_;
  Launch launch_;
  Pace pace_;
  Capabilities capabilities_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::map<int, std::vector<std::unique_ptr<Worker>>> idle_;  ///< by lane
  std::map<int, int> borrowed_;
  std::size_t budget_ = available_memory() / 2;  ///< for the calls under way. The rest is the judge's
  std::size_t bytes_under_way_ = 0;
};

}  // namespace ulpgate::runner
