// The vectorised ops on one row, with their options. Each option is a pass of its own over a row that is in the cache,
// so one that is off costs nothing. Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_OPTIONS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_OPTIONS
#undef ULPGATE_DROPINS_OPTIONS
#else
#define ULPGATE_DROPINS_OPTIONS
#endif

#include "src/dropins/call.hpp"
#include "ulpgate/highway/centred-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

/// cap tanh(z / cap), from |tanh| = -m / (2 + m) for m = expm1(-2 |z| / cap). A small z is a factor of its result,
/// which so survives where z / cap underflows.
template <class R>
HWY_INLINE Vector<R> capped(Vector<R> z, R cap) {
  const Vector<R> x = hn::Abs(z) * all(-2 / cap);
  const Vector<R> decay = exponential(x);
  const Vector<R> small = hn::MulAdd(z, x * excess_over_square(x), z) * all(R{2});
  const Vector<R> large = hn::CopySign(all(cap) * (all(R{1}) - decay), z);
  return hn::IfThenElse(x > all(R{-0.5}), small, large) / (all(R{1}) + decay);
}

/// 1 - tanh(z / cap)^2, without the subtraction.
template <class R>
HWY_INLINE Vector<R> capped_slope(Vector<R> z, R cap) {
  const Vector<R> decay = exponential(hn::Abs(z) * all(-2 / cap));
  const Vector<R> sum = all(R{1}) + decay;
  return all(R{4}) * decay / (sum * sum);
}

/// q (upstream - sum(q upstream)), from the probabilities q.
template <class R>
void softmax_gradient(std::span<const R> q, std::span<const R> upstream, std::span<R> gradient) {
  Vector<R> products = all(R{0});
  each_vector<R>(gradient.size(), kNoClass, [&](auto at) HWY_ATTR {
    products = hn::MulAdd(at.load(q.data(), 0), at.load(upstream.data(), 0), products);
  });
  write_zero_sum(gradient, top_of(q), [q, upstream, mean = total_of(products)](auto at) HWY_ATTR {
    return at.load(q.data(), 0) * (at.load(upstream.data(), 0) - all(mean));
  });
}

/// The formulas are for x = cap tanh(z / cap) / temperature. Gradients are for the logits z, and may be empty.
template <class R>
class Row {
 public:
  using Numbers = std::span<const R>;
  static constexpr std::size_t kBuffers = 3;

  /// `buffers` has room for kBuffers rows. `weight` may be empty.
  Row(const dropins::Settings& settings, R temperature, Numbers weight, Numbers logits, std::span<R> buffers)
      : settings_(settings),
        temperature_(temperature),
        cap_(static_cast<R>(settings.softcap)),
        weight_(weight),
        z_(logits),
        buffers_(buffers) {}

  void normalise(std::span<R> value, Numbers upstream, std::span<R> gradient) {
    if (settings_.op == dropins::Op::softmax_of_value) return softmax_gradient(z_, upstream, gradient);
    const Numbers x = cooled(squashed(z_, buffer(0)), buffer(0));
    (settings_.op == dropins::Op::softmax ? softmax<R> : log_softmax<R>)(x, value, upstream, gradient);
    pull_back(gradient);
  }

  R entropy(R upstream, std::span<R> gradient) {
    const R loss = HWY_NAMESPACE::entropy(cooled(squashed(z_, buffer(0)), buffer(0)), upstream, gradient);
    pull_back(gradient);
    return loss;
  }

  R of_target(std::size_t target, R upstream, std::span<R> gradient) {
    const Numbers x = cooled(squashed(z_, buffer(0)), buffer(0));
    const R weight = weight_.empty() ? 1 : weight_[target];
    if (settings_.label_smoothing == 0)
      return with_z_loss(weight * cross_entropy(x, target, upstream * weight, gradient), x, upstream, gradient);
    const std::span<R> labels = buffer(1);
    write(labels, [&, share = all(share())](auto at) HWY_ATTR { return weighed(at, share); });
    labels[target] = weight * (kept() + share());
    return with_z_loss(soft_cross_entropy<R>(x, labels, upstream, gradient), x, upstream, gradient);
  }

  R of_labels(Numbers labels, R upstream, std::span<R> gradient) {
    const Numbers x = cooled(squashed(z_, buffer(0)), buffer(0));
    if (settings_.label_smoothing != 0 || !weight_.empty()) {
      write(buffer(1), [&, kept = all(kept()), share = all(share())](auto at)
                           HWY_ATTR { return weighed(at, hn::MulAdd(kept, at.load(labels.data(), 0), share)); });
      labels = buffer(1);
    }
    return with_z_loss(factor() * soft_cross_entropy(x, labels, upstream * factor(), gradient), x, upstream, gradient);
  }

