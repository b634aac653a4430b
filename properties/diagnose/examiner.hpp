// Runs a batch, judges it, and names the kind of each failure, by experiment where the errors alone cannot.
#pragma once

#include <vector>

#include "properties/diagnose/conventions.hpp"
#include "properties/diagnose/refusal.hpp"
#include "properties/diagnose/symptoms.hpp"
#include "src/core/call/kernel.hpp"

namespace ulpgate::properties {

/// A failure with the call that showed it. The outputs are kept since a kernel need not give them again.
struct Evidence {
  Failure failure;
  Batch batch;
  Outcome outcome;
};

struct Examination {
  Outcome outcome;
  oracles::Judgement judgement;      ///< only if the call returned
  std::vector<Failure> failures;     ///< the plainest of each kind and output
  std::optional<Declined> declined;  ///< the call's ending is then `unsupported`
  bool repeatable = true;
  std::uint64_t mpfr_logits = 0;  ///< the experiments' too
};

class Examiner {
 public:
  Examiner(Kernel& kernel, const Criteria& criteria, bool mpfr_only, const KnownFaults* known = nullptr)
      : kernel_(kernel), criteria_(criteria), judge_{mpfr_only, criteria.max_ulp}, known_(known), conventions_(kernel) {
    // No demand of strict is made of a further derivative.
    if (kernel.signature().derivative != Derivative::none) criteria_.level = Level::textbook;
  }

  struct Request {
    int repeats = 1;
    oracles::RunningMaxima running_maxima = oracles::kNoMaxima;
    Kernel::Patience patience = Kernel::Patience::full;
    const Failure* like = nullptr;  ///< spares the experiments on failures of another output or level
    bool is_stored = false;         ///< its options may once have been varied
    bool is_made = false;           ///< the examination has the call's outcome already
  };

  /// Reuses the memory of `examination`. Of repeats that differ, it keeps the first that fails textbook.
  void examine(const Batch& batch, const Request& request, Examination& examination) const;

  /// The largest error of one output over its allowance; infinite if the call did not return.
  double severity(const Batch& batch, Output output, ErrorMetric metric, std::uint64_t& mpfr_logits) const;

  /// Whether a textbook failure goes away when the very same call is made a few more times.
  bool comes_and_goes(const Evidence& evidence, std::uint64_t& mpfr_logits) const;

  [[nodiscard]] Kernel& kernel() const { return kernel_; }
  [[nodiscard]] const oracles::Judge& judge() const { return judge_; }

 private:
  double severity(const Batch& batch, const Outcome& outcome, Output output, ErrorMetric metric,
                  std::uint64_t& mpfr_logits) const;
  /// For a call that did not return, or that has no agreed answer.
  void examine_ending(const Batch& batch, const Request& request, Examination& examination) const;
  void repeat(const Batch& batch, const Request& request, Examination& examination) const;
  /// Whether a textbook failure is gone from its row in another call.
  bool is_cured_by(const Batch& other, const Failure& failure, std::uint64_t& mpfr_logits) const;
  bool is_cured_in(const Batch& other, const Outcome& outcome, const Failure& failure,
                   std::uint64_t& mpfr_logits) const;
  /// Names a textbook failure for the layout, a convention or an option, if that is its cause.
  bool blame_call(const Batch& batch, const Outputs& outputs, Failure& failure, std::uint64_t& mpfr_logits) const;
  /// Settles the kind of a symptom. Returns false if it is no failure of its own.
  bool diagnose(const Batch& batch, const Outputs& outputs, Failure& failure, std::uint64_t& mpfr_logits) const;
  /// Gives a failure of a settled kind its region, and tells whether the baseline knows it.
  void assign_region(const Batch& batch, Examination& examination, Failure& failure) const;
  [[nodiscard]] std::optional<std::size_t> row_that_fails_alone(const Batch& batch, ErrorMetric metric,
                                                                std::uint64_t& mpfr_logits) const;

  Kernel& kernel_;
  Criteria criteria_;
  oracles::Judge judge_;
  const KnownFaults* known_;
  mutable Conventions conventions_;
};

}  // namespace ulpgate::properties
