#include "properties/matrices/examiner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "properties/diagnose/conventions.hpp"
#include "properties/matrices/edits.hpp"
#include "properties/matrices/readings.hpp"

namespace ulpgate::properties {
namespace {

using oracles::MatrixJudgement;
using oracles::MatrixRule;

/// In the preferred tensor if that fails too, and else in the worst.
MatrixFailure failure_in(const MatrixJudgement& judgement, Output output, ErrorMetric metric, Kind kind,
                         std::string_view preferred = "") {
  const auto found = std::ranges::find_if(judgement.tensors, [&](const MatrixJudgement::Tensor& x) {
    return x.about.name == preferred && x.about.output() == output && x.worst[metric].error > 1;
  });
  const auto& [about, all] = found != judgement.tensors.end() ? *found : *judgement.worst_of(output, metric);
  const auto& [error, at, element] = all[metric];
  const std::size_t width = about.shape.empty() ? 1 : about.shape.back();
  const double relative = std::abs(element.got / std::strtod(element.exact.c_str(), nullptr) - 1);
  return {
      {kind, output, at / width, at % width, error, std::isnan(relative) ? kInfinity : relative}, about.name, element};
}

bool have_same_bits(const Outputs& a, const Outputs& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return std::ranges::equal(std::as_bytes(std::span(x)), std::as_bytes(std::span(y)));
  });
}

std::string band_of(const Batch& batch) {
  const std::size_t longest = std::max(batch.rows, batch.classes);
  return longest <= 130 ? "up to 130 long" : longest <= 8192 ? "up to 8192 long" : "over 8192 long";
}

}  // namespace

Finding MatrixFailure::finding(const Batch& witness, const Outcome& outcome) const {
  return {.kind = kind,
          .output = output,
          .witness = witness,
          .row = row,
          .column = column,
          .element = element,
          .detail = detail,
          .rank = {rank()},
          .reach = reach,
          .mishap = outcome.mishap,
          .tensor = tensor};
}

std::optional<MatrixJudgement> MatrixExaminer::judged(const Batch& batch) const {
  if (!signature_.fits(batch)) return std::nullopt;
  const Outcome outcome = kernel_.run(batch);
  if (outcome.ending != Ending::returned) return std::nullopt;
  return oracles::MatrixJudge()(signature_, batch, outcome.outputs);
}

/// An error just over the budget in one call and just under it in the next says nothing of its cause.
bool MatrixExaminer::is_cured_by(const Batch& other, const Failure& failure) const {
  const auto judgement = judged(other);
  return judgement && judgement->histograms[failure.output].total() > 0 &&
         judgement->severity(failure.output) <= std::min(1.0, failure.severity / 2);
}

void MatrixExaminer::name_bug(const Batch& batch, const Outputs& outputs, MatrixFailure& failure) const {
  std::call_once(convention_is_known_, [&] { convention_ = convention_on_matrices(kernel_); });
  const OptionSet varied = varied_in(signature_, batch) - OptionSet{Option::reduction};
  if (convention_ &&
      oracles::MatrixJudge()(signature_, as_read(batch, signature_, *convention_), outputs).severity(failure.output) <=
          1) {
    failure.kind = Kind::convention;
    failure.detail = describe_convention(signature_.options, *convention_);
  } else if (!batch.layout.is_plain() && is_cured_by(with_plain_layout(batch), failure)) {
    failure.kind = Kind::layout;
  } else if (!varied.empty() && is_cured_by(without_options(signature_, batch, varied), failure)) {
    failure.kind = Kind::option;
  } else if (!std::isfinite(failure.element->got) || failure.element->exact == "nan") {
    failure.kind = Kind::non_finite;
  }
}

/// Rounding is what strict's units do not allow even without its demand, and collapse what the demand alone adds.
std::vector<MatrixFailure> MatrixExaminer::shortfalls(const Batch& batch, const MatrixExamination& examination,
                                                      Output output, const oracles::MatrixJudge& judge) const {
  const MatrixFailure worst = failure_in(examination.judgement, output, kOverStrict, Kind::collapse);
  const MatrixRule undemanding(signature_, true, false);
  if (undemanding.w >= MatrixRule::textbook(signature_).w) return {worst};
  const Outputs& outputs = examination.outcome.outputs;
  const MatrixJudgement apart =
      judge(signature_, batch, outputs, std::array{MatrixRule(signature_, false, true), undemanding});
  const bool is_rounded = apart.severity(output, kOverStrict) > 1;
  const bool is_lost = !is_rounded || apart.severity(output, kOverTextbook) > 1;
  std::vector<MatrixFailure> failures(is_lost ? 1 : 0, worst);
  if (is_rounded) {
    failures.push_back(is_lost ? failure_in(apart, output, kOverStrict, Kind::rounding) : worst);
    failures.back().kind = Kind::rounding;
  }
  return failures;
}

void MatrixExaminer::assign_region(const Batch& batch, const Outcome& outcome, MatrixFailure& failure) const {
  failure.realism = realism_of(batch);
  // Which gradient loses most of a small result is a matter of luck.
  const bool is_bug = info(failure.kind).level == Level::textbook;
  Region region{band_of(batch) + (is_bug && !failure.tensor.empty() ? ", in " + failure.tensor : "")};
  if (!is_bug) region.band = "any length";
  if (failure.realism != Realism::ordinary) region.tags.emplace(name_of(failure.realism));
  for (const Option option : varied_in(signature_, batch).members())
    region.tags.emplace(is_bug ? info(option).name : "options");
  failure.reach = {{{region.name(), severity_bucket(failure.severity)}}};
  if (outcome.ending != Ending::returned) failure.reach.causes.insert(cause_of(outcome));
  failure.known = known_ != nullptr && known_->regression(failure.kind, failure.output, failure.reach).empty();
}

