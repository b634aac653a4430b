// The formulas of "A Fix for Softmax and Cross-Entropy" (Barron, Gnanapragasam and Tschannen, 2026) as printed, with
// the gradients that autodiff derives from them. Their faults are kept: see docs/implementations.md.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ulpgate/fixed.hpp"
#include "ulpgate/plugin.hpp"

namespace {

using ulpgate::Row;
using ulpgate::fixed::Real;
using ulpgate::fixed::detail::sum;

/// Writes entry(k) to every class but `pivot`, which gets minus their sum.
template <class T, class Entry>
void write_zero_sum(std::span<T> gradient, std::size_t pivot, const Entry& entry) {
  gradient[pivot] = static_cast<T>(0 - sum(0, gradient.size(), [&](std::size_t k) {
                                     const Real<T> value = k == pivot ? 0 : entry(k);
                                     gradient[k] = static_cast<T>(value);
                                     return value;
                                   }));
}

template <class T>
Real<T> wide(T x) {
  return static_cast<Real<T>>(x);
}

/// A row seen from one class, the pivot: the margin m = -logsumexp(z - z[pivot]) over the other classes.
template <class T>
class Margin {
 public:
  Margin(std::span<const T> logits, std::size_t pivot_class) : pivot(pivot_class), logits_(logits) {
    for (std::size_t k = 0; k < logits.size(); ++k) shift_ = std::max(shift_, other(k));
    if (std::isinf(shift_)) shift_ = 0;
    total_ = sum(0, logits.size(), [&](std::size_t k) { return std::exp(other(k) - shift_); });
    const Real<T> minus_margin = shift_ + std::log(total_);
    softplus = std::max(minus_margin, Real<T>{0}) + std::log1p(std::exp(-std::abs(minus_margin)));
    sigmoid_ = std::exp(minus_margin - softplus);
  }
  explicit Margin(std::span<const T> logits)
      : Margin(logits, static_cast<std::size_t>(std::ranges::max_element(logits, {}, wide<T>) - logits.begin())) {}

  [[nodiscard]] Real<T> log_softmax(std::size_t k) const { return (k == pivot ? 0 : other(k)) - softplus; }
  /// The derivative of softplus(-m) by a logit that is not the pivot.
  [[nodiscard]] Real<T> slope(std::size_t k) const { return sigmoid_ * (std::exp(other(k) - shift_) / total_); }

  std::size_t pivot;
  Real<T> softplus = 0;

 private:
  [[nodiscard]] Real<T> other(std::size_t k) const {
    return k == pivot ? -std::numeric_limits<Real<T>>::infinity() : wide(logits_[k]) - wide(logits_[pivot]);
  }

  std::span<const T> logits_;
  Real<T> shift_ = -std::numeric_limits<Real<T>>::infinity();
  Real<T> total_ = 0;
  Real<T> sigmoid_ = 0;
};

template <class T>
void cross_entropy(const Row<T>& row) {
  const Margin m(row.logits, static_cast<std::size_t>(row.target));
  row.value[0] = static_cast<T>(m.softplus);
  write_zero_sum(row.gradient, m.pivot, [&](std::size_t k) { return wide(row.upstream[0]) * m.slope(k); });
}

/// softmax is exp(log_softmax), so its upstream gradient arrives times the probability.
template <class T, bool kLog>
void softmax(const Row<T>& row) {
  const Margin m(row.logits);
  const auto value = [&](std::size_t k) { return kLog ? m.log_softmax(k) : std::exp(m.log_softmax(k)); };
  const auto upstream = [&](std::size_t k) { return wide(row.upstream[k]) * (kLog ? 1 : value(k)); };
  for (std::size_t k = 0; k < row.value.size(); ++k) row.value[k] = static_cast<T>(value(k));
  const Real<T> total = sum(0, row.logits.size(), upstream);
  write_zero_sum(row.gradient, m.pivot, [&](std::size_t k) { return upstream(k) - total * m.slope(k); });
}

/// The usual forward value, with the gradient that is built from the gap between the logits.
template <class T>
void distillation(const Row<T>& row) {
  const std::size_t classes = row.logits.size();
  const Margin student(row.logits);
  const Margin teacher(row.second);
  std::vector<Real<T>> p(classes);
  std::vector<Real<T>> u(classes);
  for (std::size_t k = 0; k < classes; ++k) p[k] = std::exp(teacher.log_softmax(k));
  row.value[0] = static_cast<T>(-sum(0, classes, [&](std::size_t k) { return p[k] * student.log_softmax(k); }));

  const auto delta = [&](std::size_t k) { return wide(row.logits[k]) - wide(row.second[k]); };
  const Real<T> centre = sum(0, classes, [&](std::size_t k) { return p[k] * delta(k); });
  const Real<T> log_sum =
      std::log1p(sum(0, classes, [&](std::size_t k) { return p[k] * std::expm1(delta(k) - centre); }));
  const Real<T> drift =
      sum(0, classes, [&](std::size_t k) { return u[k] = p[k] * std::expm1(delta(k) - centre - log_sum); });
  for (std::size_t k = 0; k < classes; ++k) {
    row.gradient[k] = static_cast<T>(wide(row.upstream[0]) * (u[k] - std::exp(student.log_softmax(k)) * drift));
  }
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_format([&]<class T>() {
    plugin.add_rows<T>("softmax", softmax<T, false>);
    plugin.add_rows<T>("log_softmax", softmax<T, true>);
    plugin.add_rows<T>("cross_entropy", cross_entropy<T>);
    plugin.add_rows<T>("distillation", distillation<T>);
  });
}
