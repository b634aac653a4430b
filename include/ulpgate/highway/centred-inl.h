// The ops of ulpgate/fixed.hpp whose gradient is q (cost - its mean under q): entropy, reverse KL and Jensen-Shannon.
// Highway includes this file once for each instruction set.
#if defined(ULPGATE_HIGHWAY_CENTRED) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_HIGHWAY_CENTRED
#undef ULPGATE_HIGHWAY_CENTRED
#else
#define ULPGATE_HIGHWAY_CENTRED
#endif

#include <hwy/contrib/math/math-inl.h>

#include "fixed-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE {
namespace detail {

/// The costs wait in the gradient between the passes. One whose probability is 0 may be infinite, and is left out.
template <class R>
class Centring {
 public:
  Centring(const Distribution<R>& q, std::span<R> gradient) : q_(q), gradient_(gradient) {}

  HWY_INLINE void add(auto at, Vector<R> probabilities, Vector<R> costs) {
    costs = hn::IfThenZeroElse(probabilities == all(R{0}), costs);
    if (!gradient_.empty()) at.store(costs, gradient_.data());
    sums_ = hn::MulAdd(probabilities, costs, sums_);
  }

  [[nodiscard]] HWY_INLINE R mean() const { return total_of(sums_); }

  HWY_INLINE void write(R upstream) const {
    write_zero_sum(gradient_, q_.top, [&, centre = mean()](auto at) HWY_ATTR {
      return all(upstream) * (q_.probabilities(at) * (at.load(gradient_.data(), 0) - all(centre)));
    });
  }

 private:
  Vector<R> sums_ = all(R{0});
  const Distribution<R>& q_;
  std::span<R> gradient_;
};

/// Terms that sum to sum(q cost), for cost = log(q / m) and a distribution m. Near the teacher, q expm1(-cost) = m - q
/// is added, whose sum is 0. Then no term is negative, and none cancels.
template <bool kNear, class V>
HWY_INLINE V divergence_terms(V q, V cost) {
  return kNear ? q * small_excess(hn::Neg(cost)) : weighted(q, cost);
}

/// With r = log(q / p), which near the teacher is gap - log1p(sum(p expm1(gap))). A `beta` of 1 is reverse KL.
template <bool kNear, class R>
R diverge(const Pair<R>& pair, double beta, R upstream, std::span<R> gradient) {
  Distribution<R> q(pair.student, {});
  Distribution<R> p(pair.teacher, {});
  const R top_gap = pair.gap(q.top);
  const R log_moved = std::log1p(normalise_both<true, kNear>(pair, q, p));
  const Vector<R> of_teacher = all(static_cast<R>(beta));
  const Vector<R> of_student = all(static_cast<R>(1 - beta));
  Centring<R> centring(q, gradient);
  Vector<R> losses = all(R{0});
  each_vector<R>(pair.student.size(), kNoClass, [&](auto at) HWY_ATTR {
    const Vector<R> r = kNear ? pair.gaps(at) - all(top_gap) - all(log_moved) : p.minus_log(at) - q.minus_log(at);
    const Vector<R> probabilities = q.probabilities(at);
    if (beta == 1) {
      centring.add(at, probabilities, r);
      losses += divergence_terms<kNear>(probabilities, r) + (kNear ? all(R{0}) : missed(at, p, q));
      return;
    }
    // With c the weight of the smaller of q and p, m / larger = 1 + c expm1(-|r|).
    const auto is_ahead = r >= all(R{0});
    const Vector<R> drop = hn::Neg(hn::Abs(r));
    const Vector<R> shortfall = kNear ? small_expm1(drop) : negative_expm1(drop);
    const Vector<R> larger = hn::Neg(hn::Log1p(kTag<R>, hn::IfThenElse(is_ahead, of_teacher, of_student) * shortfall));
    const Vector<R> costs = larger + hn::IfThenZeroElse(is_ahead, drop);
    centring.add(at, probabilities, costs);
    losses += of_student * divergence_terms<kNear>(probabilities, costs) +
              of_teacher * divergence_terms<kNear>(p.probabilities(at), larger + hn::IfThenElseZero(is_ahead, drop));
  });
  centring.write(beta == 1 ? upstream : upstream * static_cast<R>(1 - beta));
  const R loss = total_of(losses);
  return loss < 0 ? 0 : loss;
}

}  // namespace detail

template <class R>
R entropy(std::span<const R> logits, R upstream = 1, std::span<R> gradient = {}) {
  using namespace detail;
  Distribution<R> q(logits, {});
  normalise(q, logits.size(), q.top);
  Centring<R> centring(q, gradient);
  each_vector<R>(logits.size(), kNoClass,
                 [&](auto at) HWY_ATTR { centring.add(at, q.probabilities(at), q.minus_log(at)); });
  centring.write(upstream);
  return centring.mean();
}

/// A `beta` of 0 gives KL(p, q), and 1 KL(q, p). `gaps` is as for `distillation`.
template <class R>
R jsd(std::span<const R> student, std::span<const R> teacher, double beta, R upstream = 1, std::span<R> gradient = {},
      std::span<const R> gaps = {}) {
  if (beta == 0) return kl_divergence(student, teacher, upstream, gradient, gaps);
  const detail::Pair<R> pair{student, teacher, gaps};
  return pair.is_near() ? detail::diverge<true>(pair, beta, upstream, gradient)
                        : detail::diverge<false>(pair, beta, upstream, gradient);
}

template <class R>
R reverse_kl(std::span<const R> student, std::span<const R> teacher, R upstream = 1, std::span<R> gradient = {},
             std::span<const R> gaps = {}) {
  return jsd(student, teacher, 1, upstream, gradient, gaps);
}

}  // namespace ulpgate::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
