#include "properties/identity.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "oracles/answers.hpp"
#include "properties/random.hpp"
#include "properties/simpler.hpp"

namespace ulpgate::properties {
namespace {

constexpr std::size_t kRows = 7;
constexpr std::size_t kClasses = 64;  // so many that a fault in one class moves the others little

/// Relative distances. Short of a match with something else, only a value that is far off nearly everywhere is no
/// fault.
constexpr double kMatching = 0.02;
constexpr double kApart = 0.1;
constexpr double kFar = 0.25;

struct Alteration {
  double factor;
  std::string_view phrase;
};

constexpr std::array kAlterations{
    Alteration{1, ""},
    Alteration{-1, "with the opposite sign"},
    Alteration{1.0 / kClasses, "divided by the number of classes (in PyTorch, 'mean' in place of 'batchmean')"},
    Alteration{std::numbers::log2e, "in bits"},
};

/// Teacher logits are positive, so that they make sense as labels too. Labels lean to the top class, so that they give
/// another loss as teacher logits.
Batch mild_batch(const Signature& signature) {
  Batch batch = signature.blank_batch(kRows, kClasses);
  Random random(1);
  random.add_bell(batch.logits, 1.5, batch.logits);
  std::iota(batch.targets.begin(), batch.targets.end(), 0);
  for (std::size_t at = 0; at < batch.second.size(); ++at) {
    batch.second[at] =
        batch.op->second == Second::labels ? std::exp(2 * batch.logits[at]) : 12 * std::pow(random.uniform(0, 1), 6);
  }
  normalise_labels(batch);
  batch.round();
  return batch;
}

std::vector<double> value_under(const Reading& reading, Batch batch) {
  batch.op = reading.op;
  if (reading.exchanged) std::swap(batch.logits, batch.second);
  std::vector<double> values = oracles::rounded_answers(batch, kFp64)[kValue];
  if (reading.reduction == Reduction::none) return values;
  return {std::accumulate(values.begin(), values.end(), 0.0) /
          (reading.reduction == Reduction::mean ? double{kRows} : 1)};
}

double share_beyond(double distance, const std::vector<double>& got, const std::vector<double>& exact,
                    double factor = 1) {
  double count = 0;
  for (std::size_t k = 0; k < got.size(); ++k) count += std::abs(got[k] / (factor * exact[k]) - 1) > distance ? 1 : 0;
  return count / static_cast<double>(got.size());
}

/// The readings that take the same arrays and give the same shape, the declared op first.
std::vector<Reading> readings_like(const Signature& signature) {
  const Op& declared = *signature.op;
  std::vector<Reading> readings;
  for (const Op& op : kOps) {
    if (op.shape != declared.shape || (op.has_second_row() ? !declared.has_second_row() : op.second != declared.second))
      continue;
    for (const Reduction reduction : {Reduction::none, Reduction::mean, Reduction::sum}) {
      if ((reduction == Reduction::none) != (signature.reduction == Reduction::none)) continue;
      readings.push_back({&op, reduction});
      if (op.second == Second::teacher) readings.push_back({&op, reduction, true});
    }
  }
  std::ranges::stable_partition(readings, [&](const Reading& reading) { return reading.op == &declared; });
  return readings;
}

}  // namespace

std::optional<Mistake> mistaken_identity(Kernel& kernel) {
  const Signature& signature = kernel.signature();
  const Batch batch = mild_batch(signature);
  const Outcome outcome = kernel.run(batch);
  const std::vector<double>& got = outcome.outputs[kValue];
  if (outcome.ending != Ending::returned || !std::ranges::all_of(got, [](double x) { return std::isfinite(x); }))
    return std::nullopt;
  const std::vector<double> declared = value_under({signature.op, signature.reduction}, batch);
  if (share_beyond(kApart, got, declared) <= 0.5) return std::nullopt;

  Mistake mistake{got.front(), declared.front()};
  const double matching = std::min(kMatching, 1e-5 + 16 * signature.format->unit_roundoff());
  for (const auto& [factor, phrase] : kAlterations) {
    for (Reading reading : readings_like(signature)) {
      if (share_beyond(matching, got, value_under(reading, batch), factor) > 0.25) continue;
      reading.altered = phrase;
      mistake.reading = reading;
      return mistake;
    }
  }
  return share_beyond(kFar, got, declared) >= 0.75 ? std::optional(mistake) : std::nullopt;
}

}  // namespace ulpgate::properties
