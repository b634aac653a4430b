#include "properties/probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "oracles/judge.hpp"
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

/// A call of one row beside MPFR's answers.
class Reading {
 public:
  Reading(const Signature& signature, const Batch& batch, Outputs outputs)
      : signature_(signature), outputs_(std::move(outputs)) {
    oracles::measure(oracles::Tier::mpfr, {signature, batch, outputs_}, {0, {&error_, 1}, nullptr, &recording_});
  }

  [[nodiscard]] double got(Output output, std::size_t k) const { return outputs_[output][k]; }
  [[nodiscard]] double exact(Output output, std::size_t k) const { return recording_.references[output][k].high; }
  [[nodiscard]] double over_strict(Output output) const { return error_.output[output].largest[kOverStrict].low; }

  /// The element that is furthest over its strict allowance.
  [[nodiscard]] Sample worst(Output output, double x) const {
    const std::size_t k = std::min<std::size_t>(error_.output[output].where[kOverStrict], outputs_[output].size() - 1);
    const oracles::Reference& reference = recording_.references[output][k];
    const auto in_ulps = [&](double size) {
      return oracles::round_maximum(size / signature_.output_format[output]->ulp(reference.high));
    };
    return {.x = x,
            .got = got(output, k),
            .exact = reference.high,
            .error = std::abs(got(output, k) - reference.high - reference.low),
            .ulps = in_ulps(over_strict(output) * reference.strict),
            .textbook = in_ulps(reference.textbook),
            .strict = in_ulps(reference.strict)};
  }

 private:
  const Signature& signature_;
  Outputs outputs_;
  oracles::RowError error_;
  oracles::Recording recording_;
};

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
      const double gap = last ? 0 : format_.round(power_of_two(-halvings));
      Sample largest{.x = gap};
      double over_strict = -1;
      Random random(1);
      for (int count = 0; count < kRowsPerGap; ++count) {
        Batch batch = signature_.blank_batch(1, classes);
        random.add_bell(batch.second, 1, batch.second);
        batch.second[0] = 0;  // beside 0, a gap can be far smaller than any other logit's ULP
        batch.logits = batch.second;
        batch.logits[0] = gap;
        batch.round();
        const Reading reading(signature_, batch, call(batch));
        Sample sample = reading.worst(kGradient, gap);
        sample.got = sample.exact = sample.error = 0;
        for (std::size_t k = 0; k < classes; ++k) {
          const double got = reading.got(kGradient, k);
          const double exact = reading.exact(kGradient, k);
          sample.got = std::max(sample.got, std::abs(got));
          sample.exact = std::max(sample.exact, std::abs(exact));
          sample.error = std::max(sample.error, std::abs(got - exact));
        }
        if (sample.error > underflow && 2 * sample.error >= sample.exact) floor = std::max(floor, sample.error);
        for (const auto size : {&Sample::got, &Sample::exact, &Sample::error})
          largest.*size = sample.*size = std::max(largest.*size, sample.*size);
        if (reading.over_strict(kGradient) > over_strict) largest = sample;
        over_strict = std::max(over_strict, reading.over_strict(kGradient));
      }
      probes.gap_curve.push_back(largest);
    }
    probes.noise_floor = floor;
  }

  /// An ordinary row of each width, and the worse of its value and its gradient.
  void measure_widths(Probes& probes) {
    std::vector<std::size_t> widths{2, 5, 16, 50, 128, 500, kWideClasses, 4096, 16384, 50257};
    if (signature_.compiles_each_shape) widths = {2, kWideClasses};  // the cliffs have paid for these
    if (signature_.classes > 0) widths = {signature_.classes};
    // MPFR works on equal logits once, so a row that is drawn from few numbers is cheap at any width.
    Random random(1);
    std::array<double, 64> numbers{};
    random.add_bell(numbers, 2 * temperature_, numbers);
    for (const std::size_t classes : widths) {
      Batch batch = confident_row(classes, signature_.options.ignores(0) && classes > 1 ? 1 : 0, 0);
      for (double& logit : batch.logits) logit = numbers.at(random.below(numbers.size()));
      batch.round();
      Outcome outcome = kernel_.run(batch);
      if (outcome.ending == Ending::unsupported) continue;
      if (outcome.ending != Ending::returned) return;
      const Reading reading(signature_, batch, std::move(outcome.outputs));
      const bool gradient = signature_.has(kGradient) && reading.over_strict(kGradient) > reading.over_strict(kValue);
      probes.width_curve.push_back(reading.worst(gradient ? kGradient : kValue, static_cast<double>(classes)));
    }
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
      Outputs outputs = call(batch);
      const double got = outputs[kGradient][target];
      if (samples != nullptr) {
        const Reading reading(signature_, batch, std::move(outputs));
        Sample& sample = samples->emplace_back(reading.worst(kGradient, logit / temperature_ - others));
        sample.got = got / loss_scale();
        sample.exact = reading.exact(kGradient, target) / loss_scale();
        sample.error = std::abs(sample.got - sample.exact);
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
  steps.push_back(&Prober::measure_widths);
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
