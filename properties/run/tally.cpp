#include "properties/run/tally.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for_each.h>

#include <atomic>

#include "properties/diagnose/confirm.hpp"
#include "properties/diagnose/history.hpp"
#include "properties/shrink/shrink.hpp"

namespace ulpgate::properties {
namespace {

constexpr std::size_t kMostDroppedGroups = 2;
constexpr int kMostDeaths = 300;
constexpr std::size_t kShortRow = 16;

/// A mean's gradient depends on how many rows there are, so then they all stay.
std::shared_ptr<const WorstRow> copy_worst_row(const Batch& batch, const Outputs& outputs, std::size_t row) {
  if (batch.options.reduces()) return std::make_shared<WorstRow>(WorstRow{batch, outputs, row});
  auto worst_row = std::make_shared<WorstRow>(WorstRow{batch.slice(row, 1)});
  for (const Output output : kOutputs) {
    const auto got = row_of(outputs[output], batch.rows, row);
    worst_row->outputs[output].assign(got.begin(), got.end());
  }
  return worst_row;
}

/// Whether a row counts, and has an exact answer.
bool has_live_row(const Batch& batch, const oracles::Judgement& judgement) {
  std::size_t idle = 0;
  for (std::size_t r = 0; r < batch.targets.size(); ++r) idle += batch.is_ignored(r) ? 1 : 0;
  for (const std::size_t r : judgement.notable)
    idle += judgement.rows[r].state != oracles::RowState::regular && !batch.is_ignored(r) ? 1 : 0;
  return idle < batch.rows;
}

}  // namespace

void Summary::add(const Signature& signature, const Batch& batch, const Examination& examination,
                  BestSoFar& best_so_far, const std::function<std::string(std::size_t)>& origin) {
  const auto& [outcome, judgement, failures, declined, repeatable, mpfr_logits] = examination;
  Coverage& coverage = counts.coverage ? *counts.coverage : counts.coverage.emplace();
  ending = outcome.ending;
  counts.repeatable = counts.repeatable && repeatable;
  counts.timings.mpfr_logits += mpfr_logits;
  for (const Failure& failure : failures) {
    reaches[{failure.kind, failure.output}].widen(failure.reach);
    if (!best_so_far.improved_by(failure)) continue;
    best_so_far.ranks[static_cast<std::size_t>(failure.kind)][failure.output] = failure.rank();
    suspects.push_back({{failure, batch, outcome}, origin(failure.row), number});
  }
  if (declined) {
    const auto& [item, refusal] = *declined;
    coverage.merge({.declined = {*declined}});
    counts.logits_unsupported += counts_rows || !refusal.excused ? batch.call_logits() : 0;
    counts.unsupported = fmt::format("{}: {}", item.name, refusal.reason);
    if (outcome.lacks_room) counts.cut_short = "it was not checked at " + counts.unsupported;
  }
  if (batch.oddity != Oddity::none) {
    coverage.judged.insert({Aspect::input, std::string(name_of(batch.oddity))});
    return;
  }
  if (ending != Ending::returned) return;
  coverage.merge({.judged = judged_by(signature, batch)});
  if (has_live_row(batch, judgement)) coverage.merge({batch.call_rows(), batch.classes, batch.call_logits()});
  if (!counts_rows) return;

  counts.logits_checked += judgement.judged_rows * batch.call_logits() / batch.rows;
  counts.logits_outside_rule += (batch.rows - judgement.judged_rows) * batch.classes;
  maxima = best_so_far.running_maxima = judgement.maxima;
  std::map<std::size_t, std::shared_ptr<const WorstRow>> copies;
  for (const Output output : kOutputs) {
    counts.statistics[output].histogram.merge(judgement.histograms[output]);
    for (const ErrorMetric metric : kErrorMetrics) {
      const std::optional<std::size_t> row = judgement.worst_rows[output][metric];
      if (!row) continue;
      if (!copies.contains(*row)) copies[*row] = copy_worst_row(batch, outcome.outputs, *row);
      worst_rows[output][metric] = copies[*row];
    }
  }
}

void Tally::note_ending(const Summary& summary) {
  if (summary.ending == Ending::hung || (summary.ending == Ending::died && slow_to_restart_)) {
    const auto is_of_layout = [](const auto& entry) { return entry.first.first == Kind::layout; };
    if (summary.ending == Ending::died && !summary.layout.empty() && std::ranges::any_of(summary.reaches, is_of_layout))
      return fatal_layouts_.add(summary.layout);
    dropped_.insert(summary.group);
  }
  deaths_ += summary.ending == Ending::died ? 1 : 0;
  stopped_ = dropped_.size() > kMostDroppedGroups || deaths_ >= kMostDeaths;
}

void Tally::add(Summary&& summary) {
  if (!wants(summary)) return;
  note_ending(summary);
  result_.merge(summary.counts);
  for (const Output output : kOutputs) {
    for (const ErrorMetric metric : kErrorMetrics) {
      const double maximum = summary.maxima[output][metric];
      if (!summary.worst_rows[output][metric] || maximum <= best_so_far_.running_maxima[output][metric]) continue;
      best_so_far_.running_maxima[output][metric] = maximum;
      result_.statistics[output].maximum[metric] = {maximum, summary.number};
      worst_rows_[output][metric] = summary.worst_rows[output][metric];
    }
  }
  for (auto& [key, reach] : summary.reaches) {
    if (summary.is_drawn) {
      reach.count_as_one_batch();
    } else {
      reach.on_mild_rows.clear();
    }
    reaches_[key].widen(reach);
  }
  for (Suspect& suspect : summary.suspects) {
    const Failure failure = suspect.evidence.failure;
    if (!best_so_far_.improved_by(failure)) continue;
    best_so_far_.ranks[static_cast<std::size_t>(failure.kind)][failure.output] = failure.rank();
    suspects_.insert_or_assign({failure.kind, failure.output}, std::move(suspect));
  }
}

Result Tally::finish(const Examiner& examiner, bool confirms_in_new_process) && {
  const Signature& signature = examiner.kernel().signature();
  std::atomic<std::uint64_t> all_mpfr_logits = 0;
  std::vector<std::function<void(std::uint64_t&)>> tasks;

  std::map<const WorstRow*, oracles::RunningMaxima> exact;
  for (const auto& worst_rows : worst_rows_) {
    for (const auto& worst_row : worst_rows) {
      if (!worst_row || exact.contains(worst_row.get())) continue;
      tasks.emplace_back([&, maxima = &exact[worst_row.get()]](std::uint64_t& mpfr_logits) {
        *maxima = examiner.judge().confirm_maxima({signature, worst_row->batch, worst_row->outputs}, worst_row->row,
                                                  mpfr_logits);
      });
    }
  }
  // A value that is under twice its allowance off can have a right gradient by the luck of the last rounding. That
  // looks like collapse, which would go on growing with the margin.
  if (const auto collapse = reaches_.find({Kind::collapse, kValue});
      collapse != reaches_.end() && suspects_.contains({Kind::rounding, kValue}) &&
      std::ranges::all_of(collapse->second.severities, [](const auto& region) { return region.second < 2; }))
    suspects_.erase(collapse->first);
  result_.findings.resize(suspects_.size());
  Finding* next = result_.findings.data();
  std::vector<Sighting> sightings;
  for (auto& entry : suspects_) {
    sightings.push_back({next, &entry.second.evidence});
    tasks.emplace_back([&, finding = next++](std::uint64_t& mpfr_logits) {
      const Suspect& suspect = entry.second;
      const Rank rank{suspect.evidence.failure.rank(), suspect.batch};
      *finding = confirm(examiner, shrink(examiner, suspect.evidence, mpfr_logits), mpfr_logits);
      finding->origin = suspect.origin;
      finding->rank = rank;
      finding->reach = reaches_.at(entry.first);
    });
  }
  tbb::parallel_for_each(tasks, [&](const auto& task) {
    std::uint64_t mpfr_logits = 0;
    task(mpfr_logits);
    all_mpfr_logits += mpfr_logits;
  });

  result_.timings.mpfr_logits += all_mpfr_logits;
  if (confirms_in_new_process) confirm_in_new_process(examiner, sightings, result_.timings.mpfr_logits);
  for (const Output output : kOutputs) {
    Statistics& statistics = result_.statistics[output];
    for (const ErrorMetric metric : kErrorMetrics) {
      const WorstRow* worst_row = worst_rows_[output][metric].get();
      if (worst_row == nullptr) continue;
      statistics.maximum[metric].value = exact[worst_row][output][metric];
      if (metric == kUlps && worst_row->batch.classes <= kShortRow)
        statistics.worst_row = worst_row->batch.slice(worst_row->row, 1);
    }
  }
  if (stopped_) {
    result_.cut_short = "the run ended early, after repeated crashes";
  } else if (!dropped_.empty()) {
    result_.cut_short =
        fmt::format("after a crash, the rest of these inputs were left out: {}", fmt::join(dropped_, ", "));
  }
  result_.merge({.cut_short = fatal_layouts_.text()});  // and findings that have come to share a kind
  return std::move(result_);
}

}  // namespace ulpgate::properties
