#include "properties/matrices/tally.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for_each.h>

#include <atomic>

#include "oracles/judge.hpp"
#include "properties/matrices/causes.hpp"
#include "properties/matrices/edits.hpp"
#include "properties/matrices/history.hpp"
#include "properties/matrices/shrink.hpp"

namespace ulpgate::properties {
namespace {

Coverage coverage_of(const Signature& signature, const Batch& batch, const oracles::MatrixJudgement& judgement) {
  Coverage coverage{batch.rows, batch.classes, batch.call_logits(), judged_by(signature, batch)};
  std::erase_if(coverage.judged, [](const Coverage::Item& item) { return item.aspect == Aspect::shape; });
  if (terms_in(batch) >= kMaxBatchLogits) coverage.judged.insert({Aspect::shape, shape_text(shape_of_call(batch))});
  for (const auto& [about, worst] : judgement.tensors) {
    if (about.kind != MatrixOutput::value) coverage.judged.insert({Aspect::output, about.name});
  }
  if (batch.options.has(Option::attn_mask))
    coverage.judged.insert({Aspect::option, "attn_mask=" + batch.options.text(Option::attn_mask)});
  return coverage;
}

}  // namespace

Result result_of(const Signature& signature, const Batch& batch, const MatrixExamination& examination,
                 std::uint64_t number) {
  const auto& [outcome, judgement, failures, declined, repeatable] = examination;
  Result result{.logits_checked = judgement.judged_logits,
                .repeatable = repeatable,
                .coverage = Coverage(),
                .timings = {0, judgement.mpfr_logits}};
  for (const MatrixFailure& failure : failures)
    result.findings.emplace_back(failure.finding(batch, outcome)).rank.batch = number;
  if (declined) {
    result.coverage->declined = {*declined};
    result.logits_unsupported = batch.call_logits();
    result.unsupported = fmt::format("{}: {}", declined->first.name, declined->second.reason);
    if (outcome.lacks_room) result.cut_short = "it was not checked at " + result.unsupported;
  }
  if (outcome.ending != Ending::returned) return result;
  result.logits_outside_rule = batch.call_logits() - judgement.judged_logits;
  if (judgement.judged_logits > 0) result.coverage = coverage_of(signature, batch, judgement);
  for (const Output output : kOutputs) {
    Statistics& statistics = result.statistics[output];
    statistics.histogram = judgement.histograms[output];
    if (!varied_in(signature, batch).empty()) statistics.histogram.conditioned_ulps = 0;
    for (const ErrorMetric metric : kErrorMetrics)
      statistics.maximum[metric] = {oracles::round_maximum(judgement.severity(output, metric)), number};
  }
  return result;
}

void MatrixTally::add(const Result& of_call, Ending ending, const std::string& layout) {
  if (!wants(layout)) return;
  result_.merge(of_call);
  const bool is_slow = ending == Ending::died && examiner_.kernel().slow_to_restart();
  if (is_slow && !layout.empty() && std::ranges::count(of_call.findings, Kind::layout, &Finding::kind) > 0)
    return fatal_layouts_.add(layout);
  if (ending == Ending::died) lost_ += is_slow ? kMostLost / 3 : 1;
  if (ending == Ending::hung) lost_ += kMostLost / 2;
}

Result MatrixTally::finish(bool confirms_in_new_process) && {
  std::atomic<std::uint64_t> of_shrinking = 0;
  tbb::parallel_for_each(result_.findings, [&](Finding& finding) {
    std::uint64_t mpfr_logits = 0;
    shrink(examiner_, finding, mpfr_logits);
    of_shrinking += mpfr_logits;
  });
  std::uint64_t mpfr_logits = of_shrinking;
  if (confirms_in_new_process) find_stale_plans(examiner_, result_.findings, mpfr_logits);
  result_.merge({});  // ordinary ones first, whose causes others may share
  find_causes(examiner_, result_.findings);
  if (confirms_in_new_process) confirm_in_new_process(examiner_, result_.findings, mpfr_logits);
  // Findings may have come to share a kind.
  result_.merge({.cut_short = stopped() ? "the run ended early, after repeated crashes" : fatal_layouts_.text(),
                 .timings = {0, mpfr_logits}});
  return std::move(result_);
}

}  // namespace ulpgate::properties
