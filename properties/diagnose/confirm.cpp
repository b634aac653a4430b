#include "properties/diagnose/confirm.hpp"

#include <stdexcept>

#include "properties/causes/causes.hpp"
#include "properties/generate/batch_edits.hpp"
#include "properties/matrices/causes.hpp"
#include "properties/matrices/run.hpp"
#include "properties/run/tally.hpp"

namespace ulpgate::properties {

Finding confirm(const Examiner& examiner, const Evidence& evidence, std::uint64_t& mpfr_logits) {
  const auto& [failure, batch, outcome] = evidence;
  Finding finding{failure.kind, failure.output, batch, failure.row, failure.column, std::nullopt, failure.detail};
  finding.reach = failure.reach;
  finding.mishap = outcome.mishap;
  if (outcome.ending != Ending::returned || failure.kind == Kind::policy) return finding;

  const oracles::JudgedCall judged(examiner.kernel().signature(), batch, outcome.outputs);
  const Element element = oracles::exact_elements(judged, failure.row, mpfr_logits)[failure.output].at(failure.column);
  const bool textbook = info(failure.kind).level == Level::textbook;
  const bool has_allowance = failure.kind != Kind::max_ulp && failure.severity > 1;
  const double over_allowance = textbook ? element.over_textbook : element.over_strict;
  const bool confirmed = has_allowance ? over_allowance > 1 : element.ulps > 0;
  if (!confirmed) throw std::logic_error("MPFR does not confirm a failure that the fast tier had settled");
  finding.element = element;

  // A race can make any experiment look like a cure.
  if (textbook && failure.kind != Kind::batch && batch.call_logits() <= kMaxBatchLogits &&
      examiner.comes_and_goes(evidence, mpfr_logits)) {
    finding.kind = Kind::batch;
    finding.detail = "the same call passed when it was repeated";
  } else if (failure.kind == Kind::accuracy && batch.call_rows() == 1 && failure.clarity_rank() < 2 &&
             batch.options.weight.empty() && !batch.options.has(Option::ignore_index) &&
             examiner.severity(with_classes_reversed(batch), failure.output, kOverTextbook, mpfr_logits) <= 1) {
    finding.detail = "the same classes in reverse order pass, so their position matters";
  }
  return finding;
}

Explanation explain(Kernel& kernel, const Batch& batch, const Criteria& criteria, int repeats) {
  if (batch.op->is_on_matrices()) return explain_on_matrices(kernel, batch, criteria, repeats);
  const Examiner examiner(kernel, criteria, true);
  Examination examination;
  examiner.examine(batch, {.repeats = repeats, .running_maxima = {}, .is_stored = true}, examination);
  const Outcome& outcome = examination.outcome;
  Explanation explanation{.batch = batch};
  Result& result = explanation.result;
  std::uint64_t& mpfr_logits = result.timings.mpfr_logits;
  Summary summary;
  BestSoFar best_so_far;
  summary.add(kernel.signature(), batch, examination, best_so_far, [](std::size_t) { return ""; });
  result.merge(summary.counts);
  result.signature = kernel.signature();
  for (const Output output : kOutputs) {
    for (const ErrorMetric metric : kErrorMetrics)
      result.statistics[output].maximum[metric].value = summary.maxima[output][metric];
  }
  if (outcome.ending == Ending::returned && batch.oddity == Oddity::none) {
    explanation.elements = oracles::exact_elements({kernel.signature(), batch, outcome.outputs}, 0, mpfr_logits);
  }
  for (const Suspect& suspect : summary.suspects)
    result.findings.push_back(confirm(examiner, suspect.evidence, mpfr_logits));
  result.merge({});  // sorts the findings
  return explanation;
}

void explain_causes(Kernel& kernel, const Criteria& criteria, std::span<Finding> findings) {
  if (kernel.signature().op->is_on_matrices()) return find_causes(MatrixExaminer(kernel, criteria), findings);
  for (Finding& finding : findings) {
    if (info(finding.kind).level == Level::textbook) find_causes(kernel, {&finding, 1});
  }
}

}  // namespace ulpgate::properties
