#include "properties/diagnose/examiner.hpp"

#include <algorithm>
#include <cstring>

#include "properties/diagnose/conventions.hpp"
#include "properties/diagnose/copies.hpp"
#include "properties/diagnose/policies.hpp"
#include "properties/generate/batch_edits.hpp"
#include "properties/generate/planner.hpp"

namespace ulpgate::properties {
namespace {

/// exp of minus this is 0 in every format.
constexpr double kWeightlessGap = 2000;
constexpr int kRepeatsOfAWitness = 8;

/// An error just over the budget in one call and just under it in the next says nothing of its cause.
bool cures(const Failure& failure, double severity) { return severity <= 1 && 2 * severity < failure.severity; }

bool may_turn_out_as(const Failure& symptom, const Failure& failure) {
  return symptom.output == failure.output && info(symptom.kind).level == info(failure.kind).level;
}

bool same_bits(const Outputs& a, const Outputs& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.size() == y.size() && (x.empty() || std::memcmp(x.data(), y.data(), x.size() * sizeof(double)) == 0);
  });
}

double largest_error(const oracles::Judgement& judgement, Output output, ErrorMetric metric) {
  if (output == kValue && judgement.total) {
    return std::fmax(0, metric == kOverStrict ? judgement.total->over_strict : judgement.total->over_textbook);
  }
  double largest = 0;
  for (const std::size_t r : judgement.notable) {
    largest = std::max(largest, judgement.rows[r].output[output].largest[metric].low);
  }
  return largest;
}

bool fails_textbook(const oracles::Judgement& judgement) {
  return std::ranges::any_of(kOutputs,
                             [&](Output output) { return largest_error(judgement, output, kOverTextbook) > 1; });
}

/// The same row with each -inf made finite, but so low that it still has no weight. Deleting the classes would
/// change the width too, and blame the mask for a fault in a tail.
Batch unmasked(Batch row, Scope scope) {
  scope.no_masks = true;
  scope.confine(row);
  return row;
}

/// One row twice: with its maximum near 0, and where it was. Centring may round the gaps, so the second is the first
/// moved back. Empty unless the offset is then all that tells them apart.
std::optional<std::pair<Batch, Batch>> centred_and_offset(const Batch& row) {
  std::pair<Batch, Batch> pair{row, row};
  const auto centred = logit_arrays(pair.first);
  const auto offset = logit_arrays(pair.second);
  for (std::size_t side = 0; side < centred.size(); ++side) {
    const double by = std::round(std::ranges::max(*centred[side]));
    for (std::size_t k = 0; k < row.classes; ++k) {
      double& low = (*centred[side])[k];
      double& high = (*offset[side])[k];
      if (!std::isfinite(low)) continue;
      low = row.format->round(std::max(low - by, -row.format->largest()));
      high = row.format->round(low + by);
      const bool weightless = centred.size() == 1 && low < -kWeightlessGap;
      if (high - low != by && !weightless) return std::nullopt;
    }
  }
  return pair;
}

/// 0 unless the failure is of a mild row, or of a call whose rows are all mild.
double severity_if_mild(const Batch& batch, bool of_call, const Failure& failure) {
  for (std::size_t r = 0; of_call && r < batch.rows; ++r) {
    if (class_of(batch, r, {}).masked || harshness_of(batch, r) > kMildRow) return 0;
  }
  return of_call ? failure.worst : failure.worst_if_mild;
}

void note_onsets(const Batch& batch, bool of_call, double mild_severity, Failure& failure) {
  Reach& reach = failure.reach;
  if (!of_call && batch.classes <= kEveryWidthTo) {
    reach.harshness = failure.harshness;
    reach.harsh_calls = 1;
  }
  const auto has_masks = [&] {
    return std::ranges::count(batch.logits, -kInfinity) + std::ranges::count(batch.second, -kInfinity) != 0;
  };
  if ((failure.kind == Kind::crash || failure.kind == Kind::memory) && batch.classes <= kEveryWidthTo && !has_masks()) {
    // Past this, the harshest row of a call is wherever its family happens to put it.
    constexpr double kHarshestToldApart = 1e4;
    double harshest = 0;
    for (std::size_t r = 0; r < batch.rows; ++r) harshest = std::max(harshest, harshness_of(batch, r));
    reach.harshness.note(std::min(harshest, kHarshestToldApart), kInfinity);
    reach.harsh_calls = 1;
  }
  const bool needs_rows = failure.kind == Kind::batch || failure.kind == Kind::crash || failure.kind == Kind::memory;
  if (mild_severity > 0)
    reach.size.note(static_cast<double>(needs_rows ? batch.call_logits() : batch.classes), mild_severity);
}

}  // namespace

