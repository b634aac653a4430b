// Ways in which real kernels differ and are all right. None may get a textbook finding.
#include <xmmintrin.h>

#include <numbers>

#include "tests/zoo/zoo.hpp"

namespace zoo {
namespace {

float pairwise(Numbers x) {
  return x.size() == 1 ? x[0] : pairwise(x.first(x.size() / 2)) + pairwise(x.subspan(x.size() / 2));
}

float by_lanes(Numbers x) {
  std::array<float, 16> lanes{};
  for (std::size_t k = 0; k < x.size(); ++k) lanes[k % lanes.size()] += x[k];
  return pairwise(lanes);
}

/// As vector libraries have it: 2^n times a polynomial, about 2 ULP, and 0 where the result would be subnormal.
float polynomial_exp(float x) {
  if (!(x > -87.3F)) return std::isnan(x) ? x : 0;
  const float n = std::nearbyint(x * std::numbers::log2e_v<float>);
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // NOLINT(modernize-use-std-numbers): log 2 in two parts
  float sum = 0;
  for (int degree = 7; degree > 0; --degree) sum = (1 + sum) * r / static_cast<float>(degree);
  return std::ldexp(1 + sum, static_cast<int>(std::min(n, 200.0F)));
}

/// The mode is left on, as libraries built with -ffast-math leave it.
void flush_subnormals(Stages& /*s*/) {
  constexpr unsigned kFlushToZero = 0x8000;
  constexpr unsigned kDenormalsAreZero = 0x0040;
  _mm_setcsr(_mm_getcsr() | kFlushToZero | kDenormalsAreZero);
}

void base_two(Stages& s) {
  s.exp = [](float x) { return std::exp2(x * std::numbers::log2e_v<float>); };
  s.log = [](float x) { return std::log2(x) * std::numbers::ln2_v<float>; };
}

void reciprocal(Stages& s) {
  s.divide = [](float a, float b) { return a * (1 / b); };
}

void blocked(Stages& s) {
  s.normalise = [&s](Numbers z) { return s.in_blocks(z, 64); };
}

}  // namespace

Variants sound_styles() {
  return {
      {"sequential", [](Stages&) {}},
      {"reversed", [](Stages& s) { s.total = [](Numbers x) { return std::accumulate(x.rbegin(), x.rend(), 0.0F); }; }},
      {"pairwise", [](Stages& s) { s.total = pairwise; }},
      {"vector-lanes", [](Stages& s) { s.total = by_lanes; }},
      {"online", [](Stages& s) { s.normalise = [&s](Numbers z) { return s.online(z); }; }},
      {"online-lanes", [](Stages& s) { s.normalise = [&s](Numbers z) { return s.in_lanes(z, 32); }; }},
      {"blocked", blocked},
      {"base-two", base_two},
      {"polynomial-exp", [](Stages& s) { s.exp = polynomial_exp; }},
      {"flush-to-zero", flush_subnormals},
      {"reciprocal", reciprocal},
      {"exp-of-log",
       [](Stages& s) {
         s.probability = [&s](Numbers z, std::size_t k, Normaliser n) { return s.exp(s.log_probability(z[k], n)); };
       }},
      {"like-a-gpu",
       [](Stages& s) {
         for (const auto style : {base_two, reciprocal, blocked, flush_subnormals}) style(s);
       }},
  };
}

}  // namespace zoo
