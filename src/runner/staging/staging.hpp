// Lays one call's tensors out in shared memory, between canaries, and finds what the kernel did to them.
#pragma once

#include <array>
#include <tuple>

#include "src/core/call/kernel.hpp"
#include "src/core/call/tensor_plan.hpp"
#include "src/runner/process/shared_memory.hpp"
#include "src/runner/staging/staged_tensor.hpp"

namespace ulpgate::runner {

class Staging {
 public:
  /// Like the canary, each is a NaN that arithmetic does not make.
  static constexpr std::array<std::uint16_t, 2> kBlanks{0xfff5, 0xfff9};

  Staging(const Signature& signature, const Batch& batch);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  [[nodiscard]] const Request& request() const { return request_; }

  /// Writes the inputs, and fills the outputs with `blank`.
  virtual void write(SharedMemory& memory, std::uint16_t blank);

  /// In place of writing: another staging of the same call has done that.
  void take_over(const Staging& other) { std::tie(memory_, blank_) = std::tie(other.memory_, other.blank_); }

  /// Sets the outcome to the kernel's error, the first misuse of memory, or else the outputs.
  virtual void collect(const Reply& reply, Outcome& outcome) const;

 protected:
  const Signature& signature_;
  const Batch& batch_;
  CallPlan plan_;
  std::vector<StagedTensor> tensors_;
  Request request_;
  std::byte* memory_ = nullptr;
  std::uint16_t blank_ = 0;

 private:
  /// Each says what was done to that tensor of the plan, or is empty.
  [[nodiscard]] std::string overrun(std::size_t tensor) const;
  [[nodiscard]] std::string changed_input(std::size_t tensor) const;
  [[nodiscard]] std::string unwritten(std::size_t tensor) const;
  [[nodiscard]] bool lies_over_logits(std::size_t tensor) const {
    return batch_.layout.in_place && tensor + 1 == plan_.tensors.size();
  }
};

/// `call(blank)` sets the outcome. A kernel that does bit tricks on a NaN could make one blank by chance, but not both.
template <class Call>
void call_with_blanks(const Outcome& outcome, Call call) {
  call(Staging::kBlanks[0]);
  if (outcome.ending == Ending::corrupted && outcome.mishap.misuse == Misuse::unwritten) call(Staging::kBlanks[1]);
}

}  // namespace ulpgate::runner
