// A call of an op whose elements stand alone. Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_ELEMENTS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_ELEMENTS
#undef ULPGATE_DROPINS_ELEMENTS
#else
#define ULPGATE_DROPINS_ELEMENTS
#endif

#include <hwy/contrib/math/math-inl.h>

#include <vector>

#include "src/dropins/parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

template <class R>
struct Element {
  Vector<R> value;
  Vector<R> slope;
};

/// -positive log sigmoid(x) - negative log sigmoid(-x). Both logarithms hold log1p(exp(-|x|)), and the one that x is
/// against holds |x| too. No probability is 1 less a result.
template <class R>
HWY_INLINE Element<R> binary_cross_entropy(Vector<R> x, Vector<R> positive, Vector<R> negative) {
  const auto is_positive = x > all(R{0});
  const Vector<R> against = hn::IfThenElse(is_positive, negative, positive);
  const Vector<R> decay = exponential(hn::Neg(hn::Abs(x)));
  const Vector<R> excess = against - (positive + negative) * decay / (all(R{1}) + decay);
  return {hn::MulAdd(positive + negative, hn::Log1p(kTag<R>, decay), weighted(against, hn::Abs(x))),
          hn::IfThenElse(is_positive, excess, hn::Neg(excess))};
}

/// exp(d) - d - 1 for d = reference - own. Below 1/2 even expm1(d) - d cancels, so there it is a series.
template <class R>
HWY_INLINE Element<R> kl_estimator(Vector<R> own, Vector<R> reference) {
  const Vector<R> d = reference - own;
  // exp(d) is twice that of d - log 2, whose power of two is in range until the result overflows.
  const Vector<R> most = all(std::numeric_limits<R>::max_exponent * std::numbers::ln2_v<R>);
  const auto overflows = d > most;
  const Vector<R> half = exponential(d - all(std::numbers::ln2_v<R>));
  const Vector<R> grown = hn::IfThenElse(overflows, all(-kMasked<R>), hn::MulSub(half, all(R{2}), all(R{1})));
  const auto is_small = hn::Abs(d) < all(R{0.5});
  return {hn::IfThenElse(is_small, small_excess(d), grown - hn::IfThenZeroElse(overflows, d)),
          all(R{0}) - hn::IfThenElse(is_small, small_expm1(d), grown)};
}

/// The same call with as few axes as its strides allow, and at least one, so that a short last axis costs nothing.
HWY_INLINE dropins::Call with_axes_merged(dropins::Call call) {
  const std::array arrays{&call.logits,          &call.second,   &call.weight, &call.mask,
                          &call.positive_weight, &call.upstream, &call.value,  &call.gradient};
  std::size_t last = 0;
  for (std::size_t k = 1; k < call.axes; ++k) {
    const auto size = static_cast<std::int64_t>(call.shape[k]);
    if (size == 1) continue;
    const auto continues = [&](const dropins::Array* x) { return x->strides[last] == x->strides[k] * size; };
    if (call.shape[last] == 1 || std::ranges::all_of(arrays, continues)) {
      call.shape[last] *= call.shape[k];
    } else {
      call.shape[++last] = call.shape[k];
    }
    for (dropins::Array* x : arrays) x->strides[last] = x->strides[k];
  }
  if (call.axes == 0) call.shape[0] = 1;
  call.axes = last + 1;
  call.settings.axis = -1;
  return call;
}

/// Its parts are pieces of the last axis.
template <class R>
class Elements {
 public:
  explicit Elements(const dropins::Call& call)
      : call_(with_axes_merged(call)),
        length_(call_.shape[call_.axes - 1]),
        width_(std::min(length_, kWidest)),
        pieces_((length_ + width_ - 1) / width_),
        sums_(size_of(call_) / length_ * pieces_) {
    if (call.settings.reduction == Reduction::mean) divisor_ = count();
    if (call.settings.reduction == Reduction::batchmean && call.axes > 0)
      divisor_ = static_cast<long double>(size_of(call)) / call.shape[call.axes - 1];
  }

