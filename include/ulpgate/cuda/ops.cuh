// Each op as three passes over a row: find the top, sum over the other classes, write.
//
// One class is spared from the sums: the top one, or the target. So log1p sees the others' small total, and its
// gradient is minus the sum of theirs, never a probability less 1.
#pragma once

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
  __device__ explicit Distribution(R max) : shift(max) {}

  [[nodiscard]] __device__ R term(R logit) const { return exponential(logit - shift); }

  /// `others` is the total of the terms without that of the spared class.
  __device__ void normalise(R others, R spared_logit) {
    const R spared = term(spared_logit);
    inverse = 1 / (others + spared);
    // Unless the spared term is the top's 1, that 1 is among the others, and the logarithm is not small.
    log_sum = log1p(spared == 1 ? others : others - 1 + spared);
  }

  [[nodiscard]] __device__ R probability(R logit) const { return term(logit) * inverse; }
  [[nodiscard]] __device__ R minus_log(R logit) const { return log_sum - (logit - shift); }

  R shift;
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

struct Softmax {
  static constexpr Second kSecond = Second::weights;
  static constexpr bool kValueForEachClass = true;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t /*number*/) const {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R v_top = row.second(peaks.top);
    Distribution<R> q(peaks.max);
    const auto others = row.sum_without(peaks.top, [&](R z, R v) {
      const R term = q.term(z);
      return Array<R, 2>{term, term * v};
    });
    q.normalise(others[0], z_top);
    const R mean = (others[1] + v_top) * q.inverse;
    write_zero_sum(row, peaks.top, q.probability(z_top), [&](R z, R v) {
      const R probability = q.probability(z);
      return Array<R, 2>{probability, probability * (v - mean)};
    });
  }
};

struct LogSoftmax {
  static constexpr Second kSecond = Second::weights;
  static constexpr bool kValueForEachClass = true;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t /*number*/) const {
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R v_top = row.second(peaks.top);
    Distribution<R> q(peaks.max);
    const auto others = row.sum_without(peaks.top, [&](R z, R v) { return Array<R, 2>{q.term(z), v}; });
    q.normalise(others[0], z_top);
    const R scale = (others[1] + v_top) * q.inverse;
    write_zero_sum(row, peaks.top, 0 - q.minus_log(z_top),
                   [&](R z, R v) { return Array<R, 2>{(z - q.shift) - q.log_sum, v - q.term(z) * scale}; });
  }
};

/// An op with one value, and one upstream gradient, for each row.
template <class Value>
struct Loss {
  static constexpr bool kValueForEachClass = false;

  Value* values;
  const Value* upstreams;

  [[nodiscard]] __device__ Real<Value> upstream(std::int64_t number) const {
    return upstreams != nullptr ? widen(upstreams[number]) : 1;
  }

  template <class AnyRow>
  __device__ void finish(const AnyRow& row, std::int64_t number, Real<Value> value) const {
    if (row.leads() && values != nullptr) values[number] = narrow<Value>(value);
  }
};

template <class Value>
struct LogSumExp : Loss<Value> {
  static constexpr Second kSecond = Second::none;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t number) const {
    const R v = this->upstream(number);
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    Distribution<R> q(isinf(peaks.max) ? 0 : peaks.max);  // so that the value is that infinity, unless there is a NaN
    q.normalise(row.sum_without(peaks.top, [&](R z, R) { return q.term(z); }), z_top);
    this->finish(row, number, q.shift + q.log_sum);
    row.write([&, scale = v * q.inverse](R z, R) { return Array<R, 2>{0, q.term(z) * scale}; });
  }
};

template <class Value>
struct CrossEntropy : Loss<Value> {
  static constexpr Second kSecond = Second::none;

