// Holds the fast tiers against MPFR, on every instruction set.
#pragma once

#include <map>
#include <sstream>

#include "oracles/arithmetic/tiers.hpp"
#include "oracles/judge.hpp"
#include "oracles/measure.hpp"
#include "oracles/rule/units.hpp"
#include "reports/text/wording.hpp"
#include "tests/support/hostile.hpp"

namespace ulpgate::testing {

using oracles::Recording;
using oracles::Reference;
using oracles::Tier;

inline Recording record(Tier tier, const oracles::JudgedCall& call) {
  std::vector<oracles::RowError> rows(call.batch.rows);
  Recording recording;
  // Asking for digits would make MPFR settle far below the finest bound, but slowly. Its own bound is added instead.
  oracles::measure(tier, call, {0, rows, nullptr, &recording});
  return recording;
}

/// The largest errors that `judge` finds in outputs of all zeros.
inline oracles::RunningMaxima maxima_of_zeros(const oracles::Judge& judge, const Signature& signature,
                                              const Batch& batch) {
  oracles::Judgement judgement;
  judge({signature, batch, zero_outputs(signature, batch)}, {}, judgement);
  return judgement.maxima;
}

/// Compares the fast tiers with MPFR, with their bounds multiplied by `tightening`.
class Audit {
 public:
  explicit Audit(double tightening) : tightening_(tightening) {}

  void add(const Signature& signature, const Batch& batch) {
    Outputs outputs = zero_outputs(signature, batch);
    outputs[kValue].resize(batch.upstream.size());  // the tiers measure each row of a total
    audit({signature, batch, outputs});
    oracles::use_instruction_set(oracles::instruction_sets().front());
  }

  std::uint64_t elements = 0;
  std::uint64_t outside = 0;
  std::uint64_t unknown = 0;                ///< the tier overflowed, and would hand the row on
  std::map<std::string, double> most_used;  ///< of the bound
  std::string first_failure;

 private:
  void audit(const oracles::JudgedCall& call) {
    const Recording truth = record(Tier::mpfr, call);
    for (const auto& references : truth.references) {
      elements += static_cast<std::uint64_t>(
          std::ranges::count_if(references, [](const Reference& r) { return !std::isnan(r.high); }));
    }
    for (const std::string& set : oracles::instruction_sets()) {
      oracles::use_instruction_set(set);
      for (const Tier tier : {Tier::plain, Tier::double_double}) {
        if (tier < oracles::first_tier(call.signature)) continue;
        const std::string name = set + (tier == Tier::plain ? " plain" : " double-double");
        const Recording fast = record(tier, call);
        for (const Output output : kOutputs)
          compare(name, call, output, fast.references[output], truth.references[output]);
      }
    }
  }

  void compare(const std::string& name, const oracles::JudgedCall& call, Output output,
               const std::vector<Reference>& fast, const std::vector<Reference>& truth) {
    double& used = most_used[name];
    const double spacing = 2 * call.signature.format->unit_roundoff();
    for (std::size_t k = 0; k < truth.size(); ++k) {
      const Reference& a = fast[k];
      const Reference& b = truth[k];
      if (std::isnan(b.high) || (std::isinf(b.high) && a.high == b.high)) continue;
      if (!std::isfinite(a.high + a.bound + a.textbook + a.strict)) {
        ++unknown;
        continue;
      }
      const double error = std::abs((a.high - b.high) + (a.low - b.low)) - b.bound;
      used = std::max(used, error / a.bound);
      // An allowance may differ by the spacing on the other side of a power of two, which the comparer brackets.
      // Each tier takes the spacing at the value rounded to a double, so the last double below a power is near it too.
      const double reach = 2 * a.bound + kFp64.ulp(a.high);
      const bool near_power =
          reach > std::abs(a.high) || binade(std::abs(a.high) - reach) != binade(std::abs(a.high) + reach);
      const double across = near_power ? 4 * spacing * (std::abs(a.high) + a.bound) : 0;
      const auto agrees = [&](double x, double y) { return std::abs(x - y) <= oracles::kAllowanceSlack * y + across; };
      if (error <= tightening_ * a.bound && agrees(a.textbook, b.textbook) && agrees(a.strict, b.strict)) continue;
      if (outside++ > 0) continue;
      const std::size_t width = truth.size() / call.batch.rows;
      first_failure = (std::ostringstream()
                       << name << ' ' << name_of(call.signature) << ' ' << kOutputNames[output] << '[' << k % width
                       << "] of " << reports::describe(call.batch.slice(k / width, 1)) << ": " << a.high << " against "
                       << b.high << ", error " << error << ", bound " << a.bound << ", allowances "
                       << a.textbook / b.textbook - 1 << ' ' << a.strict / b.strict - 1 << " off")
                          .str();
    }
  }

  double tightening_;
};

}  // namespace ulpgate::testing
