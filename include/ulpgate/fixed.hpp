// Softmax and its losses without collapse or cancellation. This header stands alone: copy it.
//
// Each function takes one row. T is double, float, or a 16-bit type that converts to and from float with
// static_cast. The arithmetic is in float for all but double, with one rounding to T at the end. A gradient is the
// product with `upstream`, and is left out if its span is empty. No output may overlap an input.
// Do not compile it with -ffast-math, which assumes that there is no -inf.
//
// Three things set it apart from plain max-subtraction:
//   1. The top class's exp(0) = 1 stays out of the sum, so log1p sees the other classes' small total.
//   2. The top class's gradient is minus the sum of the others', never a probability less 1.
//   3. Near a teacher, q - p comes from the gap between the logits, not from two rounded probabilities.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <type_traits>

namespace ulpgate::fixed {

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

namespace detail {

/// The sum of term(k) from `first` to before `end`. Pairwise, so that its error grows with log n.
template <class Term>
auto sum(std::size_t first, std::size_t end, const Term& term) -> decltype(term(first)) {
  if (end - first > 32) {
    const std::size_t middle = first + (end - first) / 2;
    return sum(first, middle, term) + sum(middle, end, term);
  }
  decltype(term(first)) total = 0;
  for (std::size_t k = first; k < end; ++k) total += term(k);
  return total;
}

template <class T>
class Distribution {
 public:
  using R = Real<T>;

  explicit Distribution(std::span<const T> logits) : logits_(logits), max(logit(0)) {
    for (std::size_t k = 1; k < size() && !std::isnan(max); ++k) {
      if (logit(k) <= max) continue;
      top = k;
      max = logit(k);
    }
    // A logit of +inf makes the whole row NaN, so that a loss scaler sees the overflow.
    const R at_top = std::isinf(max) ? std::numeric_limits<R>::quiet_NaN() : 0;
    const R rest = sum(0, size(), [&](std::size_t k) { return k == top ? at_top : std::exp(logit(k) - max); });
    inverse_ = 1 / (1 + rest);
    log_sum = std::log1p(rest);
  }

  [[nodiscard]] std::size_t size() const { return logits_.size(); }
  [[nodiscard]] R logit(std::size_t k) const { return static_cast<R>(logits_[k]); }
  [[nodiscard]] R probability(std::size_t k) const { return std::exp(logit(k) - max) * inverse_; }
  [[nodiscard]] R minus_log(std::size_t k) const { return log_sum - (logit(k) - max); }

 private:
  std::span<const T> logits_;
  R inverse_ = 0;

 public:
  std::size_t top = 0;
  R max;
  R log_sum = 0;
};

/// Writes entry(k) to every class but `spared`, which gets minus their sum.
template <class T, class Entry>
void write_zero_sum(std::span<T> gradient, std::size_t spared, const Entry& entry) {
  if (gradient.empty()) return;
  const Real<T> others = sum(0, gradient.size(), [&](std::size_t k) {
    if (k == spared) return Real<T>{0};
    const Real<T> value = entry(k);
    gradient[k] = static_cast<T>(value);
    return value;
  });
  gradient[spared] = static_cast<T>(0 - others);
}

/// A class of weight 0 adds nothing, even if it is masked.
template <class R>
R weighted(R weight, R term) {
  return weight == 0 ? R{0} : weight * term;
}

/// A student's distribution q beside a teacher's p.
template <class T>
class Pair {
 public:
  using R = Real<T>;

  Pair(std::span<const T> student, std::span<const T> teacher) : q(student), p(teacher) {
    for (std::size_t k = 0; k < q.size() && near; ++k) near = std::abs(raw_gap(k)) < R{0.25};
    if (near) moved = sum(0, q.size(), [&](std::size_t k) { return p.probability(k) * std::expm1(gap(k)); });
  }

  /// Student minus teacher, made 0 at the student's top class.
  [[nodiscard]] R gap(std::size_t k) const { return raw_gap(k) - raw_gap(q.top); }

  /// q = p exp(gap) / (1 + moved), so q - p = p (expm1(gap) - moved) / (1 + moved), where every term is 0 at gap 0.
  void write_gradient(R upstream, std::span<T> gradient) const {
    write_zero_sum(gradient, q.top, [&](std::size_t k) {
      return upstream * (near ? p.probability(k) * (std::expm1(gap(k)) - moved) / (1 + moved)
                              : q.probability(k) - p.probability(k));
    });
  }

