// Faults in a small part of the inputs, which are the fuzzer's to find.
#include "tests/zoo/zoo.hpp"

namespace zoo {
namespace {

struct Term {
  double gap;
  std::size_t k;
  std::size_t classes;
  double max;
};

/// Gives each exponential the relative error `error(term)`.
template <class Error>
void spoil_terms(Stages& s, Error error) {
  s.term = [=](Numbers z, std::size_t k, float max) {
    const float gap = max - z[k];
    const double by = std::isfinite(gap) ? error(Term{gap, k, z.size(), max}) : 0;
    return static_cast<float>(std::exp(-gap) * (1 + by));
  };
}

/// An error that is plain inside and absent outside, as from a wrong table entry or branch.
template <class Inside>
void step(Stages& s, Inside inside) {
  spoil_terms(s, [=](const Term& t) { return inside(t) ? 0.01 : 0; });
}

/// An error that builds up toward one place, as an approximation's does toward a pole. `height(term)` is about the
/// error over the budget, whose main term is eight roundings for each unit of the gap.
template <class Height>
void peak(Stages& s, Height height) {
  spoil_terms(s, [=](const Term& t) { return t.gap > 0 ? height(t) * 0x1p-21 * (2 + t.gap) : 0; });
}

/// 1 at the centre, and falling with the fourth root of the distance.
double near(double x, double centre, double width) { return std::pow(1 + std::abs(x - centre) / width, -0.25); }

}  // namespace

Variants needles() {
  return {
      {"step-in-gap",
       [](Stages& s) { step(s, [](const Term& t) { return t.classes < 9 && std::abs(t.gap - 41.3) < 0x1p-11; }); }},
      {"step-in-width",
       [](Stages& s) { step(s, [](const Term& t) { return t.classes / 64 == 91 && t.k + 1 == t.classes; }); }},
      {"step-in-lane",
       [](Stages& s) {
         step(s, [](const Term& t) {
           return t.classes > 130 && t.classes % 16 == 11 && t.k % 32 == 21 && t.gap > 60 && t.gap < 61;
         });
       }},
      {"step-in-offset",
       [](Stages& s) { step(s, [](const Term& t) { return std::abs(t.max + 730) < 0.5 && t.gap > 5 && t.gap < 6; }); }},
      {"peak-in-gap", [](Stages& s) { peak(s, [](const Term& t) { return 2 * near(t.gap, 11.7, 1e-6); }); }},
      {"peak-in-lane",
       [](Stages& s) { peak(s, [](const Term& t) { return t.k % 16 == 13 ? 2 * near(t.gap, 23.4, 1e-5) : 0; }); }},
      {"peak-in-offset",
       [](Stages& s) { peak(s, [](const Term& t) { return 4 * near(t.gap, 6.1, 0.002) * near(t.max, 19, 0.05); }); }},
      {"peak-in-width",
       [](Stages& s) {
         peak(s, [](const Term& t) {
           return 3 * near(t.gap, 30.9, 2e-5) * near(static_cast<double>(t.classes), 45, 0.1);
         });
       }},
  };
}

}  // namespace zoo