double Examiner::severity(const Batch& batch, Output output, ErrorMetric metric, std::uint64_t& mpfr_logits) const {
  return severity(batch, call(kernel_, batch), output, metric, mpfr_logits);
}

double Examiner::severity(const Batch& batch, const Outcome& outcome, Output output, ErrorMetric metric,
                          std::uint64_t& mpfr_logits) const {
  if (outcome.ending != Ending::returned) return kInfinity;
  oracles::Judgement judgement;
  judge_({kernel_.signature(), batch, outcome.outputs}, oracles::kNoMaxima, judgement);
  mpfr_logits += judgement.mpfr_logits;
  return largest_error(judgement, output, metric);
}

bool Examiner::comes_and_goes(const Evidence& evidence, std::uint64_t& mpfr_logits) const {
  for (int count = 0; count < kRepeatsOfAWitness; ++count) {
    const Outcome again = call(kernel_, evidence.batch);
    if (same_bits(again.outputs, evidence.outcome.outputs)) continue;
    const Failure& failure = evidence.failure;
    if (cures(failure, severity(evidence.batch, again, failure.output, kOverTextbook, mpfr_logits))) return true;
  }
  return false;
}

std::optional<std::size_t> Examiner::row_that_fails_alone(const Batch& batch, ErrorMetric metric,
                                                          std::uint64_t& mpfr_logits) const {
  const auto fails = [&](std::size_t first, std::size_t count) {
    return severity(batch.slice(first, count), kValue, metric, mpfr_logits) > 1;
  };
  // Most faults touch many rows, and single rows are all of one shape, which spares a compiler.
  for (std::size_t r = 0; r < std::min<std::size_t>(batch.rows, 16); ++r) {
    if (fails(r, 1)) return r;
  }
  std::size_t first = 0;
  for (std::size_t count = batch.rows; count > 1;) {
    const std::size_t half = count / 2;
    if (fails(first, half)) {
      count = half;
    } else if (fails(first + half, count - half)) {
      first += half;
      count -= half;
    } else {
      return std::nullopt;
    }
  }
  return first;
}

bool Examiner::is_cured_by(const Batch& other, const Failure& failure, std::uint64_t& mpfr_logits) const {
  return is_cured_in(other, call(kernel_, other), failure, mpfr_logits);
}

bool Examiner::is_cured_in(const Batch& other, const Outcome& outcome, const Failure& failure,
                           std::uint64_t& mpfr_logits) const {
  if (outcome.ending != Ending::returned) return false;
  oracles::Judgement judgement;
  judge_({kernel_.signature(), other, outcome.outputs}, oracles::kNoMaxima, judgement);
  mpfr_logits += judgement.mpfr_logits;
  const bool of_total = failure.output == kValue && judgement.total;
  return cures(failure, of_total ? judgement.total->over_textbook
                                 : judgement.rows[failure.row].output[failure.output].largest[kOverTextbook].low);
}

bool Examiner::blame_call(const Batch& batch, const Outputs& outputs, Failure& failure,
                          std::uint64_t& mpfr_logits) const {
  const Signature& signature = kernel_.signature();
  const OptionSet options = (batch.options.present() & signature.accepted) - OptionSet{Option::reduction};
  if (!batch.layout.is_plain() && is_cured_by(laid_out_plainly(batch), failure, mpfr_logits)) {
    failure.kind = Kind::layout;
  } else if (const auto fitting = conventions_.followed({signature, batch, outputs}, failure.row)) {
    failure.kind = Kind::convention;
    failure.detail = describe_convention(batch.options, *fitting);
  } else if (!options.empty() && is_cured_by(with_options(batch, options, {}), failure, mpfr_logits)) {
    failure.kind = Kind::option;
  } else {
    return false;
  }
  return true;
}

