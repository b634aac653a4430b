// The functions of ulpgate/fixed.hpp for float and double, on Highway's fixed-size vectors. This folder stands alone:
// copy it. Highway includes this file once for each instruction set.
//
// Each op makes three passes: find the top, sum over the other classes, write. One class is spared from the sums: the
// top one, or the target. So log1p sees the others' small total, and its gradient is minus the sum of theirs.
#if defined(ULPGATE_HIGHWAY_FIXED) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_HIGHWAY_FIXED
#undef ULPGATE_HIGHWAY_FIXED
#else
#define ULPGATE_HIGHWAY_FIXED
#endif

#include "vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE {
namespace detail {

template <class R>
class Distribution {
 public:
  /// The terms exp(logit - shift) wait in `scratch` between the passes. If it is empty they are computed twice.
  /// A logit of +inf makes the whole row NaN, so that a loss scaler sees the overflow.
  Distribution(std::span<const R> logits, std::span<R> scratch)
      : top(top_of(logits)),
        shift(logits[top]),
        logits_(logits.data()),
        scratch_(scratch.empty() ? nullptr : scratch.data()),
        ahead_(reinterpret_cast<std::uintptr_t>(logits_) + std::min(logits.size_bytes(), kFarthestAhead)) {}

  [[nodiscard]] HWY_INLINE Vector<R> logits(auto at) const { return at.load(logits_, kMasked<R>); }
  [[nodiscard]] HWY_INLINE Vector<R> shifted(auto at) const { return logits(at) - all(shift); }

  [[nodiscard]] HWY_INLINE Vector<R> new_terms(auto at) const {
    // The next row usually follows this one. Fetching it here hides its first pass's wait behind the arithmetic.
    __builtin_prefetch(reinterpret_cast<const R*>(ahead_) + at.start, 0, 2);  // NOLINT(performance-no-int-to-ptr)
    const Vector<R> terms = exponential(shifted(at));
    if (scratch_ != nullptr) at.store(terms, scratch_);
    return terms;
  }

  /// `others` holds the sums of the new terms, which were made without the class `spared`.
  HWY_INLINE void normalise(Vector<R> others, std::size_t spared) {
    const R total = total_of(others);
    const R term = std::exp(logits_[spared] - shift);
    if (scratch_ != nullptr) scratch_[spared] = term;
    inverse = 1 / (total + term);
    rest = total * inverse;
    // Unless the spared term is the top's 1, that 1 is among the others, and the logarithm is not small.
    log_sum = std::log1p(term == 1 ? total : total - 1 + term);
  }

  [[nodiscard]] HWY_INLINE Vector<R> terms(auto at) const {
    return scratch_ != nullptr ? at.load(scratch_, 0) : exponential(shifted(at));
  }
  [[nodiscard]] HWY_INLINE Vector<R> probabilities(auto at) const { return terms(at) * all(inverse); }
  [[nodiscard]] HWY_INLINE Vector<R> minus_log(auto at) const { return all(log_sum) - shifted(at); }

  std::size_t top;
  R shift;
  R inverse = 0;
  R rest = 0;  ///< 1 less the spared class's probability
  R log_sum = 0;

 private:
  static constexpr std::size_t kFarthestAhead = 256 * 1024;  ///< what a second-level cache holds beside this row

  const R* logits_;
  R* scratch_;
  std::uintptr_t ahead_;
};

template <class R>
HWY_INLINE void normalise(Distribution<R>& q, std::size_t classes, std::size_t spared) {
  Vector<R> others = all(R{0});
  each_vector<R>(classes, spared, [&](auto at) HWY_ATTR { others += q.new_terms(at); });
  q.normalise(others, spared);
}

template <class R, class Entries>
HWY_INLINE void write(std::span<R> output, Entries entries) {
  each_vector<R>(output.size(), kNoClass, [&](auto at) HWY_ATTR { at.store(entries(at), output.data()); });
}

/// Writes entries(at) to every class but `top`, which gets minus their sum.
template <class R, class Entries>
HWY_INLINE void write_zero_sum(std::span<R> gradient, std::size_t top, Entries entries) {
  if (gradient.empty()) return;
  Vector<R> others = all(R{0});
  each_vector<R>(gradient.size(), top, [&](auto at) HWY_ATTR {
    const Vector<R> lanes = entries(at);
    at.store(lanes, gradient.data());
    others += lanes;
  });
  gradient[top] = 0 - total_of(others);
}

template <class R>
HWY_INLINE void write_scaled_terms(std::span<R> output, const Distribution<R>& q, R scale) {
  write(output, [&](auto at) HWY_ATTR { return q.terms(at) * all(scale); });
}

/// A student and its teacher. `given` stands for the gaps between them, or is empty.
template <class R>
struct Pair {
  /// 0 at a class that both mask.
  [[nodiscard]] HWY_INLINE Vector<R> gaps(auto at) const {
    if (!given.empty()) return at.load(given.data(), 0);
    const Vector<R> own = at.load(student.data(), 0);
    const Vector<R> other = at.load(teacher.data(), 0);
    return hn::IfThenZeroElse(own == other, own - other);
  }
  [[nodiscard]] R gap(std::size_t k) const { return given.empty() ? student[k] - teacher[k] : given[k]; }

