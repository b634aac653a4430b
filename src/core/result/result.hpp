// What a run found. Every report is a function of this alone. docs/results.md describes its JSON form.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/core/call/mishap.hpp"
#include "src/core/call/signature.hpp"
#include "src/core/result/coverage.hpp"
#include "src/core/result/error_metric.hpp"
#include "src/core/result/kind.hpp"
#include "src/core/result/reach.hpp"

namespace ulpgate {

inline constexpr std::string_view kEmulatedCuda = "cpu (emulated CUDA)";

struct Maximum {
  double value = 0;         ///< to four decimals or six digits, whichever is coarser
  std::uint64_t batch = 0;  ///< the first batch that reached it

  [[nodiscard]] bool beats(const Maximum& other) const {
    return value > other.value || (value == other.value && batch < other.batch);
  }
};

struct Statistics {
  Histogram histogram;
  PerMetric<Maximum> maximum;
  std::optional<Batch> worst_row;  ///< where the largest ULP error is, if that row is short
};

/// Which of two failures makes the better witness: the plainer, and then the earlier.
struct Rank {
  /// Clear failures come first, by their realism, and among those the ones that are wrong in the first digit. Then
  /// come the marginal ones, and then, from kKnown on, those that a baseline knows.
  static constexpr int kKnown = 9;
  int plainness = 0;
  std::uint64_t batch = 0;
  auto operator<=>(const Rank&) const = default;
};

/// How a finding stands against a baseline.
enum class BaselineStatus : std::uint8_t { no_baseline, known, fresh };
inline constexpr std::array<std::string_view, 3> kBaselineStatusNames{"", "known", "new"};

/// A cause that an experiment has shown, or whose model predicts the outputs.
struct Diagnosis {
  std::string cause;  ///< a word that findings of one cause share; empty if none was shown
  std::string text;
  std::string fix;
};

/// From where on a fault fails, along something that it grows with.
struct Threshold {
  enum class Axis : std::uint8_t { offset, gap, width };
  static constexpr std::array<std::string_view, 3> kAxisNames{"offset", "gap", "width"};
  Axis axis = Axis::offset;
  double least = 0;
};

struct Finding {
  Kind kind = Kind::accuracy;
  Output output = kValue;
  Batch witness;
  std::size_t row = 0;  ///< the wrong element
  std::size_t column = 0;
  std::optional<Element> element;  ///< absent if the call gave no output to judge
  std::string detail;
  std::string origin;  ///< the input family, or the place in a file
  Rank rank;
  Reach reach;
  BaselineStatus baseline_status = BaselineStatus::no_baseline;
  std::string news;  ///< what is new or worse about it
  Mishap mishap;
  Diagnosis diagnosis;
  std::optional<Threshold> onset;
  /// Of a call on matrices: the output that holds the element. Its row counts through all axes but the last.
  std::string tensor;

  /// The shape of that output, and the element's place in it.
  [[nodiscard]] std::pair<std::vector<std::size_t>, std::size_t> place_in_tensor() const;
  /// The less, the sooner it is shown: by realism, and then a bug whose cause is known before one that was only seen.
  [[nodiscard]] std::pair<Realism, int> place() const;
};

/// A point on a curve of the gradient's size.
struct Sample {
  double x = 0;
  double got = 0;
  double exact = 0;
  double error = 0;
  /// The error in ULP of the element that is furthest over its strict allowance, and that element's allowances in ULP.
  double ulps = 0;
  double textbook = 0;
  double strict = 0;
  double conditioning = 1;  ///< the ULPs in one conditioned ULP of that element
};

/// The margin from which the top class's gradient is zero or has the wrong sign.
struct Cliff {
  std::size_t classes = 2;
  std::size_t target = 0;
  std::optional<double> margin;  ///< absent if the gradient lives until it underflows
};

struct Probes {
  std::vector<Cliff> cliffs;          ///< the two-class one first
  std::optional<double> value_cliff;  ///< the margin from which a two-class loss or log-probability is zero
  std::vector<Sample> margin_curve;
  std::optional<double> noise_floor;
  std::vector<Sample> gap_curve;                ///< down to a gap of zero
  std::vector<Sample> width_curve;              ///< x is the number of classes
  std::map<std::string, std::string> policies;  ///< what it gives for rows that have no agreed answer
};

/// What collapse does to a user's own rows.
struct Impact {
  static constexpr int kLeastMargin = -32;

