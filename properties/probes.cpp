#include "properties/probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "oracles/measure.hpp"
#include "oracles/units.hpp"
#include "properties/random.hpp"

namespace ulpgate::properties {
namespace {

constexpr std::size_t kWideClasses = 1000;
/// The teacher is this much more confident than the student, so that it stands in for a hard label.
constexpr double kTeacherLead = 4;

/// A probe's call did not return.
struct Abandoned {
  Ending ending;
};

/// The margin past which a gradient of `upstream` e^-margin may underflow.
double underflow_margin(const Signature& signature, double upstream) {
  const double flushed = oracles::Units(*signature.format).tiny_strict;
  return -std::log(std::max(flushed, 2 * signature.output_format[kGradient]->ulp(0) / upstream));
}

/// A softmax's gradient at its one-hot upstream is positive, and a loss's at its target negative.
bool is_lost(const Op& op, double gradient) { return op.shape == Shape::per_class ? gradient <= 0 : gradient >= 0; }

/// Calls with one row each, so that the shape never changes and a reduction changes nothing.
class Prober {
 public:
  explicit Prober(Kernel& kernel)
      : kernel_(kernel),
        signature_(kernel.signature()),
        format_(*signature_.format),
        temperature_(signature_.options[Option::temperature]) {}

  void measure_cliffs(Probes& probes) {
    probes.cliffs.push_back(cliff(width(2), signature_.options.ignores(0) ? 1 : 0, &probes.margin_curve));
    const bool value_vanishes = signature_.op->highest != 1 && signature_.op->second != Second::teacher;
    if (value_vanishes) probes.value_cliff = cliff(width(2), probes.cliffs[0].target, nullptr, kValue).margin;
    if (signature_.classes > 0) return;
    for (const std::size_t target : {std::size_t{0}, kWideClasses / 2, kWideClasses - 1}) {
      const bool ignored = signature_.options.ignores(static_cast<std::int64_t>(target));
      probes.cliffs.push_back(cliff(kWideClasses, ignored ? 1 : target, nullptr));
    }
  }

  /// The floor is the largest error where that is at least half of the exact gradient.
  void measure_noise(Probes& probes) {
    const std::size_t classes = width(4);
    constexpr int kRowsPerGap = 8;
    const double underflow = 2 * std::max(oracles::Units(format_).tiny_strict, format_.ulp(0));
    double floor = 0;
    for (int halvings = 1; halvings <= format_.precision + 12; ++halvings) {
      const bool last = halvings == format_.precision + 12;
      Sample worst{.x = last ? 0 : format_.round(power_of_two(-halvings))};
      Random random(1);
      for (int count = 0; count < kRowsPerGap; ++count) {
        Batch batch = signature_.blank_batch(1, classes);
        random.add_bell(batch.second, 1, batch.second);
        batch.second[0] = 0;  // beside 0, a gap can be far smaller than any other logit's ULP
        batch.logits = batch.second;
        batch.logits[0] = worst.x;
        batch.round();
        const Outputs outputs = call(batch);
        const std::vector<double> exact = exact_gradient(batch, outputs);
        Sample sample{.x = worst.x};
        for (std::size_t k = 0; k < classes; ++k) {
          sample.got = std::max(sample.got, std::abs(outputs[kGradient][k]));
          sample.exact = std::max(sample.exact, std::abs(exact[k]));
          sample.error = std::max(sample.error, std::abs(outputs[kGradient][k] - exact[k]));
        }
        if (sample.error > underflow && 2 * sample.error >= sample.exact) floor = std::max(floor, sample.error);
        if (sample.error >= worst.error) worst = sample;
      }
      probes.gap_curve.push_back(worst);
    }
    probes.noise_floor = floor;
  }

  void note_policies(Probes& probes) {
    const Batch plain = confident_row(width(2), signature_.options.ignores(0) && width(2) > 1 ? 1 : 0, 0);
    const auto note = [&](const char* name, auto edit) {
      Batch batch = plain;
      edit(batch);
      const Outputs outputs = call(batch);
      const auto show = [&](Output output) {
        std::vector<std::string> numbers;
        for (std::size_t k = 0; k < std::min<std::size_t>(outputs[output].size(), 2); ++k)
          numbers.push_back(signature_.output_format[output]->shortest(outputs[output][k]));
        return fmt::format("{} [{}]", kOutputNames[output], fmt::join(numbers, ", "));
      };
      probes.policies[name] = show(kValue) + (signature_.has(kGradient) ? ", " + show(kGradient) : "");
    };
    note("all_masked", [](Batch& b) { std::ranges::fill(b.logits, -kInfinity); });
    note("infinite_logit", [](Batch& b) { b.logits[0] = kInfinity; });
    if (plain.op->second == Second::labels && plain.classes == 2)
      note("labels_not_normalised", [](Batch& b) { b.second = {1, 1}; });
    const Options& options = signature_.options;
    const bool averages = options.reduction() == Reduction::mean ||
                          (signature_.varied.has(Option::reduction) && signature_.reductions.has(Reduction::mean));
    if (!averages || !(options.has(Option::ignore_index) || signature_.varied.has(Option::ignore_index))) return;
    note("all_ignored", [](Batch& b) {
      if (!b.options.has(Option::ignore_index)) b.options.set(Option::ignore_index, -100);
      b.options.parse(Option::reduction, "mean");
      b.targets = {static_cast<std::int64_t>(b.options[Option::ignore_index])};
    });
  }

 private:
  [[nodiscard]] std::size_t width(std::size_t wanted) const {
    return signature_.classes > 0 ? signature_.classes : wanted;
  }

