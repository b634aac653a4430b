// Softmax and its losses without collapse or cancellation. This header stands alone: copy it.
//
// Each function takes one row, or one element. T is double, float, or a 16-bit type that converts to and from float
// with static_cast. The arithmetic is in float for all but double, and a loss is returned unrounded. A gradient is the
// product with `upstream`, and is left out if its span is empty. No output may overlap an input.
// Do not compile it with -ffast-math, which assumes that there is no -inf.
//
// Three things set it apart from plain max-subtraction:
//   1. The top class's exp(0) = 1 stays out of the sum, so log1p sees the other classes' small total.
//   2. The top class's gradient is minus the sum of the others', never a probability less 1.
//   3. Near a teacher, q - p comes from the gap between the logits, not from two rounded probabilities.
//
// The formulas serve cuda/formulas.cuh too, so they are in C++17. The functions at the end need C++20.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#if __cplusplus >= 202002L
#include <span>
#endif

#ifdef __CUDACC__
#define ULPGATE_ANYWHERE __host__ __device__
#else
#define ULPGATE_ANYWHERE
#endif

namespace ulpgate::fixed {

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// docs/options.md has the formulas. A function passes over those that its op does not have.
template <class T>
struct Options {
  std::int64_t ignore_index = -100;
  double label_smoothing = 0;
  const T* weight = nullptr;  ///< one for each class
  double temperature = 1;
  bool temperature_squared = false;
  double softcap = 0;  ///< 0 for none
  double z_loss = 0;
  double beta = 0.5;
};

namespace detail {

/// The sum of term(k) from `first` to before `end`. Pairwise, so that its error grows with log n.
template <class Term>
ULPGATE_ANYWHERE auto sum(std::size_t first, std::size_t end, const Term& term) -> decltype(term(first)) {
  if (end - first > 32) {
    const std::size_t middle = first + (end - first) / 2;
    return sum(first, middle, term) + sum(middle, end, term);
  }
  decltype(term(first)) total = 0;
  for (std::size_t k = first; k < end; ++k) total += term(k);
  return total;
}

/// Who works on a row: here one thread.
template <class T>
struct OneThread {
  ULPGATE_ANYWHERE static Real<T> widen(T x) { return static_cast<Real<T>>(x); }
  ULPGATE_ANYWHERE static T narrow(Real<T> x) { return static_cast<T>(x); }
  ULPGATE_ANYWHERE static bool leads() { return true; }

  /// Calls `term` once for each k.
  template <class Term>
  ULPGATE_ANYWHERE static Real<T> sum(std::size_t size, const Term& term) {
    return detail::sum(0, size, term);
  }
  template <class Key>
  ULPGATE_ANYWHERE static std::size_t first_largest(std::size_t size, const Key& key) {
    std::size_t first = 0;
    Real<T> largest = key(0);
    for (std::size_t k = 1; k < size; ++k) {
      if (key(k) > largest) largest = key(first = k);
    }
    return first;
  }
};

/// A class of weight 0 adds nothing, even if it is masked.
template <class R>
ULPGATE_ANYWHERE R weighted(R weight, R term) {
  return weight == 0 ? R{0} : weight * term;
}

/// The ops on one row. Their formulas are for x = stretch * squashed(z), the logits after cap and temperature.
template <class T, class Crew = OneThread<T>>
class Row {
 public:
  using R = Real<T>;

  /// `gradient` may be null.
  ULPGATE_ANYWHERE Row(Crew crew, std::size_t size, const T* logits, T* gradient, const Options<T>& options)
      : crew_(crew),
        size_(size),
        gradient_(gradient),
        options_(options),
        cap_(static_cast<R>(options.softcap)),
        cooling_(static_cast<R>(1 / options.temperature)),
        stretch_(static_cast<R>((cap_ > 0 ? options.softcap : 1) / options.temperature)),
        q_(distribution(logits)) {}

  /// With `log`, log_softmax. `value` may be null.
  ULPGATE_ANYWHERE void softmax(bool log, T* value, const T* upstream) {
    const auto v = [&](std::size_t k) { return gradient_ != nullptr ? crew_.widen(upstream[k]) : R{0}; };
    const R total = sum([&](std::size_t k) {
      const R result = log ? 0 - minus_log(q_, k) : probability(q_, k);
      if (value != nullptr) value[k] = crew_.narrow(result);
      return log ? v(k) : result * v(k);
    });
    write_zero_sum(1, q_.top, [&](std::size_t k) {
      return log ? v(k) - probability(q_, k) * total : probability(q_, k) * (v(k) - total);
    });
  }