  dropins::Status run(const dropins::Threads& threads) {
    share_out<R>(threads, sums_.size(), width_, kBuffers,
                 [&](std::size_t part, std::span<R> buffers) HWY_ATTR { run_part(part, buffers); });
    write_total<R>(call_, sums_, divisor_);
    return dropins::Status::done;
  }

 private:
  static constexpr std::size_t kWidest = 1024;  ///< so that the buffers stay in the first-level cache
  enum Buffer : std::uint8_t { kLogits, kSecond, kWeight, kMask, kPositive, kUpstream, kValue, kGradient, kBuffers };

  [[nodiscard]] std::size_t count() const {
    if (call_.mask.data == nullptr) return size_of(call_);
    std::size_t count = 0;
    for (std::size_t row = 0; row < sums_.size() / pieces_; ++row) {
      const Line<R> line = Position(call_, row).line<R>(call_.mask);
      for (std::size_t k = 0; k < length_; ++k) count += line.template integer<std::uint8_t>(k) != 0 ? 1 : 0;
    }
    return count;
  }

  void run_part(std::size_t part, std::span<R> buffers) {
    const Position row(call_, part / pieces_);
    const std::size_t first = part % pieces_ * width_;
    const std::size_t size = std::min(width_, length_ - first);
    const auto piece = [&](const dropins::Array& array) { return row.line<R>(array).from(first); };
    const auto buffer = [&](Buffer k) { return buffers.subspan(k * width_, size); };
    const auto read = [&](const dropins::Array& array, Buffer k)
                          HWY_ATTR { return array.data != nullptr ? piece(array).read(buffer(k)).data() : nullptr; };
    const R* logits = read(call_.logits, kLogits);
    const R* second = read(call_.second, kSecond);
    const R* weight = read(call_.weight, kWeight);
    const R* mask = read(call_.mask, kMask);
    const R* positive_weight = read(call_.positive_weight, kPositive);
    const R* upstream = read(call_.upstream, kUpstream);
    const auto element_at = [&, is_binary = call_.settings.op == Op::binary](auto at) HWY_ATTR {
      const Vector<R> x = at.load(logits, 0);
      const Vector<R> y = at.load(second, 0);
      if (!is_binary) return kl_estimator<R>(x, y);
      return binary_cross_entropy<R>(x, positive_weight != nullptr ? y * at.load(positive_weight, 0) : y,
                                     all(R{1}) - y);
    };
    const auto write_weighed = [&](std::span<R> output, auto entries) HWY_ATTR {
      each_vector<R>(size, kNoClass, [&](auto at) HWY_ATTR {
        const Vector<R> lanes = weight != nullptr ? entries(at) * at.load(weight, 0) : entries(at);
        at.store(mask != nullptr ? hn::IfThenZeroElse(at.load(mask, 0) == all(R{0}), lanes) : lanes, output.data());
      });
    };
    if (call_.value.data != nullptr) {
      const bool is_reduced = call_.settings.reduction != Reduction::none;
      const std::span<R> values = is_reduced ? buffer(kValue) : piece(call_.value).room(buffer(kValue));
      write_weighed(values, [&](auto at) HWY_ATTR { return element_at(at).value; });
      is_reduced ? void(sums_[part] = sum_of(values)) : piece(call_.value).write(values);
    }
    if (call_.gradient.data != nullptr) {
      const std::span<R> gradient = piece(call_.gradient).room(buffer(kGradient));
      write_weighed(gradient, [&, share = static_cast<R>(1 / divisor_)](auto at)
                                  HWY_ATTR { return element_at(at).slope * (at.load(upstream, 0) * all(share)); });
      piece(call_.gradient).write(gradient);
    }
  }

  /// It may overflow where the mean does not, and is then taken again.
  static long double sum_of(std::span<const R> values) {
    Vector<R> sums = all(R{0});
    each_vector<R>(values.size(), kNoClass, [&](auto at) HWY_ATTR { sums += at.load(values.data(), 0); });
    const R sum = total_of(sums);
    return std::isinf(sum) ? std::accumulate(values.begin(), values.end(), 0.0L) : sum;
  }

  long double divisor_ = 1;
  dropins::Call call_;
  std::size_t length_;
  std::size_t width_;
  std::size_t pieces_;  ///< of each row
  std::vector<long double> sums_;
};

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
