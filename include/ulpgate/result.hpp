// What a run found. Every report is a function of this alone. docs/results.md describes its JSON form.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ulpgate/batch.hpp"
#include "ulpgate/kind.hpp"

namespace ulpgate {

/// Bucket b counts the errors of at most 2^(b-1) ULP that no earlier bucket does. The last takes all the rest.
struct Histogram {
  static constexpr std::size_t kBuckets = 64;
  std::array<std::uint64_t, kBuckets> counts{};

  void merge(const Histogram& other);
  [[nodiscard]] std::uint64_t total() const;
  /// The least bucket edge that `share` of the errors do not exceed.
  [[nodiscard]] double percentile(double share) const;
  bool operator==(const Histogram&) const = default;
};

/// The three ways to state an error.
enum Gauge : std::uint8_t { kUlps, kOverTextbook, kOverStrict };
inline constexpr std::array kGauges{kUlps, kOverTextbook, kOverStrict};

template <class T>
using PerGauge = std::array<T, 3>;

struct Maximum {
  double value = 0;         ///< to four decimals or six digits, whichever is coarser
  std::uint64_t batch = 0;  ///< the first batch that reached it

  [[nodiscard]] bool beats(const Maximum& other) const {
    return value > other.value || (value == other.value && batch < other.batch);
  }
};

struct Statistics {
  Histogram histogram;
  PerGauge<Maximum> maximum;
  std::optional<Batch> worst_row;  ///< where the largest ULP error is, if that row is short
};

/// One output element beside its exact value.
struct Element {
  double got = 0;
  std::string exact;  ///< in decimal
  double ulps = 0;
  double over_textbook = 0;  ///< error over allowance
  double over_strict = 0;
};

/// Which of two failures makes the better witness: the plainer, and then the earlier.
struct Rank {
  int doubt = 0;  ///< 0: wrong in the first digit; 1: well over the budget; 2: just over it
  std::uint64_t batch = 0;
  auto operator<=>(const Rank&) const = default;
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
};

/// A point on a curve of the gradient's size.
struct Sample {
  double x = 0;
  double got = 0;
  double exact = 0;
  double error = 0;
};

/// The margin from which the top class's gradient is zero or has the wrong sign.
struct Cliff {
  std::size_t classes = 2;
  std::size_t target = 0;
  std::optional<double> margin;  ///< absent if the gradient lives until it underflows
};

struct Probes {
  std::vector<Cliff> cliffs;  ///< the two-class one first
  std::vector<Sample> margin_curve;
  std::optional<double> noise_floor;
  std::vector<Sample> gap_curve;                ///< down to a gap of zero
  std::map<std::string, std::string> policies;  ///< what it gives for rows that have no agreed answer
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
  std::vector<std::string> flags;  ///< that it must be called with
  bool in_process = false;         ///< it was passed to ulpgate.check(), so a report speaks Python
  std::string version;
  std::string device = "cpu";
  std::optional<Signature> signature;  ///< absent if the implementation could not even say what it offers
  Plan plan;
  Shard shard;
  std::optional<std::uint64_t> resume_at;  ///< the next batch of an unfinished sweep

  std::string unavailable;  ///< why it could not be run at all
  std::string cut_short;    ///< why some inputs were left out after crashes
  std::string unsupported;  ///< what the implementation said of a shape that it declined
  std::string replacement;  ///< a function that the user can call instead
  std::uint64_t logits_checked = 0;
  std::uint64_t logits_unsupported = 0;
  std::uint64_t logits_outside_rule = 0;  ///< in rows that have no agreed answer
  bool repeatable = true;                 ///< whether repeated calls gave the same bits
  PerOutput<Statistics> statistics;
  Probes probes;
  std::vector<Finding> findings;  ///< one for each kind and output, sorted; allowed ones too
  std::optional<Search> search;
  Timings timings;

  [[nodiscard]] bool gates(const Finding& finding) const { return !plan.criteria.allowed.has(finding.kind); }
  /// Why something that was asked for was not checked; empty if all was.
  [[nodiscard]] std::string unchecked() const;
  [[nodiscard]] Status status() const;
  [[nodiscard]] double max_ulp() const;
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
