// The ops between a student's distribution q and a teacher's p.
#pragma once

#include "ops.cuh"

namespace ulpgate::cuda::detail {

enum class Divergence : std::uint8_t { cross_entropy, forward, reverse };

/// Each loss is the mean of a cost, under p or for `reverse` under q, plus a constant of the row.
///
/// Near the teacher, q = p exp(gap) / (1 + moved) with moved = sum(p expm1(gap)). So q - p is
/// p (expm1(gap) - moved) / (1 + moved) and log(p / q) is log1p(moved) - gap, whose terms all vanish with the gaps.
template <Divergence kKind>
struct Distillation {
  static constexpr Second kSecond = Second::teacher;
  static constexpr bool kValueForEachClass = false;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& given) {
    const Peaks<R> peaks = peaks_of(row);
    const bool is_near = peaks.largest_gap * given.cooling < R{0.25};
    const R missed = isinf(peaks.largest_gap) ? missed_in(row) : 0;
    const R loss = is_near ? run<true>(row, peaks, given) : run<false>(row, peaks, given);
    return loss < 0 && missed == 0 ? R{0} : given.factor * (loss + missed);
  }

 private:
  /// Infinity if the side in the logarithm alone masks a class, even where the other's probability underflows.
  template <class T, class R = Real<T>>
  __device__ static R missed_in(Row<T, kSecond>& row) {
    return row.sum_without(row.kNone, [](R z, R y) {
      const bool is_missed = kKind == Divergence::reverse ? y == -INFINITY && z > y : z == -INFINITY && y > z;
      return is_missed ? R{INFINITY} : R{0};
    });
  }

  template <bool kNear, class T, class R>
  __device__ static R run(Row<T, kSecond>& row, const Peaks<R>& peaks, const Given<R>& given) {
    constexpr bool kReverse = kKind == Divergence::reverse;
    const R z_top = row.logit(peaks.top);
    const R y_top = row.second(peaks.top);
    Distribution<R> q(peaks.max, given);
    Distribution<R> p(peaks.teacher_max, given);
    const auto gap_of = [top_gap = z_top - y_top](R z, R y) { return (z == y ? R{0} : z - y) - top_gap; };
    // Before the temperature.
    const auto cost_of = [&](R z, R y) {
      if constexpr (kKind == Divergence::cross_entropy) return q.shift - z;
      const R lead = kNear ? gap_of(z, y) : (z - q.shift) - (y - p.shift);
      return kReverse ? lead : -lead;
    };
    const auto terms = [&](R z, R y) {
      const R own = q.term(z);
      const R other = p.term(y);
      return Array<R, 4>{own, other, weighted(kReverse ? own : other, cost_of(z, y)),
                         kNear ? other * small_expm1(gap_of(z, y) * given.cooling) : 0};
    };
    const Array<R, 4> others = row.sum_without(peaks.top, terms);
    q.normalise(others[0], z_top);
    p.normalise(others[1], y_top);
    const R moved = others[3] * p.inverse;
    const R inverse = kReverse ? q.inverse : p.inverse;
    R mean = (others[2] + terms(z_top, y_top)[2]) * inverse;
    // The total may overflow where the mean does not.
    if (!kNear && isinf(mean)) mean = row.sum_without(row.kNone, [&](R z, R y) { return terms(z, y)[2] * inverse; });

    const R log_ratio = kNear ? log1p(moved) : q.log_sum - p.log_sum;
    const R loss = mean * given.cooling + (kKind == Divergence::cross_entropy ? q.log_sum
                                           : kReverse                         ? -log_ratio
                                                                              : log_ratio);
    const R v = given.upstream * given.factor * given.cooling;
    // A teacher's NaN must show even if every class but the top one has underflowed.
    const R scale = kReverse ? (isnan(loss) ? loss : v * given.cooling) : kNear ? v / (1 + moved) : v;
    write_zero_sum(row, peaks.top, 0, [&](R z, R y) {
      const R entry = kReverse ? weighted(q.probability(z), cost_of(z, y) - mean)
                      : kNear  ? p.probability(y) * (small_expm1(gap_of(z, y) * given.cooling) - moved)
                               : q.probability(z) - p.probability(y);
      return Array<R, 2>{0, scale * entry};
    });
    return loss;
  }
};

}  // namespace ulpgate::cuda::detail
