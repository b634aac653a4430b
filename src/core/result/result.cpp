#include "src/core/result/result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "src/core/call/operands.hpp"

namespace ulpgate {

void Histogram::add(double ulps, std::uint64_t count) {
  const double edge = std::clamp(std::isnan(ulps) ? 0 : ulps, 0.5, 0x1p62);
  const int bucket = std::ilogb(std::nextafter(edge, 0)) + 2;
  counts.at(static_cast<std::size_t>(bucket)) += count;
}

void Histogram::merge(const Histogram& other) {
  std::ranges::transform(counts, other.counts, counts.begin(), std::plus{});
  conditioned_ulps = std::max(conditioned_ulps, other.conditioned_ulps);
}

std::uint64_t Histogram::total() const { return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}); }

double Histogram::percentile(double share) const {
  const double wanted = share * static_cast<double>(total());
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket + 1 < kBuckets; ++bucket) {
    seen += counts[bucket];
    if (static_cast<double>(seen) >= wanted) return power_of_two(static_cast<int>(bucket) - 1);
  }
  return kInfinity;
}

void Impact::merge(const Impact& other) {
  rows += other.rows;
  rows_past_cliff += other.rows_past_cliff;
  gradient += other.gradient;
  gradient_lost += other.gradient_lost;
  std::ranges::transform(margins, other.margins, margins.begin(), std::plus{});
}

std::pair<Realism, int> Finding::place() const {
  const bool has_cause = kind < Kind::batch || !diagnosis.cause.empty();
  // Options change the logits of a call on matrices, so there any fault shows under some option too.
  const bool is_late = kind == Kind::policy || (kind == Kind::option && witness.op->is_on_matrices());
  return {realism_of(witness), info(kind).level != Level::textbook ? 3 : is_late ? 2 : has_cause ? 0 : 1};
}

std::pair<Lengths, std::size_t> Finding::place_in_tensor() const {
  Signature with_all = Signature::plain(*witness.op, *witness.format);
  if (witness.op->is_attention()) with_all.lse_format = witness.format;
  for (const MatrixOutput& about : outputs_of(with_all, witness)) {
    if (about.name == tensor) return {about.shape, row * (about.shape.empty() ? 1 : about.shape.back()) + column};
  }
  return {};
}

std::string Result::unchecked() const {
  if (!unavailable.empty()) return unavailable;
  if (!cut_short.empty()) return cut_short;
  if (std::string gap = coverage ? coverage->gap() : ""; !gap.empty()) return gap;
  if (!lapses.empty()) return fmt::format("{}\nIf that is meant, record the baseline again.", fmt::join(lapses, "\n"));
  // A refusal may be excused, but the rows of a file were each asked for.
  if (logits_unsupported > 0 && (logits_checked == 0 || !plan.file.empty())) return "it declines " + unsupported;
  if (logits_checked == 0 && shard.count == 1 && findings.empty())
    return "in this format, every row is all -inf, holds +inf or spans more than the largest number";
  if (plan.command == "check" && shard.count == 1 && coverage && coverage->most_logits == 0)
    return findings.empty() ? "no row was judged: each is ignored, holds NaN or has no agreed answer"
                            : "no row was judged: every call ends in a finding";
  return "";
}

Status Result::status() const {
  if (std::ranges::any_of(findings, [this](const Finding& finding) { return gates(finding); })) return Status::fail;
  return unchecked().empty() ? Status::pass : Status::unavailable;
}

double Result::max_ulp() const {
  return std::max(statistics[kValue].maximum[kUlps].value, statistics[kGradient].maximum[kUlps].value);
}

double Result::conditioned_ulp() const {
  return std::max(statistics[kValue].histogram.conditioned_ulps, statistics[kGradient].histogram.conditioned_ulps);
}

void Result::merge(const Result& other) {
  for (const auto text : {&Result::unavailable, &Result::cut_short, &Result::unsupported}) {
    // The choice must not depend on the order of merging.
    const auto rank = [](const std::string& x) { return std::tuple(x.empty(), x.size(), std::string_view(x)); };
    if (rank(other.*text) < rank(this->*text)) this->*text = other.*text;
  }
  logits_checked += other.logits_checked;
  logits_unsupported += other.logits_unsupported;
  logits_outside_rule += other.logits_outside_rule;
  repeatable = repeatable && other.repeatable;
  if (other.coverage) (coverage ? *coverage : coverage.emplace()).merge(*other.coverage);
  lapses.insert(lapses.end(), other.lapses.begin(), other.lapses.end());
  std::ranges::sort(lapses);
  lapses.erase(std::ranges::unique(lapses).begin(), lapses.end());
  if (other.impact) (impact ? *impact : impact.emplace()).merge(*other.impact);
  timings.seconds += other.timings.seconds;
  timings.mpfr_logits += other.timings.mpfr_logits;

  for (const Output output : kOutputs) {
    Statistics& ours = statistics[output];
    const Statistics& theirs = other.statistics[output];
    ours.histogram.merge(theirs.histogram);
    if (theirs.maximum[kUlps].beats(ours.maximum[kUlps])) ours.worst_row = theirs.worst_row;
    for (const ErrorMetric metric : kErrorMetrics) {
      if (theirs.maximum[metric].beats(ours.maximum[metric])) ours.maximum[metric] = theirs.maximum[metric];
    }
  }

  findings.insert(findings.end(), other.findings.begin(), other.findings.end());
  std::ranges::stable_sort(findings, {}, [](const Finding& f) { return std::tuple(f.kind, f.output, f.rank); });
  for (std::size_t k = findings.size(); k-- > 1;) {
    Finding& before = findings[k - 1];
    if (before.kind != findings[k].kind || before.output != findings[k].output) continue;
    before.reach.widen(findings[k].reach);
  }
  const auto repeated = std::ranges::unique(findings, {}, [](const Finding& f) { return std::pair(f.kind, f.output); });
  findings.erase(repeated.begin(), repeated.end());
  std::ranges::stable_sort(findings, {}, &Finding::place);

  // A sweep's parts each see some of the margins, and the cliff is the least. A check's parts all agree.
  for (const auto curve : {&Probes::margin_curve, &Probes::gap_curve, &Probes::width_curve}) {
    if ((probes.*curve).empty()) probes.*curve = other.probes.*curve;
  }
  for (const auto figure : {&Probes::value_cliff, &Probes::noise_floor}) {
    if (!(probes.*figure)) probes.*figure = other.probes.*figure;
  }
  probes.policies.insert(other.probes.policies.begin(), other.probes.policies.end());
  if (probes.cliffs.empty()) probes.cliffs = other.probes.cliffs;
  if (!probes.cliffs.empty() && !other.probes.cliffs.empty()) {
    auto& margin = probes.cliffs.front().margin;
    const auto& theirs = other.probes.cliffs.front().margin;
    if (theirs.value_or(kInfinity) < margin.value_or(kInfinity)) margin = theirs;
  }
}

}  // namespace ulpgate