void Examiner::assign_region(const Batch& batch, Examination& examination, Failure& failure) const {
  const bool returned = examination.outcome.ending == Ending::returned;
  const bool is_odd = batch.oddity != Oddity::none;
  const bool of_call = !returned || is_odd || (failure.output == kValue && batch.has_total());
  Region region =
      of_call ? region_of(batch)
              : region_of(batch, class_of(batch, failure.row, examination.judgement.rows[failure.row]), failure.kind);
  if (of_call) failure.realism = realism_of(batch);
  const Signature& signature = kernel_.signature();
  const OptionSet varied = (batch.options.present() - signature.options.present()) - OptionSet{Option::reduction};
  if (failure.kind == Kind::option) {
    for (const Option option : varied.members()) {
      if (varied == OptionSet{option} ||
          is_cured_by(with_options(batch, {option}, {}), failure, examination.mpfr_logits))
        region.tags.emplace(info(option).name);
    }
  }
  if (!varied.empty()) region.tags.insert("options");
  if (batch.options.reduction() != signature.options.reduction()) region.tags.insert("reduced");
  failure.reach = {{{region.name(), severity_bucket(failure.worst)}}};
  if (failure.kind == Kind::policy) {
    failure.reach.causes.emplace(name_of(batch.oddity));
  } else if (!returned) {
    failure.reach.causes.insert(cause_of(examination.outcome));
  }
  if (info(failure.kind).level == Level::textbook && !region.tags.contains("masked")) {
    const double severity = severity_if_mild(batch, of_call, failure);
    if (varied.empty() && batch.layout.is_plain() && !is_odd) note_onsets(batch, of_call, severity, failure);
    // Whether a total overflows, and how wrong any unusual call is, hang on the values of the options, which are drawn.
    const bool is_drawn_total = of_call && returned && !varied.empty();
    if (severity >= Onset::kClearSeverity && !is_drawn_total)
      failure.reach.on_mild_rows[region.name()] =
          region.tags.empty() ? severity_bucket(severity) : Onset::kClearSeverity;
  }
  failure.known = known_ != nullptr && known_->regression(failure.kind, failure.output, failure.reach).empty();
}

bool Examiner::diagnose(const Batch& batch, const Outputs& outputs, Failure& failure,
                        std::uint64_t& mpfr_logits) const {
  const bool textbook = info(failure.kind).level == Level::textbook;
  if (textbook && batch.is_tiled()) {
    // Experiments on a large call are slow, and most faults do not need it.
    const Batch distinct = with_call_rows(batch, batch.rows);
    const Outcome outcome = kernel_.run(distinct);
    if (outcome.ending == Ending::returned && !is_cured_in(distinct, outcome, failure, mpfr_logits))
      return diagnose(distinct, outcome.outputs, failure, mpfr_logits);
    if (batch.is_huge()) {
      failure.kind = Kind::layout;
      return true;
    }
  }
  if (textbook && blame_call(batch, outputs, failure, mpfr_logits)) return true;
  if (failure.output == kValue && batch.has_total()) {
    // A total does not say which row is wrong. If one is wrong at strict, calls of one row will name it.
    const auto row = row_that_fails_alone(batch, textbook ? kOverTextbook : kOverStrict, mpfr_logits);
    if (!textbook) return !row;
    if (!row) {
      failure.kind = Kind::batch;
      return true;
    }
    failure.row = *row;
  }
  if (!textbook) return true;

  const auto severity_of = [&](const Batch& row) { return severity(row, failure.output, kOverTextbook, mpfr_logits); };
  const Batch row = batch.slice(failure.row, 1);
  const double alone = severity_of(row);
  const RowClass row_class = class_of(row, 0, {});
  if (cures(failure, alone)) {
    failure.kind = Kind::batch;
  } else if (batch.op->is_elementwise()) {
    return true;  // elements know no masks, and no common offset
  } else if (row_class.masked && cures(failure, severity_of(unmasked(row, kernel_.signature().scope)))) {
    failure.kind = Kind::mask;
  } else if (row_class.offset != RowClass::Offset::none && !kernel_.signature().stablemax &&
             !row.options.has(Option::softcap)) {
    const auto pair = centred_and_offset(row);
    if (pair && kernel_.signature().scope.holds(pair->first) && cures(failure, severity_of(pair->first)) &&
        severity_of(pair->second) > 1)
      failure.kind = Kind::shift;
  }
  return true;
}

