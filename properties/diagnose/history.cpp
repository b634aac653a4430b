#include "properties/diagnose/history.hpp"

#include <algorithm>

#include "properties/diagnose/confirm.hpp"

namespace ulpgate::properties {
namespace {

constexpr int kRepeatsInNewProcess = 4;

/// Shapes that state may be kept by: the same size, the same shape, and one of its two lengths.
std::vector<Extent> related_shapes(const Signature& signature, Extent shape) {
  const auto [rows, classes] = shape;
  std::vector<Extent> shapes;
  for (const Extent other : {Extent{classes, rows},
                             {1, shape.logits()},
                             {2 * rows, classes % 2 == 0 ? classes / 2 : 0},
                             shape,
                             {rows, classes + 3},
                             {rows + 3, classes},
                             {rows, classes - 1},
                             {rows - 1, classes}}) {
    const bool is_call = other.logits() > 0 && other.logits() <= kMaxBatchLogits && other.classes <= kMaxClasses;
    if (is_call && signature.fitted(other) == other && std::ranges::count(shapes, other) == 0) shapes.push_back(other);
  }
  return shapes;
}

Batch after(Batch batch, std::optional<Extent> earlier) {
  batch.earlier = earlier;
  return batch;
}

class Inquiry {
 public:
  Inquiry(const Examiner& examiner, std::uint64_t& mpfr_logits) : examiner_(examiner), mpfr_logits_(mpfr_logits) {}

  /// A failure of this call that is like the finding, in whatever process is running.
  std::optional<Evidence> again(const Batch& batch, const Finding& finding) {
    Examination examination;
    const bool is_large = batch.call_logits() > kMaxBatchLogits;
    examiner_.examine(batch, {.repeats = is_large || batch.earlier ? 1 : kRepeatsInNewProcess}, examination);
    mpfr_logits_ += examination.mpfr_logits;
    const auto like = std::ranges::find_if(examination.failures, [&](const Failure& failure) {
      return failure.output == finding.output && info(failure.kind).level == Level::textbook;
    });
    if (like == examination.failures.end()) return std::nullopt;
    return Evidence{*like, batch, std::move(examination.outcome)};
  }

  void find_earlier_call(const Sighting& sighting) {
    Finding& finding = *sighting.finding;
    const Batch& witness = finding.witness;
    const Batch& first = sighting.first_seen->batch;
    std::vector<Batch> calls{after(witness, std::nullopt)};
    if (witness.earlier) calls.push_back(witness);
    for (const Extent shape : related_shapes(examiner_.kernel().signature(), {witness.call_rows(), witness.classes}))
      calls.push_back(after(witness, shape));
    if (first.call_logits() <= kMaxBatchLogits)
      calls.insert(calls.end(), {first, after(first, Extent{first.call_rows(), first.classes})});
    for (const Batch& call : calls) {
      examiner_.kernel().restart();
      std::optional<Evidence> evidence = again(call, finding);
      if (!evidence) continue;
      if (&call == calls.data()) return finding.witness.earlier.reset();
      if (call.earlier && evidence->outcome.ending == Ending::returned) evidence->failure.kind = Kind::batch;
      Finding found = confirm(examiner_, *evidence, mpfr_logits_);
      found.origin = finding.origin;
      found.rank = finding.rank;
      found.reach = finding.reach;
      finding = std::move(found);
      return;
    }
    note_pass_in_new_process(finding);
  }

 private:
  const Examiner& examiner_;
  std::uint64_t& mpfr_logits_;
};

}  // namespace

bool must_come_back(const Finding& finding) {
  const bool is_race = finding.kind == Kind::batch && !finding.detail.empty();
  return info(finding.kind).level == Level::textbook && !is_race;
}

void note_pass_in_new_process(Finding& finding) {
  finding.diagnosis = {};  // its experiments were made in that state
  if (!finding.detail.empty()) finding.detail += '\n';
  finding.detail += "this call passes in a new process, so look for state that is kept from call to call";
}

void confirm_in_new_process(const Examiner& examiner, std::span<const Sighting> sightings, std::uint64_t& mpfr_logits) {
  std::vector<Sighting> steady;
  std::ranges::copy_if(sightings, std::back_inserter(steady), [](const Sighting& sighting) {
    const Finding& finding = *sighting.finding;
    return must_come_back(finding) && !finding.witness.is_huge() && sighting.first_seen->outcome.ending != Ending::hung;
  });
  if (steady.empty() || !examiner.kernel().restart()) return;
  // A restart may take seconds, and nearly all code keeps no state, so all witnesses first share one.
  Inquiry inquiry(examiner, mpfr_logits);
  const auto comes_back = [&](const Sighting& sighting) {
    return !sighting.finding->witness.earlier && inquiry.again(sighting.finding->witness, *sighting.finding);
  };
  if (std::ranges::all_of(steady, comes_back)) return;
  for (const Sighting& sighting : steady) inquiry.find_earlier_call(sighting);
}

}  // namespace ulpgate::properties