  ULPGATE_ANYWHERE R logsumexp(R upstream) {
    if (gradient_ != nullptr) sum([&](std::size_t k) { return write(k, upstream * probability(q_, k)), R{0}; });
    return log_sum();
  }

  ULPGATE_ANYWHERE R cross_entropy(std::int64_t target, R upstream) {
    if (target == options_.ignore_index) {
      if (gradient_ != nullptr) sum([&](std::size_t k) { return gradient_[k] = crew_.narrow(0), R{0}; });
      return 0;
    }
    const auto hot = static_cast<std::size_t>(target);
    if (hot >= size_) return with_labels([](std::size_t) { return R{NAN}; }, upstream);
    if (options_.label_smoothing > 0)
      return with_labels([&](std::size_t k) { return k == hot ? R{1} : R{0}; }, upstream);
    const R z_loss = take_z_loss(upstream);
    write_zero_sum(upstream * weight(hot), hot, [&](std::size_t k) { return probability(q_, k); });
    return weight(hot) * minus_log(q_, hot) + z_loss;
  }

  ULPGATE_ANYWHERE R entropy(R upstream) {
    return write_centred(upstream, [&](std::size_t k) { return minus_log(q_, k); });
  }

  ULPGATE_ANYWHERE R soft_cross_entropy(const T* labels, R upstream) {
    return with_labels([&](std::size_t k) { return crew_.widen(labels[k]); }, upstream, factor());
  }

  ULPGATE_ANYWHERE R distillation(const T* teacher, R upstream) {
    meet(teacher);
    write_difference(upstream);
    return factor() *
           sum([&](std::size_t k) { return weighted(probability(p_, k), minus_log(q_, k)) + missed(k, q_, p_); });
  }

  ULPGATE_ANYWHERE R kl_divergence(const T* teacher, R upstream) {
    meet(teacher);
    write_difference(upstream);
    return divergence(
        sum([&](std::size_t k) { return weighted(probability(p_, k), -log_ratio(k)) + missed(k, q_, p_); }));
  }

  ULPGATE_ANYWHERE R reverse_kl(const T* teacher, R upstream) {
    meet(teacher);
    const R mean = write_centred(upstream, [&](std::size_t k) { return log_ratio(k); });
    return divergence(near_ ? mean : mean + sum([&](std::size_t k) { return missed(k, p_, q_); }));
  }

  ULPGATE_ANYWHERE R jsd(const T* teacher, R upstream) {
    if (options_.beta == 0) return kl_divergence(teacher, upstream);
    if (options_.beta == 1) return reverse_kl(teacher, upstream);
    meet(teacher);
    const auto beta = static_cast<R>(options_.beta);
    const auto rest = static_cast<R>(1 - options_.beta);
    // log(a / m) for m = own a + other b, given r = log(a / b).
    const auto over_mixture = [](R r, R own, R other) {
      return r >= 0 ? -std::log1p(other * std::expm1(-r)) : r - std::log1p(own * std::expm1(r));
    };
    const R of_student =
        write_centred(upstream * rest, [&](std::size_t k) { return over_mixture(log_ratio(k), rest, beta); });
    const R of_teacher =
        sum([&](std::size_t k) { return weighted(probability(p_, k), over_mixture(-log_ratio(k), beta, rest)); });
    return divergence(rest * of_student + beta * of_teacher);
  }

 private:
  struct Distribution {
    const T* logits = nullptr;
    std::size_t top = 0;
    R peak = 0;     ///< the top class's squashed logit
    R inverse = 0;  ///< of the sum of exp(x - max)
    R log_sum = 0;
  };

  template <class Term>
  ULPGATE_ANYWHERE R sum(const Term& term) {
    return crew_.sum(size_, term);
  }

  [[nodiscard]] ULPGATE_ANYWHERE R squashed(R z) const { return cap_ > 0 ? std::tanh(z / cap_) : z; }
  [[nodiscard]] ULPGATE_ANYWHERE R shifted(const Distribution& d, std::size_t k) const {
    return (squashed(crew_.widen(d.logits[k])) - d.peak) * stretch_;
  }
  [[nodiscard]] ULPGATE_ANYWHERE R probability(const Distribution& d, std::size_t k) const {
    return std::exp(shifted(d, k)) * d.inverse;
  }
  [[nodiscard]] ULPGATE_ANYWHERE R minus_log(const Distribution& d, std::size_t k) const {
    return d.log_sum - shifted(d, k);
  }
  [[nodiscard]] ULPGATE_ANYWHERE R log_sum() const {
    return std::isinf(q_.peak) ? q_.peak : q_.peak * stretch_ + q_.log_sum;
  }