  R of_teacher(Numbers teacher, R upstream, std::span<R> gradient) {
    Numbers x = squashed(z_, buffer(0));
    Numbers y = squashed(teacher, buffer(1));
    const Numbers gaps = gaps_to(teacher, x, y);
    x = cooled(x, buffer(0));
    y = cooled(y, buffer(1));
    using enum dropins::Op;
    const double beta = settings_.op == kl ? 0 : settings_.op == reverse_kl ? 1 : settings_.beta;
    const R loss = settings_.op == distillation ? HWY_NAMESPACE::distillation(x, y, upstream * factor(), gradient, gaps)
                                                : HWY_NAMESPACE::jsd(x, y, beta, upstream * factor(), gradient, gaps);
    pull_back(gradient);
    return factor() * loss;
  }

 private:
  [[nodiscard]] std::span<R> buffer(std::size_t k) const { return buffers_.subspan(k * z_.size(), z_.size()); }
  [[nodiscard]] R factor() const { return settings_.temperature_squared ? temperature_ * temperature_ : 1; }
  [[nodiscard]] R kept() const { return static_cast<R>(1 - settings_.label_smoothing); }
  [[nodiscard]] R share() const { return static_cast<R>(settings_.label_smoothing / static_cast<double>(z_.size())); }

  [[nodiscard]] HWY_INLINE Vector<R> weighed(auto at, Vector<R> labels) const {
    return weight_.empty() ? labels : labels * at.load(weight_.data(), 0);
  }

  [[nodiscard]] Numbers squashed(Numbers z, std::span<R> room) const {
    if (cap_ == 0) return z;
    write(room, [z, cap = cap_](auto at) HWY_ATTR { return capped(at.load(z.data(), 0), cap); });
    return room;
  }

  /// The maximum goes before the division, so that an offset of the logits costs no digits.
  Numbers cooled(Numbers x, std::span<R> room) {
    if (temperature_ == 1) return x;
    const R high = x[top_of(x)];
    offset_ = high / temperature_;
    write(room, [x, high, cooling = 1 / temperature_](auto at)
                    HWY_ATTR { return (at.load(x.data(), 0) - all(high)) * all(cooling); });
    return room;
  }

  /// From the logits' own gaps, since scaling rounds. tanh a - tanh b = tanh(a - b) (1 - tanh a tanh b).
  [[nodiscard]] Numbers gaps_to(Numbers teacher, Numbers capped_own, Numbers capped_other) const {
    if (cap_ == 0 && temperature_ == 1) return {};
    write(buffer(2), [&, pair = Pair<R>{z_, teacher, {}}, cap = cap_, cooling = 1 / temperature_](auto at) HWY_ATTR {
      if (cap == 0) return pair.gaps(at) * all(cooling);
      const Vector<R> own = at.load(capped_own.data(), 0) / all(cap);
      const Vector<R> other = at.load(capped_other.data(), 0) / all(cap);
      return capped(pair.gaps(at), cap) * hn::NegMulAdd(own, other, all(R{1})) * all(cooling);
    });
    return buffer(2);
  }

  /// Completes a cross-entropy and its gradient.
  R with_z_loss(R loss, Numbers x, R upstream, std::span<R> gradient) {
    if (settings_.z_loss != 0) {
      const std::span<R> q = buffer(2).first(gradient.size());
      const R log_sum = offset_ + logsumexp<R>(x, 1, q);
      const R scaled = static_cast<R>(settings_.z_loss) * log_sum;
      write(gradient, [q, gradient, pull = 2 * scaled * upstream](auto at) HWY_ATTR {
        return hn::MulAdd(all(pull), at.load(q.data(), 0), at.load(gradient.data(), 0));
      });
      loss += scaled * log_sum;
    }
    pull_back(gradient);
    return loss;
  }

  /// From the gradient for x to that for z.
  void pull_back(std::span<R> gradient) const {
    if (cap_ == 0 && temperature_ == 1) return;
    write(gradient, [gradient, z = z_, cap = cap_, cooling = 1 / temperature_](auto at) HWY_ATTR {
      const Vector<R> entries = at.load(gradient.data(), 0) * all(cooling);
      return cap == 0 ? entries : entries * capped_slope(at.load(z.data(), 0), cap);
    });
  }

  const dropins::Settings& settings_;
  R temperature_;
  R cap_;
  R offset_ = 0;  ///< what `cooled` took from x
  Numbers weight_;
  Numbers z_;
  std::span<R> buffers_;
};

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
