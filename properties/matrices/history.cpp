#include "properties/matrices/history.hpp"

#include <algorithm>

#include "properties/diagnose/history.hpp"
#include "properties/matrices/shrink.hpp"

namespace ulpgate::properties {
namespace {

/// Against a race that happens to fit.
constexpr int kTrialsOfPlan = 2;

bool fails(const MatrixExaminer& examiner, const Batch& call, Output output) {
  const auto judgement = examiner.judged(call);
  return !judgement || judgement->severity(output) > 1;
}

/// If in a new process the witness passes alone, and fails after the same call packed, that becomes the finding.
bool blame_stale_plan(const MatrixExaminer& examiner, Finding& finding, std::uint64_t& mpfr_logits) {
  if (finding.witness.layout.is_plain()) return false;
  Batch second = finding.witness;
  second.earlier = Extent{second.rows, second.classes};
  for (int trial = 0; trial < kTrialsOfPlan; ++trial) {
    if (!examiner.kernel().restart() || !fails(examiner, second, finding.output)) return false;
    if (!examiner.kernel().restart() || fails(examiner, finding.witness, finding.output)) return false;
  }
  examiner.kernel().restart();
  const MatrixExamination examination = examiner.examine(second, {.tensor = finding.tensor});
  const auto failure = std::ranges::find_if(examination.failures, [&](const MatrixFailure& x) {
    return x.kind == Kind::layout && x.output == finding.output && x.element;
  });
  if (failure == examination.failures.end()) return false;
  Finding found = failure->finding(second, examination.outcome);
  std::tie(found.origin, found.rank, found.reach) = std::tie(finding.origin, finding.rank, finding.reach);
  Finding shrunk = found;
  shrink(examiner, shrunk, mpfr_logits);
  finding = std::move(shrunk.kind == Kind::layout ? shrunk : found);
  finding.diagnosis = {"stale-plan", "after a packed call of the same shape, the layout is not heeded",
                       "Put every tensor's strides and alignment in the key of whatever is cached."};
  return true;
}

}  // namespace

void find_stale_plans(const MatrixExaminer& examiner, std::span<Finding> findings, std::uint64_t& mpfr_logits) {
  for (Finding& finding : findings) {
    if (finding.kind == Kind::batch && !must_come_back(finding)) blame_stale_plan(examiner, finding, mpfr_logits);
  }
}

void confirm_in_new_process(const MatrixExaminer& examiner, std::span<Finding> findings, std::uint64_t& mpfr_logits) {
  std::vector<Finding*> steady;
  for (Finding& finding : findings) {
    if (must_come_back(finding) && finding.element && !finding.witness.earlier) steady.push_back(&finding);
  }
  const auto comes_back = [&](const Finding* finding) { return fails(examiner, finding->witness, finding->output); };
  // A restart may take seconds, and nearly all code keeps no state, so all witnesses first share one.
  if (steady.empty() || !examiner.kernel().restart() || std::ranges::all_of(steady, comes_back)) return;
  for (Finding* finding : steady) {
    if (examiner.kernel().restart() && comes_back(finding)) continue;
    if (!blame_stale_plan(examiner, *finding, mpfr_logits)) note_pass_in_new_process(*finding);
  }
}

}  // namespace ulpgate::properties