  ULPGATE_ANYWHERE Distribution distribution(const T* logits) {
    Distribution d{logits};
    d.top = crew_.first_largest(size_, [&](std::size_t k) {
      const R z = crew_.widen(logits[k]);
      return std::isnan(z) ? R{INFINITY} : z;
    });
    d.peak = squashed(crew_.widen(logits[d.top]));
    // The top's term is NaN for a logit of +inf, so that a loss scaler sees the overflow.
    const R rest = sum([&](std::size_t k) { return k == d.top ? shifted(d, k) : std::exp(shifted(d, k)); });
    d.inverse = 1 / (1 + rest);
    d.log_sum = std::log1p(rest);
    return d;
  }

  [[nodiscard]] ULPGATE_ANYWHERE R weight(std::size_t k) const {
    return options_.weight != nullptr ? crew_.widen(options_.weight[k]) : R{1};
  }
  [[nodiscard]] ULPGATE_ANYWHERE R factor() const {
    return options_.temperature_squared ? static_cast<R>(options_.temperature * options_.temperature) : R{1};
  }
  [[nodiscard]] ULPGATE_ANYWHERE R divergence(R total) const { return total < 0 ? R{0} : factor() * total; }

  /// Returns the z-loss, and adds its gradient to all that is written from now on.
  ULPGATE_ANYWHERE R take_z_loss(R upstream) {
    if (options_.z_loss == 0) return 0;
    const R scaled = static_cast<R>(options_.z_loss) * log_sum();
    pull_ = 2 * scaled * upstream;
    return scaled * log_sum();
  }

  /// From an entry of the gradient for x.
  ULPGATE_ANYWHERE void write(std::size_t k, R entry) const {
    if (pull_ != 0) entry += pull_ * probability(q_, k);
    if (cap_ > 0) {
      const R decay = std::exp(-2 * std::fabs(crew_.widen(q_.logits[k]) / cap_));
      entry *= 4 * decay / ((1 + decay) * (1 + decay));  // 1 - tanh^2 would cancel
    }
    gradient_[k] = crew_.narrow(entry * cooling_);
  }

  /// Writes entry(k) to every class but `spared`, which gets minus their sum.
  template <class Entry>
  ULPGATE_ANYWHERE void write_zero_sum(R upstream, std::size_t spared, const Entry& entry) {
    if (gradient_ == nullptr) return;
    const R others = sum([&](std::size_t k) {
      if (k == spared) return R{0};
      const R value = entry(k);
      write(k, upstream * value);
      return value;
    });
    if (crew_.leads()) write(spared, 0 - upstream * others);
  }

  template <class Label>
  ULPGATE_ANYWHERE R with_labels(const Label& label, R upstream, R scale = 1) {
    const auto kept = static_cast<R>(1 - options_.label_smoothing);
    const auto share = static_cast<R>(options_.label_smoothing / static_cast<double>(size_));
    const auto x = [&](std::size_t k) { return weight(k) * (kept * label(k) + share); };
    const R z_loss = take_z_loss(upstream);
    const R mass = sum(x);
    write_zero_sum(upstream * scale, q_.top, [&](std::size_t k) { return probability(q_, k) * mass - x(k); });
    return scale * (mass * q_.log_sum + sum([&](std::size_t k) { return weighted(x(k), 0 - shifted(q_, k)); })) +
           z_loss;
  }

  /// The student's x less the teacher's. tanh a - tanh b = tanh(a - b) (1 - tanh a tanh b) is 0 where a = b.
  [[nodiscard]] ULPGATE_ANYWHERE R raw_gap(std::size_t k) const {
    const R z = crew_.widen(q_.logits[k]);
    const R y = crew_.widen(p_.logits[k]);
    if (z == y) return 0;
    return (cap_ > 0 ? squashed(z - y) * (1 - squashed(z) * squashed(y)) : z - y) * stretch_;
  }
  [[nodiscard]] ULPGATE_ANYWHERE R gap(std::size_t k) const { return k == q_.top ? R{0} : raw_gap(k) - top_gap_; }