  const std::int64_t* targets;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t number) const {
    const R v = this->upstream(number);
    const std::int64_t target = row.has(targets[number]) ? targets[number] : row.kNone;
    const R z_target = row.logit(target);
    Distribution<R> q(max_of(row));
    const R others = row.sum_without(target, [&](R z, R) { return q.term(z); });
    q.normalise(others, z_target);
    this->finish(row, number, q.minus_log(z_target));
    row.write([&, scale = v * q.inverse](R z, R) { return Array<R, 2>{0, q.term(z) * scale}; });
    row.replace(target, 0, 0 - v * (others * q.inverse));
  }
};

template <class Value>
struct SoftCrossEntropy : Loss<Value> {
  static constexpr Second kSecond = Second::weights;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t number) const {
    const R v = this->upstream(number);
    const Peaks<R> peaks = peaks_of(row);
    const R z_top = row.logit(peaks.top);
    const R p_top = row.second(peaks.top);
    Distribution<R> q(peaks.max);
    const auto others =
        row.sum_without(peaks.top, [&](R z, R p) { return Array<R, 3>{q.term(z), p, weighted(p, q.shift - z)}; });
    q.normalise(others[0], z_top);
    const R mass = others[1] + p_top;
    this->finish(row, number, mass * q.log_sum + others[2]);
    write_zero_sum(row, peaks.top, 0,
                   [&, scale = mass * q.inverse](R z, R p) { return Array<R, 2>{0, v * (q.term(z) * scale - p)}; });
  }
};

/// Distillation, or with `kDivergence` the same less the teacher's entropy.
template <class Value, bool kDivergence>
struct Distillation : Loss<Value> {
  static constexpr Second kSecond = Second::teacher;

  template <class T, class R = Real<T>>
  __device__ void operator()(Row<T, kSecond>& row, std::int64_t number) const {
    const Peaks<R> peaks = peaks_of(row);
    const R v = this->upstream(number);
    const R loss = peaks.largest_gap < R{0.25} ? run<true>(row, peaks, v) : run<false>(row, peaks, v);
    this->finish(row, number, loss < 0 ? R{0} : loss);
  }

 private:
  /// Near the teacher, q = p exp(gap) / (1 + moved) with moved = sum(p expm1(gap)). So q - p is
  /// p (expm1(gap) - moved) / (1 + moved) and log(p / q) is log1p(moved) - gap, whose terms all vanish with the gaps.
  /// Returns the loss.
  template <bool kNear, class T, class R>
  __device__ static R run(Row<T, kSecond>& row, const Peaks<R>& peaks, R v) {
    const R z_top = row.logit(peaks.top);
    const R y_top = row.second(peaks.top);
    const auto gap_of = [top_gap = z_top - y_top](R z, R y) { return (z == y ? R{0} : z - y) - top_gap; };
    Distribution<R> q(peaks.max);
    Distribution<R> p(peaks.teacher_max);
    const auto others = row.sum_without(peaks.top, [&](R z, R y) {
      const R term = p.term(y);
      return Array<R, 3>{q.term(z), term, kNear ? term * small_expm1(gap_of(z, y)) : 0};
    });
    q.normalise(others[0], z_top);
    p.normalise(others[1], y_top);
    const R moved = others[2] * p.inverse;
    const R scale = v / (1 + moved);
    const auto entries = [&](R z, R y) {
      const R weight = p.probability(y);
      const R gap = gap_of(z, y);
      return Array<R, 2>{weighted(weight, !kDivergence ? q.minus_log(z)
                                          : kNear      ? -gap
                                                       : q.minus_log(z) - p.minus_log(y)),
                         kNear ? scale * (weight * (small_expm1(gap) - moved)) : v * (q.probability(z) - weight)};
    };
    Array<R, 2> sums{};
    row.write(
        [&](R z, R y) {
          const Array<R, 2> both = entries(z, y);
          sums = sums + both;
          return both;
        },
        peaks.top);
    sums = row.total(sums);
    row.replace(peaks.top, 0, 0 - sums[1]);
    return sums[0] + entries(z_top, y_top)[0] + (kNear && kDivergence ? log1p(moved) : R{0});
  }
};

}  // namespace ulpgate::cuda::detail