  Distribution<T> q;
  Distribution<T> p;
  bool near = true;
  R moved = 0;  ///< sum(p expm1(gap)), if near

 private:
  [[nodiscard]] R raw_gap(std::size_t k) const { return q.logit(k) == p.logit(k) ? R{0} : q.logit(k) - p.logit(k); }
};

}  // namespace detail

template <class T>
void softmax(std::span<const T> logits, std::span<T> value, std::span<const T> upstream = {},
             std::span<T> gradient = {}) {
  const detail::Distribution q(logits);
  const auto v = [&](std::size_t k) { return gradient.empty() ? Real<T>{0} : static_cast<Real<T>>(upstream[k]); };
  const Real<T> mean = detail::sum(0, q.size(), [&](std::size_t k) {
    const Real<T> probability = q.probability(k);
    value[k] = static_cast<T>(probability);
    return probability * v(k);
  });
  detail::write_zero_sum(gradient, q.top, [&](std::size_t k) { return q.probability(k) * (v(k) - mean); });
}

template <class T>
void log_softmax(std::span<const T> logits, std::span<T> value, std::span<const T> upstream = {},
                 std::span<T> gradient = {}) {
  const detail::Distribution q(logits);
  for (std::size_t k = 0; k < q.size(); ++k) value[k] = static_cast<T>(0 - q.minus_log(k));
  const auto v = [&](std::size_t k) { return static_cast<Real<T>>(upstream[k]); };
  const Real<T> total = detail::sum(0, gradient.size(), v);
  detail::write_zero_sum(gradient, q.top, [&](std::size_t k) { return v(k) - q.probability(k) * total; });
}

template <class T>
T logsumexp(std::span<const T> logits, Real<T> upstream = 1, std::span<T> gradient = {}) {
  const detail::Distribution q(logits);
  for (std::size_t k = 0; k < gradient.size(); ++k) gradient[k] = static_cast<T>(upstream * q.probability(k));
  return static_cast<T>(std::isinf(q.max) ? q.max : q.max + q.log_sum);
}

template <class T>
T cross_entropy(std::span<const T> logits, std::size_t target, Real<T> upstream = 1, std::span<T> gradient = {}) {
  const detail::Distribution q(logits);
  detail::write_zero_sum(gradient, target, [&](std::size_t k) { return upstream * q.probability(k); });
  return static_cast<T>(q.minus_log(target));
}

template <class T>
T soft_cross_entropy(std::span<const T> logits, std::span<const T> labels, Real<T> upstream = 1,
                     std::span<T> gradient = {}) {
  const detail::Distribution q(logits);
  const auto p = [&](std::size_t k) { return static_cast<Real<T>>(labels[k]); };
  const Real<T> mass = detail::sum(0, gradient.size(), p);
  detail::write_zero_sum(gradient, q.top, [&](std::size_t k) { return upstream * (q.probability(k) * mass - p(k)); });
  return static_cast<T>(
      detail::sum(0, q.size(), [&](std::size_t k) { return detail::weighted(p(k), q.minus_log(k)); }));
}

/// -sum(p log q), for p = softmax(teacher). The gradient is for the student's logits.
template <class T>
T distillation(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1,
               std::span<T> gradient = {}) {
  const detail::Pair pair(student, teacher);
  pair.write_gradient(upstream, gradient);
  return static_cast<T>(detail::sum(
      0, student.size(), [&](std::size_t k) { return detail::weighted(pair.p.probability(k), pair.q.minus_log(k)); }));
}

/// sum(p log(p / q)), for p = softmax(teacher). The gradient is for the student's logits.
template <class T>
T kl_divergence(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1,
                std::span<T> gradient = {}) {
  const detail::Pair pair(student, teacher);
  pair.write_gradient(upstream, gradient);
  // Near the teacher, log(p / q) = log1p(moved) - gap.
  const Real<T> total = detail::sum(0, student.size(), [&](std::size_t k) {
    return detail::weighted(pair.p.probability(k),
                            pair.near ? -pair.gap(k) : pair.q.minus_log(k) - pair.p.minus_log(k));
  });
  const Real<T> divergence = std::log1p(pair.moved) + total;
  return static_cast<T>(divergence < 0 ? Real<T>{0} : divergence);
}

}  // namespace ulpgate::fixed
