#include "properties/examiner.hpp"

#include <algorithm>
#include <cstring>

#include "properties/batch_edits.hpp"
#include "properties/conventions.hpp"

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

double largest_error(const oracles::Judgement& judgement, Output output, Gauge gauge) {
  if (output == kValue && judgement.total) {
    return std::fmax(0, gauge == kOverStrict ? judgement.total->over_strict : judgement.total->over_textbook);
  }
  double largest = 0;
  for (const std::size_t r : judgement.notable) {
    largest = std::max(largest, judgement.rows[r].output[output].largest[gauge].low);
  }
  return largest;
}

bool fails_textbook(const oracles::Judgement& judgement) {
  return std::ranges::any_of(kOutputs,
                             [&](Output output) { return largest_error(judgement, output, kOverTextbook) > 1; });
}

/// The same row with each -inf made finite, but so low that it still has no weight. Deleting the classes would
/// change the width too, and blame the mask for a fault in a tail.
Batch unmasked(Batch row) {
  for (auto* logits : logit_arrays(row)) {
    const double top = std::ranges::max(*logits);
    const double low = std::isfinite(top) ? top - std::max(kWeightlessGap, std::abs(top) / 16) : 0;
    std::ranges::replace(*logits, -kInfinity, std::max(row.format->round(low), -row.format->largest()));
  }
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

}  // namespace

double Examiner::severity(const Batch& batch, Output output, Gauge gauge, std::uint64_t& mpfr_logits) const {
  return severity(batch, kernel_.run(batch), output, gauge, mpfr_logits);
}

double Examiner::severity(const Batch& batch, const Outcome& outcome, Output output, Gauge gauge,
                          std::uint64_t& mpfr_logits) const {
  if (outcome.ending != Ending::returned) return kInfinity;
  oracles::Judgement judgement;
  judge_({kernel_.signature(), batch, outcome.outputs}, oracles::kNoMaxima, judgement);
  mpfr_logits += judgement.mpfr_logits;
  return largest_error(judgement, output, gauge);
}

bool Examiner::comes_and_goes(const Evidence& evidence, std::uint64_t& mpfr_logits) const {
  for (int count = 0; count < kRepeatsOfAWitness; ++count) {
    const Outcome again = kernel_.run(evidence.batch);
    if (same_bits(again.outputs, evidence.outcome.outputs)) continue;
    const Failure& failure = evidence.failure;
    if (cures(failure, severity(evidence.batch, again, failure.output, kOverTextbook, mpfr_logits))) return true;
  }
  return false;
}

std::optional<std::size_t> Examiner::row_that_fails_alone(const Batch& batch, Gauge gauge,
                                                          std::uint64_t& mpfr_logits) const {
  const auto fails = [&](std::size_t first, std::size_t count) {
    return severity(batch.slice(first, count), kValue, gauge, mpfr_logits) > 1;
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
  const Outcome outcome = kernel_.run(other);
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
  } else if (const auto fitting = convention_followed(kernel_, {signature, batch, outputs}, failure.row)) {
    failure.kind = Kind::convention;
    failure.detail = describe_convention(batch.options, *fitting);
  } else if (!options.empty() && is_cured_by(with_options(batch, options, {}), failure, mpfr_logits)) {
    failure.kind = Kind::option;
  } else {
    return false;
  }
  return true;
}

void Examiner::place(const Batch& batch, Examination& examination, Failure& failure) const {
  const bool of_call =
      examination.outcome.ending != Ending::returned || (failure.output == kValue && batch.has_total());
  Region region =
      of_call ? region_of(batch)
              : region_of(batch, class_of(batch, failure.row, examination.judgement.rows[failure.row]), failure.kind);
  const Signature& signature = kernel_.signature();
  const OptionSet varied = (batch.options.present() - signature.options.present()) - OptionSet{Option::reduction};
  if (failure.kind == Kind::option) {
    for (const Option option : varied.members()) {
      if (varied == OptionSet{option} ||
          is_cured_by(with_options(batch, {option}, {}), failure, examination.mpfr_logits))
        region.traits.emplace(info(option).name);
    }
  }
  if (!varied.empty()) region.traits.insert("options");
  if (batch.options.reduction() != signature.options.reduction()) region.traits.insert("reduced");
  failure.reach = {{region.name(), grade_of(failure.worst)}};
  failure.known = known_ != nullptr && known_->news(failure.kind, failure.output, failure.reach).empty();
}

