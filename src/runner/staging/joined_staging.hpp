// Stages a joined call a part at a time, so that its numbers are never held as doubles together.
#pragma once

#include "src/runner/staging/staging.hpp"

namespace ulpgate::runner {

class JoinedStaging : public Staging {
 public:
  JoinedStaging(const Signature& signature, const JoinedCall& call) : Staging(signature, call.outline), call_(call) {}

  /// Whether each part's rows lie together in every tensor.
  [[nodiscard]] bool is_possible() const;

  void write(SharedMemory& memory, std::uint16_t blank) override;

  /// If nothing was misused and every part has its digest, the call has returned, and the outputs are left empty.
  void collect(const Reply& reply, Outcome& outcome) const override;

 private:
  struct Part {
    std::size_t first_row;
    std::size_t rows;
    std::uint64_t inputs;  ///< their digest
  };

  [[nodiscard]] std::span<std::byte> bytes_of(std::size_t tensor, const Part& part) const;
  [[nodiscard]] std::uint64_t digest_of_inputs(const Part& part) const;

  const JoinedCall& call_;
  std::vector<Part> parts_;
};

}  // namespace ulpgate::runner
