// Lays one call's tensors out in shared memory, between canaries, and finds what the kernel did to them.
#pragma once

#include <array>

#include "src/runner/protocol.hpp"
#include "ulpgate/kernel.hpp"

namespace ulpgate::runner {

class Staging {
 public:
  /// Repeated, each is a NaN in every format, and not one that arithmetic makes.
  static constexpr std::uint16_t kCanary = 0xfffb;
  static constexpr std::array<std::uint16_t, 2> kBlanks{0xfff5, 0xfff9};

  /// How the detail of an outcome begins if the blank is still there.
  static constexpr std::string_view kUnwritten = "it left";

  /// Writes the inputs, and fills the outputs with `blank`.
  Staging(std::byte* memory, const Signature& signature, const Batch& batch, std::uint16_t blank);

  [[nodiscard]] Request request() const;

  /// Sets the outcome to the kernel's error, the first misuse of memory, or else the outputs.
  void collect(const Reply& reply, Outcome& outcome) const;

 private:
  struct Place {
    const Format* format = nullptr;  ///< null for targets
    std::span<const double> input;
    std::size_t count = 0;
    std::size_t offset = 0;

    [[nodiscard]] std::size_t item_bytes() const { return format != nullptr ? format->bytes : sizeof(std::int64_t); }
    [[nodiscard]] std::size_t end() const { return offset + count * item_bytes(); }
  };

  [[nodiscard]] std::span<std::uint16_t> words(std::size_t from, std::size_t to) const;
  [[nodiscard]] std::string overrun(Tensor tensor) const;
  [[nodiscard]] std::string changed_input(Tensor tensor) const;
  [[nodiscard]] std::string unwritten(Tensor tensor) const;
  [[nodiscard]] std::string name(Tensor tensor) const;

  std::byte* memory_;
  const Signature& signature_;
  const Batch& batch_;
  std::uint16_t blank_;
  std::array<Place, kTensors> places_;
};

/// `call(blank)` sets the outcome. A kernel that does bit tricks on a NaN could make one blank by chance, but not both.
template <class Call>
void call_with_blanks(const Outcome& outcome, Call call) {
  call(Staging::kBlanks[0]);
  if (outcome.ending == Ending::corrupted && outcome.detail.starts_with(Staging::kUnwritten)) call(Staging::kBlanks[1]);
}

}  // namespace ulpgate::runner
