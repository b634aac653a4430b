// Each op as three passes over a row: find the top, sum over the other classes, write.
//
// One class is spared from the sums: the top one, or the target. So log1p sees the others' small total, and its
// gradient is minus the sum of theirs, never a probability less 1.
#pragma once

#include "per_row.cuh"
#include "row.cuh"

namespace ulpgate::cuda::detail {

/// NaN is passed over here, and reaches the results through the sums.
template <class R, int kSize>
__device__ R largest_of(const Array<R, kSize>& pack, R least) {
#pragma unroll
  for (int k = 0; k < kSize; ++k) least = fmax(least, pack[k]);
  return least;
}

template <class R>
struct Peaks {
  std::int64_t top;  ///< the first class with the largest logit
  R max;
  R teacher_max;
  R largest_gap;  ///< between student and teacher
};

template <class T, Second kSecond>
__device__ Peaks<Real<T>> peaks_of(Row<T, kSecond>& row) {
  using R = Real<T>;
  constexpr bool kTeacher = kSecond == Second::teacher;
  Peaks<R> own{0, -INFINITY, -INFINITY, 0};
  int top_pack = -1;
  row.each_pack([&](int i, const Pack<T>& logits, const Pack<T>& teacher) {
    const R max = largest_of(logits, own.max);
    if (max > own.max) top_pack = i;
    own.max = max;
    if constexpr (kTeacher) {
      own.teacher_max = largest_of(teacher, own.teacher_max);
#pragma unroll
      for (int k = 0; k < kPackSize<T>; ++k) own.largest_gap = fmax(own.largest_gap, fabs(logits[k] - teacher[k]));
    }
  });
  if (top_pack >= 0) {
    const Pack<T> logits = row.logits_of(top_pack);
    int place = 0;
#pragma unroll
    for (int k = kPackSize<T> - 1; k >= 0; --k) place = logits[k] == own.max ? k : place;
    own.top = row.start_of(top_pack) + place;
  }
  return row.reduce(own, [](const Peaks<R>& a, const Peaks<R>& b) {
    Peaks<R> both = a.max > b.max || (a.max == b.max && a.top < b.top) ? a : b;
    both.teacher_max = kTeacher ? fmax(a.teacher_max, b.teacher_max) : 0;
    both.largest_gap = kTeacher ? fmax(a.largest_gap, b.largest_gap) : 0;
    return both;
  });
}

template <class T, Second kSecond>
__device__ Real<T> max_of(Row<T, kSecond>& row) {
  Real<T> max = -INFINITY;
  row.each_pack([&](int /*i*/, const Pack<T>& logits, const Pack<T>& /*second*/) { max = largest_of(logits, max); });
  return row.reduce(max, [](Real<T> a, Real<T> b) { return fmax(a, b); });
}

template <class R>
class Distribution {
 public:
  /// A logit of +inf makes the whole row NaN, so that a loss scaler sees the overflow.
  __device__ Distribution(R max, const Temperature<R>& temperature)
      : shift(max), cooling(temperature.cooling), rate(temperature.rate) {}

  [[nodiscard]] __device__ R term(R logit) const { return power((logit - shift) * rate); }
  /// How far it is below the top, after the temperature.
  [[nodiscard]] __device__ R depth(R logit) const { return (shift - logit) * cooling; }

  /// `others` is the total of the terms without that of the spared class.
  __device__ void normalise(R others, R spared_logit) {
    const R spared = term(spared_logit);
    inverse = 1 / (others + spared);
    // Unless the spared term is the top's 1, that 1 is among the others, and the logarithm is not small.
    log_sum = log1p(spared == 1 ? others : others - 1 + spared);
  }

  [[nodiscard]] __device__ R probability(R logit) const { return term(logit) * inverse; }
  [[nodiscard]] __device__ R minus_log(R logit) const { return log_sum + depth(logit); }
  [[nodiscard]] __device__ R logsumexp() const { return shift * cooling + log_sum; }

  R shift;
  R cooling;
  R rate;
  R inverse = 0;
  R log_sum = 0;
};

/// A class of weight 0 adds nothing, even if it is masked.
template <class R>
__device__ R weighted(R weight, R term) {
  return weight == 0 ? R{0} : weight * term;
}

/// Writes `entries(logit, second)`, but gives the top class minus the sum of the other classes' gradients.
template <class T, Second kSecond, class Entries>
__device__ void write_zero_sum(Row<T, kSecond>& row, std::int64_t top, Real<T> top_value, Entries entries) {
  using R = Real<T>;
  R own = 0;
  row.write(
      [&](R logit, R second) {
        const Array<R, 2> both = entries(logit, second);
        own += both[1];
        return both;
      },
      top);
  row.replace(top, top_value, row.has_gradient() ? 0 - row.total(own) : 0);
}

/// z_loss logsumexp^2, whose gradient is `pull` times q.
template <class R>
struct ZLoss {
  __device__ ZLoss(const Given<R>& given, const Distribution<R>& q) {
    if (given.z_loss == 0) return;
    const R scaled = given.z_loss * q.logsumexp();
    value = scaled * q.logsumexp();
    pull = 2 * scaled * given.upstream;
  }

