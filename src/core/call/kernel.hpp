// An implementation of one op in one format, as the checks see it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "src/core/call/mishap.hpp"
#include "src/core/call/signature.hpp"

namespace ulpgate {

enum class Ending : std::uint8_t {
  returned,
  unsupported,  ///< it declined the shape
  raised,       ///< it reported an error, and its process lives
  died,
  hung,
  corrupted,  ///< it wrote where it must not, or left output unwritten
};

struct Outcome {
  Ending ending = Ending::returned;
  std::string detail;      ///< what happened, unless it returned
  Output output = kValue;  ///< which output it happened to, where that is known
  Outputs outputs;
  /// Of a tiled call: for each row, the copy that is furthest from the first. Empty if all copies agree.
  Outputs other_copies;
  bool lacks_room = false;       ///< it is `unsupported` for want of memory, which is not the code's doing
  bool is_not_emulated = false;  ///< or for something that the emulation of CUDA lacks
  std::string cause;             ///< of an error, where it knows better than the detail what is the same on every input
  Mishap mishap;
};

/// One plain call of the rows of several batches, each of which has had a call of its own.
struct JoinedCall {
  const Batch& outline;  ///< the first, tiled to the rows of all
  std::function<const Batch&(std::size_t)> part;
  std::span<const std::uint64_t> digests;  ///< of each part's outputs
  std::function<const Batch&()> whole;     ///< asked for only if the call differs from its parts
};

enum class Joining : std::uint8_t {
  agrees,   ///< the call is clean and gives every part the bits that it had alone, so nothing is left to judge
  differs,  ///< and there is an outcome
  left,     ///< to an ordinary call, which would also have been made again
};

class Kernel {
 public:
  /// How long to wait for a call. Shrinking a hang cannot afford the full time-out for every step.
  enum class Patience : std::uint8_t { full, brief };

  explicit Kernel(Signature signature) : signature_(std::move(signature)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  [[nodiscard]] const Signature& signature() const { return signature_; }

  /// May be called from several threads. Reuses the memory of `outcome`.
  virtual void run_into(const Batch& batch, Patience patience, Outcome& outcome) = 0;

  virtual Joining run_joined(const JoinedCall& /*call*/, Outcome& /*outcome*/) { return Joining::left; }

  /// Whether a death costs seconds, as starting an interpreter does.
  [[nodiscard]] virtual bool slow_to_restart() const { return false; }

  /// Makes the next call the first of a new process. Returns false if that cannot be done.
  virtual bool restart() { return false; }

  Outcome run(const Batch& batch, Patience patience = Patience::full) {
    Outcome outcome;
    run_into(batch, patience, outcome);
    return outcome;
  }

 private:
  Signature signature_;
};

}  // namespace ulpgate
