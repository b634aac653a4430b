// A zoo of fp32 kernels. Each is one sound base, with one of its stages replaced by another style or by a fault.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <ulpgate/plugin.hpp>
#include <vector>

namespace zoo {

using Numbers = std::span<const float>;
using Row = ulpgate::Row<float>;
using Call = ulpgate::Call<float>;

struct Normaliser {
  float max = -INFINITY;
  float sum = 0;
};

/// The defaults are textbook max-subtraction.
struct Stages {
  std::function<float(float)> exp = [](float x) { return std::exp(x); };
  std::function<float(float)> log = [](float x) { return std::log(x); };
  std::function<float(float, float)> divide = std::divides<>();
  std::function<float(Numbers)> maximum = [](Numbers z) { return std::ranges::max(z); };
  std::function<float(Numbers)> total = [](Numbers x) { return std::accumulate(x.begin(), x.end(), 0.0F); };
  std::function<float(Numbers, std::size_t, float)> term = [this](Numbers z, std::size_t k, float max) {
    return exp(z[k] - max);
  };
  std::function<Normaliser(Numbers)> normalise = [this](Numbers z) { return two_passes(z); };
  std::function<float(Numbers, std::size_t, Normaliser)> probability = [this](Numbers z, std::size_t k, Normaliser n) {
    return divide(term(z, k, n.max), n.sum);
  };
  std::function<float(float, Normaliser)> log_probability = [this](float z, Normaliser n) {
    return (z - n.max) - log(n.sum);
  };
  /// A label's or a teacher's weight times a logarithm.
  std::function<float(float, float)> weigh = [](float p, float x) { return p == 0 ? 0 : p * x; };
  /// Around the work on each row, and on each call.
  std::function<void(const Row&, const std::function<void(const Row&)>&)> row = [](const Row& r, const auto& work) {
    work(r);
  };
  std::function<void(const Call&, const std::function<void(const Row&)>&)> call = [](const Call& c, const auto& work) {
    for (std::int64_t r = 0; r < c.rows; ++r) work(c.row(r));
  };

  Stages() = default;
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;

  [[nodiscard]] Normaliser two_passes(Numbers z) const;
  /// Joins the normalisers of two parts of a row. Unguarded, two that are all masked give NaN.
  [[nodiscard]] Normaliser merge(Normaliser a, Normaliser b, bool guarded = true) const;
  /// An online pass over every `step`-th logit.
  [[nodiscard]] Normaliser online(Numbers z, std::size_t step = 1, bool guarded = true) const;
  [[nodiscard]] Normaliser in_blocks(Numbers z, std::size_t block, bool guarded = true) const;
  [[nodiscard]] Normaliser in_lanes(Numbers z, std::size_t lanes, bool guarded = true) const;
};

/// Offers every op on these stages, which must outlive the plugin.
void add_ops(ulpgate::Plugin& plugin, const Stages& stages);

using Variants = std::map<std::string, void (*)(Stages&)>;
Variants sound_styles();
Variants faults();
Variants needles();

}  // namespace zoo
