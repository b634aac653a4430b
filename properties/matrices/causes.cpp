#include "properties/matrices/causes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "properties/causes/causes.hpp"
#include "properties/matrices/edits.hpp"
#include "properties/matrices/inputs.hpp"

namespace ulpgate::properties {
namespace {

using Verdict = std::optional<Diagnosis>;

/// The same logits from one term each, at this depth. The right gradient is then the softmax's own. With `tagged`,
/// attention's output is the softmax itself, and its upstream gradient the one that the softmax had.
Batch lifted(const Batch& witness, std::size_t depth, bool tagged) {
  Batch batch = witness;
  Matrices& m = batch.matrices;
  const std::size_t rows = m.group * batch.rows;
  const std::size_t old_value_depth = m.value_depth;
  m.depth = depth;
  if (batch.op->is_attention()) m.value_depth = depth;
  for (const Slot slot : {kLeft, kRight, kValues, batch.op->is_attention() ? kUpstream : kLeft})
    m.numbers.at(slot).clear();
  size_operands(batch);
  const double hot = binade(1 / scale_of(batch));
  const std::vector<double> logits = products(witness, kLeft, kRight, witness.matrices.depth);
  const std::vector<double> pulls = tagged ? products(witness, kUpstream, kValues, old_value_depth) : logits;
  if (batch.op->is_attention()) std::ranges::fill(m.numbers[kUpstream], 0);
  for (std::size_t at = 0; at < logits.size(); ++at) {
    const auto [row, k] = std::pair(at / batch.classes, at % batch.classes);
    const std::size_t key = row / rows * batch.classes + k;
    m.numbers[kLeft][row * depth + row % rows] = hot;
    m.numbers[kRight][key * depth + row % rows] = logits[at] * scale_of(witness) / (hot * scale_of(batch));
    if (tagged) m.numbers[kValues][key * depth + k] = 1;
    if (tagged) m.numbers[kUpstream][row * depth + k] = pulls[at];
  }
  batch.round();
  return batch;
}

/// Whether the failure goes when the rows, or the heads, are called apart.
Verdict faulty_neighbours(const MatrixExaminer& examiner, const Finding& finding) {
  const Batch& batch = finding.witness;
  const Matrices& m = batch.matrices;
  const Failure failure{.output = finding.output, .severity = finding.element->over_textbook};
  const auto is_cured_by = [&](const Batch& other) { return examiner.is_cured_by(other, failure); };
  const std::size_t heads = m.batch * m.heads();
  bool heads_pass_alone = heads > 1 && heads <= 64;
  for (std::size_t head = 0; head < heads && heads_pass_alone; ++head)
    heads_pass_alone = is_cured_by(with_head(batch, head));
  if (heads_pass_alone) {
    return Diagnosis{"neighbours", "each head is right alone, and wrong beside the others",
                     "Look at the offsets of heads and batch entries, in every input and output."};
  }
  const std::size_t half = batch.rows / 2;
  if (half == 0 || batch.options.has(Option::is_causal) || batch.options.has(Option::window) ||
      !is_cured_by(with_stretch(batch, Dim::rows, 0, half)) || !is_cured_by(without_stretch(batch, Dim::rows, 0, half)))
    return std::nullopt;
  const bool is_of_a_row =
      finding.output == kValue ? !batch.options.reduces() : finding.tensor.starts_with(name_of(*batch.op, kLeft));
  if (is_of_a_row) {
    return Diagnosis{"neighbours",
                     fmt::format("a row is wrong among {}, and right in a call of half as many", batch.rows),
                     "Look at the last chunk of rows, and at what a chunk takes from its first row."};
  }
  return Diagnosis{"reduction",
                   fmt::format("the sum over {} rows is wrong, though that over either half is right", batch.rows),
                   "Add up every chunk in fp32 or wider, and divide once, by the divisor of the whole call."};
}

Verdict faulty_stage(const MatrixExaminer& examiner, const Finding& finding, Output output) {
  constexpr std::size_t kDeepest = 256;
  const Batch& witness = finding.witness;
  const bool is_attention = witness.op->is_attention();
  const std::size_t least = std::max(witness.matrices.group * witness.rows, is_attention ? witness.classes : 1);
  if (least > kDeepest || witness.call_logits() > kMaxBatchLogits / 8) return std::nullopt;
  const std::size_t declared = examiner.kernel().signature().scope.depth;
  if (declared > 0 && declared < least) return std::nullopt;
  const bool is_split = examiner.kernel().signature().parts > 1;
  // A product may be wrong at some depths, even with one term.
  for (const std::size_t depth : declared > 0 ? Lengths{declared} : Lengths{least, (least + 63) / 64 * 64}) {
    Batch one_term = lifted(witness, depth, is_attention);
    if (finding.tensor == "value_gradient") std::ranges::fill(one_term.matrices.numbers[kUpstream], 1);
    const auto judgement = examiner.judged(one_term);
    if (!judgement || judgement->judged_logits == 0) return std::nullopt;
    // With one row, the values' gradient is the softmax itself.
    const auto shows_softmax = [&](const MatrixOutput& x) {
      return x.output() == output && (output == kValue || x.slot == kRight ||
                                      (x.slot == kValues && witness.matrices.group * witness.rows == 1));
    };
    double severity = kNan;
    for (const auto& [about, worst] : judgement->tensors)
      severity = shows_softmax(about) ? std::fmax(severity, worst[kOverTextbook].error) : severity;
    if (std::isnan(severity)) return std::nullopt;
    if (severity > 0.5 && severity < 2) return std::nullopt;
    if (severity >= 2) continue;
    return Diagnosis{"product",
                     fmt::format("a product of the {} pass is wrong: the softmax of the same logits is right",
                                 output == kValue ? "forward" : "backward"),
                     is_split && finding.tensor == "hidden_gradient"
                         ? "Each rank has only its own classes' share of that product: sum it over the ranks."
                         : "Look at that product's tails, its scale and its accumulator."};
  }
  if (witness.matrices.group * witness.rows > 1) return std::nullopt;
  return Diagnosis{"softmax",
                   fmt::format("the {}{} is wrong, even where every product is exact",
                               is_attention ? "softmax" : "cross-entropy", output == kValue ? "" : "'s gradient"),
                   "Follow this row through its maximum, exp, sum and division, and from block to block."};
}

/// A wrong forward pass is the cause of a wrong gradient, even where values of 0 hide it on the witness.
Finding with_telling_values(const MatrixExaminer& examiner, Finding finding) {
  if (!finding.witness.op->is_attention() || finding.output == kValue) return finding;
  Batch batch = finding.witness;
  std::vector<double>& values = batch.matrices.numbers[kValues];
  Random(1).add_bell(values, 1, values);
  batch.round();
  const auto judgement = examiner.judged(batch);
  if (judgement && judgement->severity(kValue) >= 2) finding.witness = std::move(batch);
  return finding;
}

Verdict shown_cause(const MatrixExaminer& examiner, Finding& finding) {
  if (finding.element->exact == "nan") {
    return Diagnosis{"swallowed-nan", "a NaN in an input is swallowed",
                     "Let NaN through: fmax, fmin and most clamps drop it."};
  }
  if (has_no_agreed_answer(finding.witness)) return finding.output == kGradient ? mean_of_nothing(finding) : Verdict();
  Kernel& kernel = examiner.kernel();
  const auto judgement = examiner.judged(finding.witness);
  const Output output = judgement && judgement->severity(kValue) > 1 ? kValue : finding.output;
  if (!judgement || judgement->severity(output) < 2) return std::nullopt;
  Verdict verdict;
  if (finding.witness.op->is_attention() && output == kValue) {
    verdict = inverted_mask(kernel, finding.witness);
    if (!verdict) verdict = misread_head(kernel, finding);
    if (!verdict) verdict = misseen_keys(kernel, finding);
    if (!verdict) verdict = finite_mask(kernel, finding.witness);
  }
  if (!verdict) verdict = modelled_cause(kernel, finding, output);
  if (!verdict && output == finding.output) verdict = faulty_neighbours(examiner, finding);
  if (!verdict && output == finding.output) verdict = narrow_result(kernel, finding);
  if (!verdict && finding.kind != Kind::option) verdict = faulty_stage(examiner, finding, output);
  return verdict;
}

void diagnose(const MatrixExaminer& examiner, Finding& finding) {
  const bool is_race = finding.kind == Kind::batch && !finding.detail.empty();
  if (!finding.element || finding.kind < Kind::option || info(finding.kind).level != Level::textbook || is_race) return;
  Finding telling = with_telling_values(examiner, finding);
  finding.diagnosis = shown_cause(examiner, telling).value_or(Diagnosis());
  finding.detail = telling.detail;
}

/// Removing the options changes the logits too, which may cure any fault. So plain calls of its shape must all pass.
bool needs_its_options(const MatrixExaminer& examiner, const Finding& finding) {
  const Batch& witness = finding.witness;
  MatrixRecipe recipe{.shape = shape_of_call(witness), .group = 1, .value_depth = witness.matrices.value_depth};
  if (witness.options.reduces()) recipe.variation.reduction = witness.options.reduction();
  for (std::size_t count = 0; count < (terms_in(witness) < 4096 ? 8 : 1) * kMatrixFamilies.size(); ++count) {
    std::tie(recipe.family, recipe.seed) = std::pair(&kMatrixFamilies.at(count % kMatrixFamilies.size()), count);
    Batch plain;
    expand(recipe, examiner.kernel().signature(), plain);
    const auto judgement = examiner.judged(plain);
    // A NaN that is swallowed explains only another such.
    const bool is_alike = (recipe.family->factors == Factors::special) == (finding.element->exact == "nan");
    if (is_alike && judgement && judgement->severity(finding.output) > 1) return false;
  }
  return true;
}

}  // namespace

void find_causes(const MatrixExaminer& examiner, std::span<Finding> findings) {
  const auto value_of_flat_row = [&](std::size_t classes) { return output_at_offset(examiner.kernel(), classes, 0); };
  if (name_unshared_sum(examiner.kernel().signature(), value_of_flat_row, findings)) return;
  for (Finding& finding : findings) {
    if (!finding.witness.earlier) diagnose(examiner, finding);
  }
  // Asked for that gradient alone, a framework finds the result cut off from its input.
  for (Finding& finding : findings) {
    const std::optional<Slot> sole = finding.witness.layout.sole_gradient;
    const auto same = std::ranges::find_if(findings, [&](const Finding& x) {
      return sole && x.diagnosis.cause == "no-gradient" && x.tensor.starts_with(name_of(*x.witness.op, *sole));
    });
    if (!finding.element && same != findings.end()) finding.diagnosis = same->diagnosis;
  }
  for (Finding& finding : findings) {
    if (finding.kind != Kind::option) continue;
    if (needs_its_options(examiner, finding)) {
      name_options(finding);
      continue;
    }
    const auto plain = std::ranges::find_if(
        findings, [](const Finding& x) { return x.kind > Kind::batch && !x.diagnosis.cause.empty(); });
    finding.diagnosis = plain != findings.end()
                            ? plain->diagnosis
                            : Diagnosis{"any-options", "calls of this shape are wrong, with options and without",
                                        "Mend the call without options first."};
  }
}

}  // namespace ulpgate::properties