  /// Near the teacher, q = p exp(gap) / (1 + moved) for moved = sum(p expm1(gap)), and every term is 0 at gap 0.
  ULPGATE_ANYWHERE void meet(const T* teacher) {
    p_ = distribution(teacher);
    near_ = sum([&](std::size_t k) { return std::fabs(raw_gap(k)) < R{0.25} ? R{0} : R{1}; }) == 0;
    if (!near_) return;
    top_gap_ = raw_gap(q_.top);
    moved_ = sum([&](std::size_t k) { return probability(p_, k) * std::expm1(gap(k)); });
    log_moved_ = std::log1p(moved_);
  }

  /// Infinity at a class that only `model` masks, even if its weight under `truth` has underflowed. A cap lifts a mask.
  [[nodiscard]] ULPGATE_ANYWHERE R missed(std::size_t k, const Distribution& model, const Distribution& truth) const {
    const bool is_missed = crew_.widen(model.logits[k]) == -INFINITY && crew_.widen(truth.logits[k]) > -INFINITY;
    return is_missed && cap_ == 0 ? R{INFINITY} : R{0};
  }

  /// log(q / p)
  [[nodiscard]] ULPGATE_ANYWHERE R log_ratio(std::size_t k) const {
    return near_ ? gap(k) - log_moved_ : minus_log(p_, k) - minus_log(q_, k);
  }

  /// q - p
  ULPGATE_ANYWHERE void write_difference(R upstream) {
    write_zero_sum(upstream * factor(), q_.top, [&](std::size_t k) {
      return near_ ? probability(p_, k) * (std::expm1(gap(k)) - moved_) / (1 + moved_)
                   : probability(q_, k) - probability(p_, k);
    });
  }

  /// Writes q (cost - mean), and returns that mean of the cost under q.
  template <class Cost>
  ULPGATE_ANYWHERE R write_centred(R upstream, const Cost& cost) {
    const R mean = sum([&](std::size_t k) { return weighted(probability(q_, k), cost(k)); });
    // A teacher's NaN must show even if every class but the top one has underflowed.
    write_zero_sum(upstream * factor(), q_.top, [&](std::size_t k) {
      return std::isnan(mean) ? mean : weighted(probability(q_, k), cost(k) - mean);
    });
    return mean;
  }

