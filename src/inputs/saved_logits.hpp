// A user's own logits, as a source of batches.
#pragma once

#include <optional>

#include "properties/generate/source.hpp"
#include "src/inputs/array.hpp"

namespace ulpgate::inputs {

/// The classes lie along the declared axis, or else the last, unless the targets fit only another. Without targets,
/// each row's top class is its target and its one-hot label, and the teacher is the student. The upstream gradient is
/// 1, and for the softmaxes one-hot at the target.
class SavedLogits : public properties::Source {
 public:
  /// Both are FILE or FILE:NAME. `targets` is empty, or holds class indices, or labels or teacher logits in
  /// the shape of the logits. `classes` is the width that they must have, or 0. Throws InputError.
  SavedLogits(const std::string& logits, const std::string& targets, Options options = {}, std::size_t classes = 0,
              const Axes& axes = {}, Domain domain = Domain::rows);

  /// What was read, and from where, in one line.
  [[nodiscard]] const std::string& summary() const { return summary_; }

  /// For a total over all rows. Throws InputError if there are too many.
  void take_as_one_batch();

  /// After the small batches come calls of all rows, or of as many as 2^25 logits hold. Throws InputError if the rows
  /// are wider than the limit.
  void add_whole_calls(Extent limit);

  /// Throws InputError if the targets are not what the op takes.
  void require_fit(const Op& op) const;
  /// Throws InputError unless the array has the shape of the op's value.
  void require_value_shape(const Op& op, const Array& array) const;
  [[nodiscard]] bool fits(const Op& op) const;
  [[nodiscard]] bool has_second_rows() const { return targets_ && !has_indices_; }

  [[nodiscard]] std::uint64_t size() const override { return small_calls() + calls_of(rows_, whole_rows_); }
  void fill(std::uint64_t number, Batch& batch) const override;
  [[nodiscard]] std::string group(std::uint64_t number) const override;
  [[nodiscard]] std::string origin(std::uint64_t number, std::size_t row) const override;
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> parts_of(std::uint64_t number) const override;
  [[nodiscard]] std::size_t joined_rows(std::uint64_t number) const override { return rows_of(number).second; }
  [[nodiscard]] bool is_large(std::uint64_t number) const override {
    return repeats_rows(number) && whole_rows_ * classes_ > kMaxBatchLogits;
  }

 private:
  static std::uint64_t calls_of(std::uint64_t rows, std::uint64_t each) {
    return each > 0 ? (rows + each - 1) / each : 0;
  }
  /// No small batch spans two whole calls.
  [[nodiscard]] std::uint64_t stretch() const { return whole_rows_ > 0 ? whole_rows_ : rows_; }
  [[nodiscard]] std::uint64_t small_calls() const {
    return rows_ / stretch() * calls_of(stretch(), batch_rows_) + calls_of(rows_ % stretch(), batch_rows_);
  }
  /// The first, and how many.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> rows_of(std::uint64_t number) const;
  [[nodiscard]] std::vector<double> read_indices(std::uint64_t first_row, std::size_t rows) const;

  std::optional<Array> logits_;  ///< always there, once the shapes have been found to fit
  std::optional<Array> targets_;
  Options options_;
  std::string summary_;
  bool has_indices_ = false;
  std::uint64_t classes_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t batch_rows_ = 0;
  std::uint64_t whole_rows_ = 0;  ///< in a whole call; 0 if there are none
};

}  // namespace ulpgate::inputs