bool Examiner::diagnose(const Batch& batch, const Request& request, Examination& examination, Failure& failure) const {
  std::uint64_t& mpfr_logits = examination.mpfr_logits;
  const bool textbook = info(failure.kind).level == Level::textbook;
  if (textbook && blame_call(batch, examination.outcome.outputs, failure, mpfr_logits)) return true;
  if (batch.layout.tiles > 1) return request.only_call;  // or else calls of the usual size will name it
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
  } else if (row_class.masked && cures(failure, severity_of(unmasked(row)))) {
    failure.kind = Kind::mask;
  } else if (row_class.offset != RowClass::Offset::none && !kernel_.signature().stablemax &&
             !row.options.has(Option::softcap)) {
    const auto pair = centred_and_offset(row);
    if (pair && cures(failure, severity_of(pair->first)) && severity_of(pair->second) > 1) failure.kind = Kind::shift;
  }
  return true;
}

bool Examiner::refuses_only_hopeless_rows(const Batch& batch, Kernel::Patience patience) const {
  Batch mended = batch;
  bool any = false;
  for (auto* logits : logit_arrays(mended)) {
    for (std::size_t r = 0; r < batch.rows; ++r) {
      const auto row = row_of(*logits, batch.rows, r);
      const bool all_masked = std::ranges::count(row, -kInfinity) == std::ssize(row);
      const bool spoilt = std::ranges::any_of(row, [](double x) { return !(x < kInfinity); });
      if (!spoilt && !(all_masked && std::isnan(batch.op->all_masked))) continue;
      std::ranges::fill(row, 0);
      any = true;
    }
  }
  return any && kernel_.run(mended, patience).ending == Ending::returned;
}

void Examiner::repeat(const Batch& batch, const Request& request, Examination& examination) const {
  Outcome again;
  for (int count = 1; count < request.repeats && !fails_textbook(examination.judgement); ++count) {
    kernel_.run_into(batch, request.patience, again);
    if (again.ending == Ending::returned && same_bits(again.outputs, examination.outcome.outputs)) continue;
    examination.repeatable = false;
    std::swap(again, examination.outcome);
    if (examination.outcome.ending != Ending::returned) return;
    judge_({kernel_.signature(), batch, examination.outcome.outputs}, request.bars, examination.judgement);
    examination.mpfr_logits += examination.judgement.mpfr_logits;
  }
}

void Examiner::examine(const Batch& batch, const Request& request, Examination& examination) const {
  const Outcome& outcome = examination.outcome;
  examination.failures.clear();
  examination.repeatable = true;
  examination.mpfr_logits = 0;
  kernel_.run_into(batch, request.patience, examination.outcome);
  if (outcome.ending == Ending::returned) {
    judge_({kernel_.signature(), batch, outcome.outputs}, request.bars, examination.judgement);
    examination.mpfr_logits = examination.judgement.mpfr_logits;
    repeat(batch, request, examination);
  }
  if (outcome.ending == Ending::raised && refuses_only_hopeless_rows(batch, request.patience)) {
    examination.outcome.ending = Ending::unsupported;
    examination.outcome.detail = "it raises an error if one holds NaN or +inf, or is all -inf";
  }
  if (outcome.ending == Ending::unsupported) return;
  if (outcome.ending != Ending::returned) {
    Kind kind = outcome.ending == Ending::corrupted ? Kind::memory : Kind::crash;
    if (!batch.layout.is_plain() && kernel_.run(laid_out_plainly(batch), request.patience).ending == Ending::returned)
      kind = Kind::layout;
    examination.failures.push_back({.kind = kind, .output = outcome.output, .detail = outcome.detail});
    place(batch, examination, examination.failures.back());
    return;
  }

  for (Failure& failure : symptoms({kernel_.signature(), batch, outcome.outputs}, examination.judgement, criteria_)) {
    if (request.like != nullptr && !may_turn_out_as(failure, *request.like)) continue;
    if (!examination.repeatable && info(failure.kind).level == Level::textbook) {
      failure.kind = Kind::batch;
      failure.detail = "the same call passed just before";
    } else if (!diagnose(batch, request, examination, failure)) {
      continue;
    }
    place(batch, examination, failure);
    const auto twin = std::ranges::find_if(examination.failures, [&](const Failure& other) {
      return other.kind == failure.kind && other.output == failure.output;
    });
    if (twin == examination.failures.end()) {
      examination.failures.push_back(failure);
      continue;
    }
    if (failure.plainer_than(*twin)) std::swap(*twin, failure);
    widen(twin->reach, failure.reach);
  }
}

}  // namespace ulpgate::properties
