#include "properties/matrices/history.hpp"

#include <algorithm>

#include "properties/diagnose/history.hpp"

namespace ulpgate::properties {

void confirm_in_new_process(const MatrixExaminer& examiner, std::span<Finding> findings) {
  std::vector<Finding*> steady;
  for (Finding& finding : findings) {
    if (must_come_back(finding) && finding.element) steady.push_back(&finding);
  }
  const auto comes_back = [&](const Finding* finding) {
    const auto judgement = examiner.judged(finding->witness);
    return !judgement || judgement->severity(finding->output) > 1;
  };
  // A restart may take seconds, and nearly all code keeps no state, so all witnesses first share one.
  if (steady.empty() || !examiner.kernel().restart() || std::ranges::all_of(steady, comes_back)) return;
  const auto comes_back_alone = [&](const Finding* finding) {
    return examiner.kernel().restart() && comes_back(finding);
  };
  for (Finding* finding : steady) {
    if (comes_back_alone(finding)) continue;
    Batch& witness = finding->witness;
    witness.earlier = Extent{witness.rows, witness.classes};
    if (!witness.layout.is_plain() && comes_back_alone(finding)) {
      finding->diagnosis = {"stale-plan", "after a packed call of the same shape, the strides are not heeded",
                            "Put every tensor's strides and alignment in the key of whatever is cached."};
      continue;
    }
    witness.earlier.reset();
    note_pass_in_new_process(*finding);
  }
}

}  // namespace ulpgate::properties