std::optional<Declined> MatrixExaminer::refusal_of(const Batch& batch, const Outcome& outcome,
                                                   Kernel::Patience patience) const {
  const bool declines = outcome.ending == Ending::unsupported;
  const auto refusal = [&](Aspect aspect, std::string name, bool excused) {
    const std::string& detail = outcome.detail;  // a traceback ends in its exception
    return Declined{{aspect, std::move(name)},
                    {declines ? detail.substr(0, detail.find('\n')) : detail.substr(detail.rfind('\n') + 1), excused}};
  };
  const auto takes = [&](const Batch& other) { return kernel_.run(other, patience).ending == Ending::returned; };
  const std::string shape = shape_text(shape_of_call(batch));
  if (outcome.is_not_emulated) return refusal(Aspect::input, kNotEmulated, false);
  if (outcome.lacks_room) return refusal(Aspect::shape, shape, false);
  if (declines && !batch.layout.is_plain() && takes(with_plain_layout(batch)))
    return refusal(Aspect::layout, fmt::format("{}", fmt::join(batch.layout.parts(*batch.op), ", ")), true);
  if (has_no_agreed_answer(batch)) return refusal(Aspect::input, "rows with no agreed answer", true);
  const Matrices& m = batch.matrices;
  if (batch.op->is_attention() && m.value_depth != m.depth &&
      takes(with_places(batch, Dim::value_depth, Lengths(m.depth))))
    return refusal(Aspect::input, "another depth for the values", true);

  const OptionSet varied = varied_in(signature_, batch);
  const auto takes_without = [&](OptionSet options) { return takes(without_options(signature_, batch, options)); };
  if (varied.has(Option::attn_mask)) {
    const OptionSet by_position = varied & OptionSet{Option::is_causal, Option::window};
    Batch other = without_options(signature_, batch, by_position);
    if (!by_position.empty() && takes(other))
      return refusal(Aspect::option, "attn_mask together with is_causal or window", true);
    other.options.set(Option::attn_mask, 3 - batch.options[Option::attn_mask]);
    std::ranges::fill(other.matrices.numbers[kBias], 1);
    if (takes(other)) return refusal(Aspect::option, "attn_mask=" + batch.options.text(Option::attn_mask), true);
  }
  if (!declines) return std::nullopt;
  for (const Option option : varied.members()) {
    if (takes_without({option}))
      return refusal(Aspect::option, std::string(info(option).name), option == Option::reduction);
  }
  // Each of several is declined on its own too, and has its verdict there.
  if (varied.members().size() > 1 && takes_without(varied))
    return refusal(Aspect::option, "several options together", true);
  return refusal(Aspect::shape, shape, false);
}

void MatrixExaminer::examine_ending(const Batch& batch, Kernel::Patience patience,
                                    MatrixExamination& examination) const {
  Outcome& outcome = examination.outcome;
  if (outcome.ending <= Ending::raised) examination.declined = refusal_of(batch, outcome, patience);
  if (examination.declined) return;
  Kind kind = outcome.ending == Ending::corrupted ? Kind::memory : Kind::crash;
  if (!batch.layout.is_plain() && kernel_.run(with_plain_layout(batch), patience).ending == Ending::returned)
    kind = Kind::layout;
  examination.failures.push_back({{.kind = kind, .output = outcome.output, .detail = outcome.detail}});
}

MatrixExamination MatrixExaminer::examine(const Batch& batch, const Request& request) const {
  MatrixExamination examination;
  auto& [outcome, judgement, failures, declined, repeatable] = examination;
  const std::array rules{MatrixRule::textbook(signature_), MatrixRule::strict(signature_)};
  for (int count = 0; count < request.repeats && outcome.ending == Ending::returned && judgement.severity() <= 1;
       ++count) {
    Outcome again = kernel_.run(batch, request.patience);
    if (count > 0 && again.ending == Ending::returned && have_same_bits(again.outputs, outcome.outputs)) continue;
    repeatable = count == 0;
    outcome = std::move(again);
    judgement = outcome.ending == Ending::returned ? request.judge(signature_, batch, outcome.outputs, rules)
                                                   : MatrixJudgement();
  }
  if (outcome.ending != Ending::returned) examine_ending(batch, request.patience, examination);

  for (const Output output : kOutputs) {
    const auto is_wanted = [&](Level level) {
      return request.like == nullptr || (request.like->output == output && info(request.like->kind).level == level);
    };
    if (judgement.severity(output, kUlps) > criteria_.max_ulp) {
      failures.push_back(failure_in(judgement, output, kUlps, Kind::max_ulp));
      failures.back().severity /= criteria_.max_ulp;
    }
    if (judgement.severity(output) > 1) {
      if (!is_wanted(Level::textbook)) continue;
      MatrixFailure& failure = failures.emplace_back(
          failure_in(judgement, output, kOverTextbook, repeatable ? Kind::accuracy : Kind::batch, request.tensor));
      if (repeatable) name_bug(batch, outcome.outputs, failure);
      if (!repeatable) failure.detail = "the same call passed just before";
    } else if (criteria_.level == Level::strict && is_wanted(Level::strict) &&
               judgement.severity(output, kOverStrict) > 1) {
      std::ranges::move(shortfalls(batch, examination, output, request.judge), std::back_inserter(failures));
    }
  }
  for (MatrixFailure& failure : failures) assign_region(batch, outcome, failure);
  return examination;
}

}  // namespace ulpgate::properties
