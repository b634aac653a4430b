// Adds up what batches showed, in their order, and turns that into a result.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "properties/diagnose/examiner.hpp"
#include "properties/run/fatal_layouts.hpp"

namespace ulpgate::properties {

/// What a batch must beat to be worth a copy. It only ever rises.
struct BestSoFar {
  oracles::RunningMaxima running_maxima{};
  std::array<PerOutput<int>, kKinds.size()> ranks{};  ///< of each kind's best evidence

  BestSoFar() { ranks.fill({kNoEvidence, kNoEvidence}); }
  [[nodiscard]] bool improved_by(const Failure& failure) const {
    return failure.rank() < ranks[static_cast<std::size_t>(failure.kind)][failure.output];
  }

  static constexpr int kNoEvidence = 2 * Rank::kKnown;
};

/// The row at a maximum, kept for MPFR.
struct WorstRow {
  Batch batch;
  Outputs outputs;
  std::size_t row = 0;
};

struct Suspect {
  Evidence evidence;
  std::string origin;
  std::uint64_t batch = 0;
};

/// All that is kept of one batch.
struct Summary {
  std::uint64_t number = 0;
  std::string group;
  std::string layout;  ///< by its name
  Ending ending = Ending::returned;
  Result counts;  ///< its counts, histograms and cliff
  oracles::RunningMaxima maxima{};
  PerOutput<PerMetric<std::shared_ptr<const WorstRow>>> worst_rows;
  std::vector<Suspect> suspects;
  std::map<std::pair<Kind, Output>, Reach> reaches;

  /// Adds one call. `origin(row)` says where a row of it came from.
  void add(const Signature& signature, const Batch& batch, const Examination& examination, BestSoFar& best_so_far,
           const std::function<std::string(std::size_t)>& origin);

  bool is_drawn = false;    ///< by a check's seed, so that another seed has another
  bool counts_rows = true;  ///< or else other batches do, and only findings and coverage are kept
};

class Tally {
 public:
  explicit Tally(bool slow_to_restart) : slow_to_restart_(slow_to_restart) {}

  /// Ignores a batch that is no longer wanted, so that it does not matter how many were under way.
  void add(Summary&& summary);

  [[nodiscard]] const BestSoFar& best_so_far() const { return best_so_far_; }

  /// A hang or a slow restart ends its group, and a few of them the run.
  [[nodiscard]] bool wants(const Summary& batch) const {
    return !stopped_ && !dropped_.contains(batch.group) && !fatal_layouts_.has(batch.layout);
  }
  [[nodiscard]] bool cut_short() const { return stopped_ || !dropped_.empty(); }
  [[nodiscard]] bool stopped() const { return stopped_; }

  /// Shrinks the evidence, and has MPFR confirm it and the maxima.
  Result finish(const Examiner& examiner, bool confirms_in_new_process) &&;

 private:
  void note_ending(const Summary& summary);

  bool slow_to_restart_;
  Result result_;
  BestSoFar best_so_far_;
  PerOutput<PerMetric<std::shared_ptr<const WorstRow>>> worst_rows_;
  std::map<std::pair<Kind, Output>, Suspect> suspects_;
  std::map<std::pair<Kind, Output>, Reach> reaches_;
  std::set<std::string> dropped_;
  FatalLayouts fatal_layouts_;
  int deaths_ = 0;
  bool stopped_ = false;
};

}  // namespace ulpgate::properties