  Crew crew_;
  std::size_t size_;
  T* gradient_;
  Options<T> options_;
  R cap_;
  R cooling_;
  R stretch_;
  Distribution q_;
  Distribution p_;
  R pull_ = 0;  ///< the z-loss adds this times q to the gradient
  bool near_ = false;
  R top_gap_ = 0;
  R moved_ = 0;
  R log_moved_ = 0;
};

}  // namespace detail

/// One element of an op whose elements stand alone. Its gradient is the slope times the upstream gradient.
template <class R>
struct Element {
  R value;
  R slope;
};

/// -label log sigmoid(logit) - (1 - label) log sigmoid(-logit), in float or double.
template <class R>
ULPGATE_ANYWHERE Element<R> binary_cross_entropy(R logit, R label) {
  // The label's weight on the side that the logit is against, and that side's probability: neither is 1 less a result.
  const R against = logit > 0 ? 1 - label : label;
  const R e = std::exp(-std::fabs(logit));
  const R excess = against - e / (1 + e);
  return {std::log1p(e) + detail::weighted(against, std::fabs(logit)), logit > 0 ? excess : 0 - excess};
}

/// exp(d) - d - 1 for d = reference - own, in float or double. The slope is by `own`.
template <class R>
ULPGATE_ANYWHERE Element<R> kl_estimator(R own, R reference) {
  const R d = reference - own;
  const R grown = std::expm1(d);
  if (!(std::fabs(d) < R{0.5})) return {std::isinf(grown) ? grown : grown - d, 0 - grown};
  // Here even expm1(d) - d cancels. The series' first dropped term is under 2^-62 of the value.
  R series = 1;
  for (int n = 16; n > 2; --n) series = 1 + d * (1 / static_cast<R>(n)) * series;
  return {d * d / 2 * series, 0 - grown};
}

#if __cplusplus >= 202002L

namespace detail {

template <class T>
Row<T> row(std::span<const T> logits, std::span<T> gradient, const Options<T>& options) {
  return {{}, logits.size(), logits.data(), gradient.empty() ? nullptr : gradient.data(), options};
}

}  // namespace detail

template <class T>
void softmax(std::span<const T> logits, std::span<T> value, std::span<const T> upstream = {},
             std::span<T> gradient = {}, const Options<T>& options = {}) {
  detail::row(logits, gradient, options).softmax(false, value.data(), upstream.data());
}

template <class T>
void log_softmax(std::span<const T> logits, std::span<T> value, std::span<const T> upstream = {},
                 std::span<T> gradient = {}, const Options<T>& options = {}) {
  detail::row(logits, gradient, options).softmax(true, value.data(), upstream.data());
}

template <class T>
Real<T> logsumexp(std::span<const T> logits, Real<T> upstream = 1, std::span<T> gradient = {},
                  const Options<T>& options = {}) {
  return detail::row(logits, gradient, options).logsumexp(upstream);
}

/// NaN for a target that is neither a class nor ignored.
template <class T>
Real<T> cross_entropy(std::span<const T> logits, std::int64_t target, Real<T> upstream = 1, std::span<T> gradient = {},
                      const Options<T>& options = {}) {
  return detail::row(logits, gradient, options).cross_entropy(target, upstream);
}

/// log q at the target, and 0 if that is ignored.
template <class T>
Real<T> token_log_probability(std::span<const T> logits, std::int64_t target, Real<T> upstream = 1,
                              std::span<T> gradient = {}, const Options<T>& options = {}) {
  const Options<T> own{
      .ignore_index = options.ignore_index, .temperature = options.temperature, .softcap = options.softcap};
  return 0 - cross_entropy(logits, target, 0 - upstream, gradient, own);
}

/// -sum(q log q)
template <class T>
Real<T> entropy(std::span<const T> logits, Real<T> upstream = 1, std::span<T> gradient = {},
                const Options<T>& options = {}) {
  return detail::row(logits, gradient, Options<T>{.temperature = options.temperature, .softcap = options.softcap})
      .entropy(upstream);
}

/// What PyTorch's `mean` divides by: the weights of the rows that are not ignored. Divide each row's upstream gradient
/// and the sum of the losses by it. It scales `options.z_loss`, whose mean is over those rows alone.
template <class T>
Real<T> divisor_of_mean(std::span<const std::int64_t> targets, Options<T>& options) {
  const auto total = [&](const T* weight) {
    return detail::sum(0, targets.size(), [&](std::size_t r) {
      if (targets[r] == options.ignore_index) return Real<T>{0};
      return weight != nullptr ? static_cast<Real<T>>(weight[targets[r]]) : Real<T>{1};
    });
  };
  const Real<T> weights = total(options.weight);
  options.z_loss *= static_cast<double>(weights) / total(nullptr);
  return weights;
}

template <class T>
Real<T> soft_cross_entropy(std::span<const T> logits, std::span<const T> labels, Real<T> upstream = 1,
                           std::span<T> gradient = {}, const Options<T>& options = {}) {
  return detail::row(logits, gradient, options).soft_cross_entropy(labels.data(), upstream);
}

// In the rest, p = softmax(teacher), and the gradient is for the student's logits.

/// -sum(p log q)
template <class T>
Real<T> distillation(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1,
                     std::span<T> gradient = {}, const Options<T>& options = {}) {
  return detail::row(student, gradient, options).distillation(teacher.data(), upstream);
}

/// sum(p log(p / q))
template <class T>
Real<T> kl_divergence(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1,
                      std::span<T> gradient = {}, const Options<T>& options = {}) {
  return detail::row(student, gradient, options).kl_divergence(teacher.data(), upstream);
}

/// sum(q log(q / p))
template <class T>
Real<T> reverse_kl(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1,
                   std::span<T> gradient = {}, const Options<T>& options = {}) {
  return detail::row(student, gradient, options).reverse_kl(teacher.data(), upstream);
}

/// beta KL(p, m) + (1 - beta) KL(q, m), for m = beta p + (1 - beta) q. A beta of 0 gives KL(p, q), and 1 KL(q, p)
template <class T>
Real<T> jsd(std::span<const T> student, std::span<const T> teacher, Real<T> upstream = 1, std::span<T> gradient = {},
            const Options<T>& options = {}) {
  return detail::row(student, gradient, options).jsd(teacher.data(), upstream);
}

#endif

}  // namespace ulpgate::fixed