  [[nodiscard]] bool is_near() const {
    bool near = true;
    each_vector<R>(student.size(), kNoClass,
                   [&](auto at) HWY_ATTR { near = near && hn::AllFalse(kTag<R>, hn::Abs(gaps(at)) >= all(R{0.25})); });
    return near;
  }

  std::span<const R> student;
  std::span<const R> teacher;
  std::span<const R> given;
};

/// Normalises the teacher's p, and with kStudent the student's q, in one pass. With kNear it returns
/// moved = sum(p expm1(gap)), for gaps that are shifted to 0 at the student's top class.
template <bool kStudent, bool kNear, class R>
HWY_INLINE R normalise_both(const Pair<R>& pair, Distribution<R>& q, Distribution<R>& p) {
  Vector<R> q_others = all(R{0});
  Vector<R> p_others = q_others;
  Vector<R> moves = q_others;
  each_vector<R>(pair.student.size(), q.top, [&, top_gap = pair.gap(q.top)](auto at) HWY_ATTR {
    const Vector<R> terms = p.new_terms(at);
    p_others += terms;
    if constexpr (kStudent) q_others += q.new_terms(at);
    if constexpr (kNear) moves = hn::MulAdd(terms, small_expm1(pair.gaps(at) - all(top_gap)), moves);
  });
  q.normalise(q_others, q.top);
  p.normalise(p_others, q.top);
  return total_of(moves) * p.inverse;
}

/// Infinity at a class that only `model` masks, even if its weight under `truth` has underflowed. Otherwise 0.
template <class R>
HWY_INLINE Vector<R> missed(auto at, const Distribution<R>& model, const Distribution<R>& truth) {
  const auto is_missed = hn::And(model.logits(at) == all(kMasked<R>), truth.logits(at) > all(kMasked<R>));
  return hn::IfThenElseZero(is_missed, all(-kMasked<R>));
}

/// Near the teacher, q = p exp(gap) / (1 + moved). So q - p is p (expm1(gap) - moved) / (1 + moved) and log(p / q) is
/// log1p(moved) - gap, whose terms all vanish with the gaps.
template <bool kDivergence, bool kNear, class R>
R distil(const Pair<R>& pair, R upstream, std::span<R> gradient) {
  Distribution<R> q(pair.student, {});
  Distribution<R> p(pair.teacher, gradient);
  const auto gaps = [&, top_gap = pair.gap(q.top)](auto at) HWY_ATTR { return pair.gaps(at) - all(top_gap); };
  const R moved = normalise_both<!(kNear && kDivergence), kNear>(pair, q, p);
  const R scale = upstream / (1 + moved);
  Vector<R> losses = all(R{0});
  each_vector<R>(pair.student.size(), kNoClass, [&](auto at) HWY_ATTR {
    losses += weighted(p.probabilities(at), !kDivergence ? q.minus_log(at)
                                            : kNear      ? hn::Neg(gaps(at))
                                                         : q.minus_log(at) - p.minus_log(at));
    if constexpr (!kNear) losses += missed(at, q, p);
  });
  write_zero_sum(gradient, q.top, [&](auto at) HWY_ATTR {
    const Vector<R> weights = p.probabilities(at);
    return kNear ? all(scale) * (weights * (small_expm1(gaps(at)) - all(moved)))
                 : all(upstream) * hn::MulSub(q.terms(at), all(q.inverse), weights);
  });
  const R loss = total_of(losses) + (kNear && kDivergence ? std::log1p(moved) : 0);
  return loss < 0 ? 0 : loss;
}

template <bool kDivergence, class R>
R distil(const Pair<R>& pair, R upstream, std::span<R> gradient) {
  return pair.is_near() ? distil<kDivergence, true>(pair, upstream, gradient)
                        : distil<kDivergence, false>(pair, upstream, gradient);
}

}  // namespace detail

