// One tensor of a call in shared memory, between canaries.
#pragma once

#include <span>

#include "src/core/call/geometry.hpp"
#include "src/core/call/tensor_plan.hpp"
#include "src/runner/process/protocol.hpp"

namespace ulpgate::runner {

class StagedTensor {
 public:
  /// Repeated, it is a NaN in every format, and not one that arithmetic makes.
  static constexpr std::uint16_t kCanary = 0xfffb;

  StagedTensor(const TensorPlan& plan, const Batch& batch);

  [[nodiscard]] const Placement& placement() const { return placement_; }
  /// Takes the first place from `offset` on that leaves room for its guards. Returns where those end.
  std::size_t settle(std::size_t offset);
  void lie_over(const StagedTensor& other) { placement_.offset = other.placement_.offset; }

  /// Writes the guards, and the numbers of an input or else `blank`.
  void write(std::byte* memory, std::uint16_t blank) const;

  /// Where a canary is gone, as in "past the end of"; or null.
  [[nodiscard]] const char* overrun(const std::byte* memory) const;
  [[nodiscard]] bool is_unchanged(const std::byte* memory) const;
  /// How many elements are still blank, and the first of them.
  [[nodiscard]] std::pair<std::size_t, std::size_t> blanks(const std::byte* memory, std::uint16_t blank) const;
  [[nodiscard]] std::size_t elements() const { return rows_ * width_; }

  /// An output's numbers: each row's first copy, and unless all agree, the one that is furthest from that.
  void read(const std::byte* memory, std::vector<double>& numbers, std::vector<double>& others) const;

  [[nodiscard]] bool is_plain() const { return geometry_.is_plain(); }
  /// Of a plain tensor.
  [[nodiscard]] std::span<std::byte> rows_in(std::byte* memory, std::size_t first, std::size_t count) const {
    return {memory + placement_.offset + first * width_ * item_, count * width_ * item_};
  }
  void encode(std::span<const double> numbers, std::byte* to) const;
  void write_guards(std::byte* memory) const;

 private:
  /// Packed, in `buffer` if need be.
  const std::byte* row_at(const std::byte* memory, std::size_t row, std::vector<std::byte>& buffer) const;

  [[nodiscard]] bool is_tiled() const { return elements() > count_; }
  [[nodiscard]] std::size_t source_of(std::size_t row) const { return is_tiled() ? batch_->source_of(row) : row; }

  const Batch* batch_ = nullptr;
  const Format* format_ = nullptr;
  std::span<const double> numbers_;
  std::size_t item_ = 0;  ///< in bytes
  std::size_t width_ = 0;
  std::size_t count_ = 0;  ///< in the batch's own rows
  std::size_t rows_ = 0;   ///< in the call
  bool misaligned_ = false;
  Geometry geometry_;
  Placement placement_;
};

}  // namespace ulpgate::runner
