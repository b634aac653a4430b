// Adds up what calls on matrices showed, and turns that into a result.
#pragma once

#include "properties/matrices/examiner.hpp"
#include "properties/run/fatal_layouts.hpp"

namespace ulpgate::properties {

/// What one call adds to a result. Its findings have the whole call as their witness.
Result result_of(const Signature& signature, const Batch& batch, const MatrixExamination& examination,
                 std::uint64_t number);

class MatrixTally {
 public:
  explicit MatrixTally(const MatrixExaminer& examiner) : examiner_(examiner) {}

  /// Ignores a call that is no longer wanted, so that it does not matter how many calls were under way.
  void add(const Result& of_call, Ending ending, const std::string& layout = "");
  [[nodiscard]] bool wants(const std::string& layout) const { return !stopped() && !fatal_layouts_.has(layout); }
  /// After a few hangs or slow restarts, or many quick ones.
  [[nodiscard]] bool stopped() const { return lost_ >= kMostLost; }
  [[nodiscard]] const Result& so_far() const { return result_; }

  /// Shrinks the findings, and looks for their causes.
  Result finish(bool confirms_in_new_process) &&;

 private:
  static constexpr int kMostLost = 300;

  const MatrixExaminer& examiner_;
  Result result_;
  FatalLayouts fatal_layouts_;
  int lost_ = 0;
};

}  // namespace ulpgate::properties