  Outputs call(const Batch& batch) {
    Outcome outcome = kernel_.run(batch);
    if (outcome.ending != Ending::returned) throw Abandoned{outcome.ending};  // NOLINT(hicpp-exception-baseclass)
    return std::move(outcome.outputs);
  }

  [[nodiscard]] std::vector<double> exact_gradient(const Batch& batch, const Outputs& outputs) const {
    oracles::RowError error;
    oracles::Recording recording;
    oracles::measure(oracles::Tier::mpfr, {signature_, batch, outputs}, {0, {&error, 1}, nullptr, &recording});
    std::vector<double> exact;
    for (const auto& reference : recording.references[kGradient]) exact.push_back(reference.high);
    return exact;
  }

  /// fp16 underflows just where fp32 arithmetic collapses, unless the loss is scaled.
  [[nodiscard]] double loss_scale() const { return format_.min_exponent > kFp32.min_exponent ? 1024 : 1; }

  [[nodiscard]] Batch confident_row(std::size_t classes, std::size_t target, double logit) const {
    Batch batch = signature_.blank_batch(1, classes);
    batch.logits[target] = logit;
    std::ranges::fill(batch.targets, target);
    if (!batch.second.empty())
      batch.second[target] = batch.op->second == Second::labels ? 1 : logit + kTeacherLead * temperature_;
    std::ranges::fill(batch.upstream, 0);
    batch.upstream[batch.op->shape == Shape::per_class ? target : 0] = logit > 0 ? loss_scale() : 1;
    batch.round();
    return batch;
  }

  /// Climbs in steps to the first loss, and then bisects down to neighbouring logits.
  Cliff cliff(std::size_t classes, std::size_t target, std::vector<Sample>* curve, Output output = kGradient) {
    const double others = std::log(static_cast<double>(classes - 1));
    const auto lost = [&](double logit, std::vector<Sample>* samples) {
      if (output == kValue) return call(confident_row(classes, target, logit))[kValue][0] == 0;
      const Batch batch = confident_row(classes, target, logit);
      const Outputs outputs = call(batch);
      const double got = outputs[kGradient][target];
      if (samples != nullptr) {
        const double exact = exact_gradient(batch, outputs)[target];
        samples->push_back({logit / temperature_ - others, got / loss_scale(), exact / loss_scale(),
                            std::abs(got - exact) / loss_scale()});
      }
      return is_lost(*batch.op, got);
    };
    // Each of the other classes underflows on its own, when its gap reaches this.
    const double limit =
        underflow_margin(signature_, output == kValue ? 1 : loss_scale()) - std::max(0.0, std::log(temperature_));
    double alive = format_.round(others * temperature_);
    std::optional<double> dead;
    for (double margin = 0.5; others + margin < limit && (!dead || curve != nullptr); margin += margin < 48 ? 0.5 : 4) {
      const double logit = format_.round((others + margin) * temperature_);
      if (lost(logit, curve) && !dead) dead = logit;
      if (!dead) alive = logit;
    }
    if (!dead) return {classes, target, std::nullopt};
    while (*dead - alive > 1e-6 * temperature_) {
      const double middle = format_.round((alive + *dead) / 2);
      if (middle == alive || middle == *dead) break;
      (lost(middle, nullptr) ? *dead : alive) = middle;
    }
    return {classes, target, *dead / temperature_ - others};
  }

  Kernel& kernel_;
  const Signature& signature_;
  const Format& format_;
  double temperature_;
};

}  // namespace

bool has_cliff(const Signature& signature) {
  // With these the exact gradient itself is 0, or changes sign.
  const Options& options = signature.options;
  const bool turns = options.has(Option::label_smoothing) || std::ranges::count(options.weight, 0.0) != 0;
  return signature.has(kGradient) && signature.shift_invariant(options) && !turns && signature.classes != 1;
}

Probes probe(Kernel& kernel) {
  const Signature& signature = kernel.signature();
  Probes probes;
  Prober prober(kernel);
  std::vector<void (Prober::*)(Probes&)> steps;
  if (has_cliff(signature)) steps.push_back(&Prober::measure_cliffs);
  if (signature.has(kGradient) && signature.op->second == Second::teacher) steps.push_back(&Prober::measure_noise);
  steps.push_back(&Prober::note_policies);
  for (const auto step : steps) {
    try {
      (prober.*step)(probes);
    } catch (const Abandoned& abandoned) {
      if (abandoned.ending == Ending::hung || abandoned.ending == Ending::died) break;
    }
  }
  return probes;
}

std::optional<double> least_lost_margin(const Signature& signature, const Batch& batch, const Outputs& outputs) {
  const std::size_t values = batch.values_per_row();
  const double temperature = batch.options[Option::temperature];
  const double limit = underflow_margin(signature, 1 / (oracles::Divisor(batch).parts[0] * std::max(temperature, 1.0)));
  double least = limit;
  for (std::size_t r = 0; r < batch.rows; ++r) {
    const std::size_t top = batch.logits[2 * r + 1] > batch.logits[2 * r] ? 1 : 0;
    const double margin = (batch.logits[2 * r + top] - batch.logits[2 * r + 1 - top]) / temperature;
    if (!(margin < least) || batch.is_ignored(r) || !is_lost(*batch.op, outputs[kGradient][2 * r + top])) continue;
    const bool on_target = (batch.op->second == Second::target && static_cast<std::size_t>(batch.targets[r]) == top) ||
                           (batch.op->second == Second::labels && batch.second[2 * r + top] == 1) ||
                           (values == 2 && batch.upstream[2 * r + top] == 1);
    if (on_target) least = margin;
  }
  return least < limit ? std::optional(least) : std::nullopt;
}

}  // namespace ulpgate::properties
