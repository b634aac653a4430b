#include "properties/probe/impact.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

#include "oracles/rule/resolved_options.hpp"
#include "oracles/rule/units.hpp"
#include "properties/probe/cliff.hpp"
#include "src/support/cloned.hpp"

namespace ulpgate::properties {
namespace {

/// The class that a row's index, one-hot label or one-hot upstream gradient picks, if there is one.
std::optional<std::size_t> target_of(const Batch& batch, std::size_t row) {
  if (batch.is_ignored(row)) return std::nullopt;
  if (!batch.targets.empty()) return static_cast<std::size_t>(batch.targets[row]);
  const auto weights = row_of(batch.op->takes(Role::labels) ? batch.second : batch.upstream, batch.rows, row);
  const auto one = std::ranges::find(weights, 1.0);
  if (one == weights.end() || std::ranges::count(weights, 0.0) + 1 != std::ssize(weights)) return std::nullopt;
  return static_cast<std::size_t>(one - weights.begin());
}

struct Lead {
  double margin;
  double over_runner_up;
};

constexpr std::size_t kLanes = 16;

/// Keeps kLanes results of `fold(result, logit)` side by side, so that the loop is vectorised.
template <class Fold>
std::array<double, kLanes> folded(std::span<const double> logits, double start, Fold fold) {
  std::array<double, kLanes> results{};
  results.fill(start);
  for (; logits.size() >= kLanes; logits = logits.subspan(kLanes)) {
#pragma GCC unroll 1
    for (std::size_t k = 0; k < kLanes; ++k) results[k] = fold(results[k], logits[k]);
  }
  for (const double logit : logits) results[0] = fold(results[0], logit);
  return results;
}

ULPGATE_CLONED double largest_of(std::span<const double> logits, double least) {
  return std::ranges::max(folded(logits, least, [](double a, double b) { return a < b ? b : a; }));
}

/// Of 2^((logit - shift) rate) for logits up to `shift`, within 4e-6. That is ample for a share of rows.
ULPGATE_CLONED double sum_of_powers(std::span<const double> logits, double shift, double rate) {
  constexpr double kRounder = 0x1.8p52 + 1023;  // leaves a biased exponent in the last bits of a sum
  const auto sums = folded(logits, 0, [=](double sum, double logit) {
    const double x = (logit - shift) * rate;
    const double y = (x - ((x + kRounder) - kRounder)) * std::numbers::ln2;
    const double rest = 1 + y * (1 + y * (1. / 2 + y * (1. / 6 + y * (1. / 24 + y * (1. / 120)))));
    return sum + (x < -200 ? 0 : rest * std::bit_cast<double>(std::bit_cast<std::uint64_t>(x + kRounder) << 52U));
  });
  return std::reduce(sums.begin(), sums.end());
}

/// Empty for a row that has no agreed answer.
std::optional<Lead> lead_of(std::span<const double> logits, std::size_t target, double temperature) {
  const std::array others{logits.first(target), logits.subspan(target + 1)};
  double runner_up = std::numeric_limits<double>::lowest();
  for (const auto part : others) runner_up = largest_of(part, runner_up);
  double sum = 0;
  for (const auto part : others) sum += sum_of_powers(part, runner_up, std::numbers::log2e / temperature);
  if (std::isnan(sum) || !std::isfinite(logits[target])) return std::nullopt;
  if (sum == 0) return Lead{kInfinity, kInfinity};
  const double lead = (logits[target] - runner_up) / temperature;
  return Lead{lead - std::log(sum), lead};
}

}  // namespace

std::optional<Impact> impact_of(const Signature& signature, const Batch& batch, const Outputs& outputs) {
  const Op& op = *batch.op;
  const bool has_target = op.takes(Role::target) || op.takes(Role::labels) || op.gives_distribution();
  if (!has_cliff(signature) || !has_target || op.is_elementwise()) return std::nullopt;
  const double temperature = batch.options[Option::temperature];
  const double scale = std::min(temperature, 1 / temperature) / oracles::Divisor(batch).parts[0];
  const double underflow =
      std::max(oracles::Units(*signature.format).tiny_strict, 2 * signature.output_format[kGradient]->ulp(0));
  Impact impact;
  for (std::size_t r = 0; r < batch.rows; ++r) {
    const auto target = target_of(batch, r);
    const auto lead = target ? lead_of(row_of(batch.logits, batch.rows, r), *target, temperature) : std::nullopt;
    if (!lead) continue;
    // The target's gradient is 1 - q where the value is its log-probability, and q (1 - q) where that is q.
    const double weight = batch.options.weight.empty() ? 1 : batch.options.weight[*target];
    const double q = 1 / (1 + std::exp(-lead->margin));
    const double size = weight * (op.top_value_vanishes ? 1 : q) / (1 + std::exp(lead->margin));
    ++impact.rows;
    impact.gradient += size;
    const auto last = static_cast<double>(impact.margins.size() - 1);
    ++impact.margins[static_cast<std::size_t>(std::clamp(std::floor(lead->margin) - Impact::kLeastMargin, 0.0, last))];

    // Once every other class's share may underflow, a zero is right.
    const bool representable = std::min(1.0, weight * scale) * std::exp(-lead->over_runner_up) > underflow;
    const double got = outputs[kGradient][r * batch.classes + *target];
    if (lead->margin > 0 && representable && is_lost(op, got)) {
      ++impact.rows_past_cliff;
      impact.gradient_lost += size;
    }
  }
  return impact.rows > 0 ? std::optional(impact) : std::nullopt;
}

}  // namespace ulpgate::properties