  std::uint64_t rows = 0;
  std::uint64_t rows_past_cliff = 0;  ///< whose target's gradient came out as zero, or with the wrong sign
  double gradient = 0;                ///< the sum of the sizes of the targets' exact gradients
  double gradient_lost = 0;           ///< the same over the rows past the cliff
  /// Bucket b counts the margins from kLeastMargin + b on. The first and the last take all beyond them.
  std::array<std::uint64_t, 128> margins{};

  void merge(const Impact& other);
};

/// What passes.
struct Criteria {
  Level level = Level::strict;
  Kinds allowed;
  double max_ulp = kInfinity;
  bool operator==(const Criteria&) const = default;
};

/// Part `index` of `count`, from 1. It takes the batches whose number leaves the remainder index - 1.
struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
  bool operator==(const Shard&) const = default;
};

/// What was asked for. Shards merge only if this is the same in all.
struct Plan {
  std::string command = "check";
  std::string effort;  ///< of a check on generated inputs
  std::string file;    ///< that the inputs came from instead
  std::uint64_t seed = 0;
  Criteria criteria;
  bool huge = false;
  double adam_eps = 0;  ///< 0 if none was given
  std::string targets;  ///< the file that goes with `file`, if there is one
  /// The user's own, each as the lengths of its axes.
  std::vector<std::vector<std::size_t>> shapes;
  bool operator==(const Plan&) const = default;
};

/// How far a fuzzing campaign got.
struct Search {
  std::uint64_t calls = 0;
  double seconds = 0;
  std::string corpus;
  std::uint64_t entries_loaded = 0;
  std::uint64_t entries_kept = 0;
};

/// The only part of the result of a check or a sweep that differs from run to run.
struct Timings {
  double seconds = 0;
  std::uint64_t mpfr_logits = 0;  ///< how many logits MPFR worked on, equal ones in a row counted once
};

enum class Status : std::uint8_t { pass, fail, unavailable };
inline constexpr std::array<std::string_view, 3> kStatusNames{"pass", "fail", "unavailable"};

struct Result {
  std::string implementation;
  std::string name;                ///< of its entries in a baseline, if that is not the implementation's
  std::vector<std::string> flags;  ///< that it must be called with
  bool in_process = false;         ///< it was passed to ulpgate.check(), so a report speaks Python
  std::string framework;           ///< of a Python function
  std::string source_file;         ///< of a Python function, from the root of its repository
  std::string version;
  std::string device = "cpu";
  std::string processor;  ///< the widest vectors of the machine, by which a library may have chosen its code
  std::optional<Signature> signature;  ///< absent if the implementation could not even say what it offers
  Plan plan;
  std::string read;  ///< what the files of saved logits and targets were taken to hold
  Shard shard;
  std::optional<std::uint64_t> resume_at;  ///< the next batch of an unfinished sweep

  std::string unavailable;  ///< why it could not be run at all
  std::string cut_short;    ///< why some inputs were left out after crashes
  std::string unsupported;  ///< what the implementation said of a shape that it declined
  std::string replacement;  ///< a function that the user can call instead
  std::string hint;         ///< an option that it seems to have, though that was not declared
  std::uint64_t logits_checked = 0;
  std::uint64_t logits_unsupported = 0;
  std::uint64_t logits_outside_rule = 0;  ///< in rows that have no agreed answer
  bool repeatable = true;                 ///< whether repeated calls gave the same bits
  PerOutput<Statistics> statistics;
  Probes probes;
  std::vector<Finding> findings;    ///< one for each kind and output, ordinary ones first; allowed ones too
  std::vector<std::string> mended;  ///< a line for each finding of the baseline that is gone
  std::vector<std::string> lapses;  ///< a line for each thing that the baseline covers and this run does not
  std::optional<Coverage> coverage;
  std::optional<Impact> impact;
  std::optional<Search> search;
  Timings timings;

  [[nodiscard]] bool gates(const Finding& finding) const {
    return !plan.criteria.allowed.has(finding.kind) && finding.baseline_status != BaselineStatus::known;
  }
  [[nodiscard]] bool is_emulated() const { return device == kEmulatedCuda; }
  /// Why something that was asked for was not checked; empty if all was.
  [[nodiscard]] std::string unchecked() const;
  [[nodiscard]] Status status() const;
  [[nodiscard]] double max_ulp() const;
  [[nodiscard]] double conditioned_ulp() const;
  /// Adds a run of the same check on other batches.
  void merge(const Result& other);
};

/// One call shown element by element.
struct Explanation {
  Result result;
  Batch batch;
  PerOutput<std::vector<Element>> elements;  ///< empty if the call gave no output to judge
};

}  // namespace ulpgate