  R value = 0;
  R pull = 0;
};

// Each op's `run` returns the row's loss, if it has one.

struct Softmax {
  static constexpr Second kSecond = Second::weights;
  static constexpr bool kValueForEachClass = true;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R v_top = row.second(peaks.top);
    Distribution<R> q(peaks.max, given);
    const auto others = row.sum_without(peaks.top, [&](R z, R v) {
      const R term = q.term(z);
      return Array<R, 2>{term, term * v};
    });
    q.normalise(others[0], z_top);
    const R mean = (others[1] + v_top) * q.inverse;
    write_zero_sum(row, peaks.top, q.probability(z_top), [&](R z, R v) {
      const R probability = q.probability(z);
      return Array<R, 2>{probability, probability * (v - mean) * q.cooling};
    });
    return 0;
  }
};

struct LogSoftmax {
  static constexpr Second kSecond = Second::weights;
  static constexpr bool kValueForEachClass = true;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R v_top = row.second(peaks.top);
    Distribution<R> q(peaks.max, given);
    const auto others = row.sum_without(peaks.top, [&](R z, R v) { return Array<R, 2>{q.term(z), v}; });
    q.normalise(others[0], z_top);
    const R scale = (others[1] + v_top) * q.inverse;
    write_zero_sum(row, peaks.top, 0 - q.minus_log(z_top), [&](R z, R v) {
      return Array<R, 2>{(z - q.shift) * q.cooling - q.log_sum, (v - q.term(z) * scale) * q.cooling};
    });
    return 0;
  }
};

struct LogSumExp {
  static constexpr Second kSecond = Second::none;
  static constexpr bool kValueForEachClass = false;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    // So that the value is that infinity, unless there is a NaN.
    Distribution<R> q(isinf(peaks.max) ? 0 : peaks.max, given);
    q.normalise(row.sum_without(peaks.top, [&](R z, R) { return q.term(z); }), z_top);
    row.write(
        [&, scale = given.upstream * q.cooling * q.inverse](R z, R) { return Array<R, 2>{0, q.term(z) * scale}; });
    return q.logsumexp();
  }
};

/// The mean depth under q, plus the logarithm of the sum.
struct Entropy {
  static constexpr Second kSecond = Second::none;
  static constexpr bool kValueForEachClass = false;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    Distribution<R> q(peaks.max, given);
    const auto others = row.sum_without(peaks.top, [&](R z, R) {
      const R term = q.term(z);
      return Array<R, 2>{term, weighted(term, q.depth(z))};
    });
    q.normalise(others[0], z_top);
    const R mean = others[1] * q.inverse;
    write_zero_sum(row, peaks.top, 0, [&, scale = given.upstream * q.cooling * q.inverse](R z, R) {
      return Array<R, 2>{0, weighted(q.term(z), q.depth(z) - mean) * scale};
    });
    return q.log_sum + mean;
  }
};

struct CrossEntropy {
  static constexpr Second kSecond = Second::none;
  static constexpr bool kValueForEachClass = false;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const R z_target = row.logit(given.target);
    Distribution<R> q(max_of(row), given);
    const R others = row.sum_without(given.target, [&](R z, R) { return q.term(z); });
    q.normalise(others, z_target);
    const ZLoss<R> z_loss(given, q);
    const R v = given.upstream * given.weight;
    row.write(
        [&, scale = (v + z_loss.pull) * q.cooling * q.inverse](R z, R) { return Array<R, 2>{0, q.term(z) * scale}; });
    row.replace(given.target, 0, (z_loss.pull * q.probability(z_target) - v * (others * q.inverse)) * q.cooling);
    return given.weight * q.minus_log(z_target) + z_loss.value;
  }
};

/// With `Second::ones` the labels are a smoothed target: `share` for every class, and `kept` more for that one.
template <Second kLabels>
struct SoftCrossEntropy {
  static constexpr Second kSecond = kLabels;
  static constexpr bool kValueForEachClass = false;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    constexpr bool kSmoothed = kLabels == Second::ones;
    const auto label = [&](R second) { return kSmoothed ? second * given.share : second; };
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R z_target = row.logit(given.target);
    Distribution<R> q(peaks.max, given);
    const auto others =
        row.sum_without(peaks.top, [&](R z, R p) { return Array<R, 3>{q.term(z), p, weighted(label(p), q.depth(z))}; });
    q.normalise(others[0], z_top);
    const R mass = kSmoothed ? 1 : others[1] + row.second(peaks.top);
    const R depth = others[2] + (kSmoothed ? weighted(given.kept, q.depth(z_target)) : 0);
    const ZLoss<R> z_loss(given, q);
    const R loss = given.factor * (mass * q.log_sum + depth) + z_loss.value;
    if (!row.has_gradient()) return loss;

    const R v = given.upstream * given.factor * q.cooling;
    const R pull = z_loss.pull * q.cooling * q.inverse;
    const auto entry = [&, scale = mass * q.inverse](R z, R p) { return v * (q.term(z) * scale - p); };
    R own = 0;
    row.write(
        [&](R z, R p) {
          own += entry(z, label(p));
          return Array<R, 2>{0, entry(z, label(p)) + pull * q.term(z)};
        },
        peaks.top);
    R of_others = row.total(own);
    if (kSmoothed && given.target != peaks.top) {
      row.replace(given.target, 0, entry(z_target, given.kept + given.share) + pull * q.term(z_target));
      of_others -= v * given.kept;
    }
    row.replace(peaks.top, 0, pull - of_others);
    return loss;
  }
};

}  // namespace ulpgate::cuda::detail