template <class R>
void softmax(std::span<const R> logits, std::span<R> value, std::span<const R> upstream = {},
             std::span<R> gradient = {}) {
  using namespace detail;
  Distribution<R> q(logits, value);
  if (gradient.empty()) {
    normalise(q, logits.size(), q.top);
    return write_scaled_terms(value, q, q.inverse);
  }
  Vector<R> others = all(R{0});
  Vector<R> products = others;
  each_vector<R>(logits.size(), q.top, [&](auto at) HWY_ATTR {
    const Vector<R> terms = q.new_terms(at);
    others += terms;
    products = hn::MulAdd(terms, at.load(upstream.data(), 0), products);
  });
  q.normalise(others, q.top);
  const R mean = (total_of(products) + upstream[q.top]) * q.inverse;
  write_scaled_terms(value, q, q.inverse);
  write_zero_sum(gradient, q.top, [&](auto at) HWY_ATTR {
    return at.load(value.data(), 0) * (at.load(upstream.data(), 0) - all(mean));
  });
}

template <class R>
void log_softmax(std::span<const R> logits, std::span<R> value, std::span<const R> upstream = {},
                 std::span<R> gradient = {}) {
  using namespace detail;
  Distribution<R> q(logits, gradient);
  normalise(q, logits.size(), q.top);
  write(value, [&](auto at) HWY_ATTR { return q.shifted(at) - all(q.log_sum); });
  Vector<R> sums = all(R{0});
  each_vector<R>(gradient.size(), kNoClass, [&](auto at) HWY_ATTR { sums += at.load(upstream.data(), 0); });
  write_zero_sum(gradient, q.top, [&, scale = total_of(sums) * q.inverse](auto at) HWY_ATTR {
    return hn::NegMulAdd(q.terms(at), all(scale), at.load(upstream.data(), 0));
  });
}

template <class R>
R logsumexp(std::span<const R> logits, R upstream = 1, std::span<R> gradient = {}) {
  detail::Distribution<R> q(logits, gradient);
  detail::normalise(q, logits.size(), q.top);
  detail::write_scaled_terms(gradient, q, upstream * q.inverse);
  const auto is_nan = [](R logit) { return std::isnan(logit); };
  return std::isinf(q.shift) && std::ranges::none_of(logits, is_nan) ? q.shift : q.shift + q.log_sum;
}

template <class R>
R cross_entropy(std::span<const R> logits, std::size_t target, R upstream = 1, std::span<R> gradient = {}) {
  detail::Distribution<R> q(logits, gradient);
  detail::normalise(q, logits.size(), target);
  detail::write_scaled_terms(gradient, q, upstream * q.inverse);
  if (!gradient.empty()) gradient[target] = 0 - upstream * q.rest;
  return q.log_sum - (logits[target] - q.shift);
}

template <class R>
R soft_cross_entropy(std::span<const R> logits, std::span<const R> labels, R upstream = 1, std::span<R> gradient = {}) {
  using namespace detail;
  Distribution<R> q(logits, gradient);
  Vector<R> others = all(R{0});
  Vector<R> masses = others;
  Vector<R> depths = others;
  each_vector<R>(logits.size(), q.top, [&](auto at) HWY_ATTR {
    const Vector<R> weights = at.load(labels.data(), 0);
    depths -= weighted(weights, q.shifted(at));
    masses += weights;
    others += q.new_terms(at);
  });
  q.normalise(others, q.top);
  const R mass = total_of(masses) + labels[q.top];
  write_zero_sum(gradient, q.top, [&, scale = mass * q.inverse](auto at) HWY_ATTR {
    return all(upstream) * hn::MulSub(q.terms(at), all(scale), at.load(labels.data(), 0));
  });
  return mass * q.log_sum + total_of(depths);
}

/// A caller that has scaled the logits, and so rounded them, gives `gaps`: student - teacher, up to a constant.
template <class R>
R distillation(std::span<const R> student, std::span<const R> teacher, R upstream = 1, std::span<R> gradient = {},
               std::span<const R> gaps = {}) {
  return detail::distil<false, R>({student, teacher, gaps}, upstream, gradient);
}

template <class R>
R kl_divergence(std::span<const R> student, std::span<const R> teacher, R upstream = 1, std::span<R> gradient = {},
                std::span<const R> gaps = {}) {
  return detail::distil<true, R>({student, teacher, gaps}, upstream, gradient);
}

}  // namespace ulpgate::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
