// The runner's handle on one worker: it makes calls, and starts a new process after one that did not come back clean.
#pragma once

#include <memory>
#include <optional>

#include "src/core/call/kernel.hpp"
#include "src/runner/process/pace.hpp"
#include "src/runner/process/process.hpp"
#include "src/runner/process/protocol.hpp"
#include "src/runner/staging/staging.hpp"

namespace ulpgate::runner {

/// How to reach an implementation.
struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> prefix;  ///< how the command begins, and must for any process that loads the plugin
  LoadRequest load_request;
  /// In place of a command: the socket and shared memory of a worker that started us.
  std::optional<std::pair<int, int>> attached;
  std::string unavailable;   ///< why there is nothing to start
  bool interpreted = false;  ///< slow to start and large, so a kernel has only one
  bool is_users = true;      ///< and not one of the catalogue
  bool emulates = false;
  std::atomic<bool>* show_output = nullptr;  ///< while this is true, what it prints goes to standard error
  std::optional<double> timeout;             ///< seconds for one call, if the user has chosen
};

/// What ended a call and may be the machine's doing, so that it deserves another try.
enum class Setback : std::uint8_t {
  none,
  killed,
  no_room,        ///< an error that says so
  fatal_no_room,  ///< the same from a process that is gone, or could not start
};

/// Of whatever is killed from outside or finds no memory.
inline constexpr int kTries = 3;

class Worker {
 public:
  Worker(const Launch& launch, Pace& pace);

  /// Starts the process. A failure to start is its error, or makes it unavailable if the machine is the cause.
  Capabilities open();

  /// The capabilities after a trial. Empty if the process did not survive it.
  std::optional<Capabilities> try_out();

  /// After a setback, the outcome's detail says what happened.
  Setback run(const Signature& signature, const Batch& batch, Kernel::Patience patience, Outcome& outcome);

  /// As Kernel's.
  Joining run_joined(const Signature& signature, const JoinedCall& joined, Outcome& outcome);

 private:
  /// Returns what kept the machine from starting a new process, if anything did. Throws InputError for other causes.
  std::string reopen();
  Setback call(Staging& staging, const Batch& batch, Wait wait, std::uint16_t blank, Outcome& outcome);

  const Launch& launch_;
  Pace& pace_;
  std::unique_ptr<SharedMemory> memory_;
  std::unique_ptr<Process> process_;
  bool on_gpu_ = false;
  bool has_called_ = false;
};

}  // namespace ulpgate::runner
