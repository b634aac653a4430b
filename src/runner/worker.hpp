// The runner's handle on one worker: it makes calls, and starts a new process after one that did not come back clean.
#pragma once

#include <memory>
#include <optional>

#include "src/runner/process.hpp"
#include "src/runner/protocol.hpp"
#include "src/runner/shared_memory.hpp"
#include "ulpgate/kernel.hpp"

namespace ulpgate::runner {

/// How to reach an implementation.
struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> prefix;  ///< how the command begins, and must for any process that loads the plugin
  Opening opening;
  /// In place of a command: the socket and shared memory of a worker that started us.
  std::optional<std::pair<int, int>> attached;
  std::string unavailable;   ///< why there is nothing to start
  bool interpreted = false;  ///< slow to start and large, so there is only ever one
  bool is_users = true;      ///< and not one of the catalogue
  bool show_output = false;
  double timeout = 10;  ///< seconds for one call
};

class Worker {
 public:
  explicit Worker(const Launch& launch);

  /// Starts the process. A failure to start is the offer's error.
  Offer open();

  /// The offer after a trial. Empty if the process did not survive it.
  std::optional<Offer> try_out();

  void run(const Signature& signature, const Batch& batch, Kernel::Patience patience, Outcome& outcome);

 private:
  void call(const Signature& signature, const Batch& batch, double seconds, std::uint16_t blank, Outcome& outcome);

  const Launch& launch_;
  std::unique_ptr<SharedMemory> memory_;
  std::unique_ptr<Process> process_;
  bool on_gpu_ = false;
  bool has_called_ = false;
  double slowdown_ = 1;
};

}  // namespace ulpgate::runner
