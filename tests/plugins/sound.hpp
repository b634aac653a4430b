// What the test plugins share: the choice of a variant, and a cross-entropy that passes strict for them to spoil.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <ulpgate/plugin.hpp>
#include <vector>

namespace test_plugins {

/// The variant that the test has asked for.
inline std::string variant() {
  const char* name = std::getenv("ULPGATE_TEST_VARIANT");  // NOLINT(concurrency-mt-unsafe): there is one thread
  return name != nullptr ? name : "sound";
}

/// Works in fp64, and never adds the small classes to the top one. `gap` spoils each logit's distance to the top.
template <class In, class Out, class Gap>
void cross_entropy_with(const ulpgate::Row<In, Out, Out>& row, Gap gap) {
  const auto logit = [&](std::size_t k) { return static_cast<double>(static_cast<float>(row.logits[k])); };
  const auto out = [](double x) { return static_cast<Out>(static_cast<float>(x)); };
  const auto target = static_cast<std::size_t>(row.target);
  std::size_t top = 0;
  for (std::size_t k = 1; k < row.logits.size(); ++k) top = logit(k) > logit(top) ? k : top;

  static std::vector<double> weights;
  weights.resize(row.logits.size());
  double below_top = 0;
  double besides_target = 0;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    weights[k] = std::exp(gap(logit(k) - logit(top)));
    below_top += k != top ? weights[k] : 0;
    besides_target += k != target ? weights[k] : 0;
  }
  row.value[0] = out(std::log1p(below_top) - (logit(target) - logit(top)));
  if (row.gradient.empty()) return;
  const double scale = static_cast<float>(row.upstream[0]) / (weights[top] + below_top);
  weights[target] = -besides_target;
  std::ranges::transform(weights, row.gradient.begin(), [&](double weight) { return out(scale * weight); });
}

template <class In = float, class Out = In>
void cross_entropy(const ulpgate::Row<In, Out, Out>& row) {
  cross_entropy_with(row, [](double gap) { return gap; });
}

}  // namespace test_plugins