void Examiner::repeat(const Batch& batch, const Request& request, Examination& examination) const {
  Outcome again;
  for (int count = 1; count < request.repeats && !fails_textbook(examination.judgement); ++count) {
    call_into(kernel_, batch, request.patience, again);
    if (again.ending == Ending::returned && same_bits(again.outputs, examination.outcome.outputs)) continue;
    examination.repeatable = false;
    std::swap(again, examination.outcome);
    if (examination.outcome.ending != Ending::returned) return;
    judge_({kernel_.signature(), batch, examination.outcome.outputs}, request.running_maxima, examination.judgement);
    examination.mpfr_logits += examination.judgement.mpfr_logits;
  }
}

void Examiner::examine_ending(const Batch& batch, const Request& request, Examination& examination) const {
  Outcome& outcome = examination.outcome;
  if (batch.oddity != Oddity::none && !outcome.lacks_room && !is_crash(batch, outcome)) {
    if (const auto failure = fault_of_policy(kernel_, batch, outcome)) examination.failures.push_back(*failure);
    outcome = {};
  } else if (auto declined = outcome.ending <= Ending::raised ? refusal_of(kernel_, batch, outcome, request.patience)
                                                              : std::nullopt) {
    examination.declined = std::move(declined);
    outcome.ending = Ending::unsupported;
  } else {
    const auto returns = [&](const Batch& other) {
      return kernel_.run(other, request.patience).ending == Ending::returned;
    };
    Kind kind = outcome.ending == Ending::corrupted ? Kind::memory : Kind::crash;
    if ((!batch.layout.is_plain() && returns(laid_out_plainly(batch))) ||
        (batch.is_huge() && returns(with_call_rows(batch, batch.rows))))
      kind = Kind::layout;
    examination.failures.push_back({.kind = kind, .output = outcome.output, .detail = outcome.detail});
  }
  for (Failure& failure : examination.failures) assign_region(batch, examination, failure);
}

void Examiner::examine(const Batch& batch, const Request& request, Examination& examination) const {
  const Signature& signature = kernel_.signature();
  Outcome& outcome = examination.outcome;
  examination.failures.clear();
  examination.declined.reset();
  examination.repeatable = true;
  examination.mpfr_logits = 0;
  if (!request.is_made) call_into(kernel_, batch, request.patience, outcome);
  const bool beta_is_ours = request.is_stored ? signature.accepted.has(Option::beta)
                                              : batch.options[Option::beta] != signature.options[Option::beta];
  if (outcome.ending == Ending::returned && beta_is_ours)
    examination.declined = vanishing_mixture(batch, outcome.outputs);
  if (examination.declined) {
    outcome.ending = Ending::unsupported;
    return;
  }
  if (outcome.ending == Ending::returned && batch.oddity == Oddity::none) {
    judge_({signature, batch, outcome.outputs}, request.running_maxima, examination.judgement);
    examination.mpfr_logits = examination.judgement.mpfr_logits;
    repeat(batch, request, examination);
  }
  if (outcome.ending != Ending::returned || batch.oddity != Oddity::none)
    return examine_ending(batch, request, examination);

  for (Failure& failure : symptoms({signature, batch, outcome.outputs}, examination.judgement, criteria_, known_)) {
    if (request.like != nullptr && !may_turn_out_as(failure, *request.like)) continue;
    if (!examination.repeatable && info(failure.kind).level == Level::textbook) {
      failure.kind = Kind::batch;
      failure.detail = "the same call passed just before";
    } else if (!diagnose(batch, outcome.outputs, failure, examination.mpfr_logits)) {
      continue;
    }
    assign_region(batch, examination, failure);
    const auto twin = std::ranges::find_if(examination.failures, [&](const Failure& other) {
      return other.kind == failure.kind && other.output == failure.output;
    });
    if (twin == examination.failures.end()) {
      examination.failures.push_back(failure);
      continue;
    }
    if (failure.plainer_than(*twin)) std::swap(*twin, failure);
    twin->reach.widen(failure.reach);
    twin->reach.harsh_calls = std::min<std::uint64_t>(twin->reach.harsh_calls, 1);
  }
}

}  // namespace ulpgate::properties
