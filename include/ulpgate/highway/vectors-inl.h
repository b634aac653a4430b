// A row as a series of vectors, and the arithmetic on them. Highway includes it once for each instruction set.
#if defined(ULPGATE_HIGHWAY_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_HIGHWAY_VECTORS
#undef ULPGATE_HIGHWAY_VECTORS
#else
#define ULPGATE_HIGHWAY_VECTORS
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

namespace hn = hwy::HWY_NAMESPACE;

template <class R>
inline constexpr hn::ScalableTag<R> kTag;
template <class R>
inline constexpr std::size_t kLanes = hn::MaxLanes(kTag<R>);
template <class R>
using Vector = hn::Vec<hn::ScalableTag<R>>;
template <class R>
inline constexpr R kMasked = -std::numeric_limits<R>::infinity();
inline constexpr std::size_t kNoClass = std::numeric_limits<std::size_t>::max();

template <class R>
HWY_INLINE Vector<R> all(R x) {
  return hn::Set(kTag<R>, x);
}

template <class V>
HWY_INLINE auto total_of(V lanes) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), lanes));
}

/// A vector that lies inside the row.
template <class R>
struct Whole {
  [[nodiscard]] HWY_INLINE Vector<R> load(const R* row, R /*filler*/) const { return hn::LoadU(kTag<R>, row + start); }
  HWY_INLINE void store(Vector<R> lanes, R* row) const { hn::StoreU(lanes, kTag<R>, row + start); }

  std::size_t start;
};

/// One in which `filler` stands for the class `skipped`, and for what is past the end.
template <class R>
struct Partial {
  [[nodiscard]] HWY_INLINE Vector<R> load(const R* row, R filler) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    std::array<R, kLanes<R>> lanes{};
    for (std::size_t k = 0; k < lanes.size(); ++k)
      lanes[k] = k < count && start + k != skipped ? row[start + k] : filler;
    return hn::LoadU(kTag<R>, lanes.data());
#else
    const std::size_t lane = std::min(skipped - start, kLanes<R>);  // one before `start` wraps around
    const auto is_skipped = hn::AndNot(hn::FirstN(kTag<R>, lane), hn::FirstN(kTag<R>, lane + 1));
    const auto is_taken = hn::AndNot(is_skipped, hn::FirstN(kTag<R>, count));
    return hn::IfThenElse(is_taken, hn::MaskedLoad(is_taken, kTag<R>, row + start), all(filler));
#endif
  }
  HWY_INLINE void store(Vector<R> vector, R* row) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    std::array<R, kLanes<R>> lanes{};
    hn::StoreU(vector, kTag<R>, lanes.data());
    std::copy_n(lanes.data(), count, row + start);
#else
    hn::BlendedStore(vector, hn::FirstN(kTag<R>, count), kTag<R>, row + start);
#endif
  }

  std::size_t start;
  std::size_t count;
  std::size_t skipped;
};

/// Calls `visit` with each Whole or Partial vector of a row.
template <class R, class Visit>
HWY_INLINE void each_vector(std::size_t classes, std::size_t skipped, Visit visit) {
  const std::size_t whole_end = classes / kLanes<R> * kLanes<R>;
  for (std::size_t start = 0; start < classes; start += kLanes<R>) {
    const std::size_t end = skipped >= start ? std::min(whole_end, skipped / kLanes<R> * kLanes<R>) : whole_end;
    for (; start < end; start += kLanes<R>) visit(Whole<R>{start});
    if (start < classes) visit(Partial<R>{start, std::min(kLanes<R>, classes - start), skipped});
  }
}

/// The first class with the largest number. If there is a NaN, any class.
template <class R>
std::size_t top_of(std::span<const R> row) {
  constexpr std::size_t kStretch = 16 * kLanes<R>;
  R max = kMasked<R>;
  std::size_t first = 0;
  std::size_t start = 0;
  for (; start + kStretch <= row.size(); start += kStretch) {
    const auto four = [&](std::size_t group) HWY_ATTR {
      const auto at = [&](std::size_t k)
                          HWY_ATTR { return hn::LoadU(kTag<R>, &row[start + (4 * group + k) * kLanes<R>]); };
      return hn::Max(hn::Max(at(0), at(1)), hn::Max(at(2), at(3)));
    };
    const Vector<R> largest = hn::Max(hn::Max(four(0), four(1)), hn::Max(four(2), four(3)));
    if (hn::AllFalse(kTag<R>, largest > all(max))) continue;
    max = hn::GetLane(hn::MaxOfLanes(kTag<R>, largest));
    first = start;
  }
  Vector<R> rest = all(kMasked<R>);
  each_vector<R>(row.size() - start, kNoClass,
                 [&](auto at) HWY_ATTR { rest = hn::Max(rest, at.load(row.data() + start, kMasked<R>)); });
  if (!hn::AllFalse(kTag<R>, rest > all(max))) {
    max = hn::GetLane(hn::MaxOfLanes(kTag<R>, rest));
    first = start;
  }
  for (; first < row.size(); first += kLanes<R>) {
    const Partial<R> at{first, std::min(kLanes<R>, row.size() - first), kNoClass};
    const auto lane = hn::FindFirstTrue(kTag<R>, at.load(row.data(), kMasked<R>) == all(max));
    if (lane >= 0 && static_cast<std::size_t>(lane) < at.count) return first + static_cast<std::size_t>(lane);
  }
  return 0;
}

/// The sum of x^(k - kFrom) / k! for k from kFrom to kTo.
template <int kFrom, int kTo, class V>
HWY_INLINE V taylor(V x) {
  constexpr auto kCoefficient = [] {
    double factorial = 1;
    for (int k = 2; k <= kFrom; ++k) factorial *= k;
    return static_cast<hn::TFromV<V>>(1 / factorial);
  }();
  if constexpr (kFrom == kTo) {
    return all(kCoefficient);
  } else {
    return hn::MulAdd(taylor<kFrom + 1, kTo>(x), x, all(kCoefficient));
  }
}

/// For x up to log(max / 2). It is 2^n exp(r) with |r| <= log(2) / 2, where the series is cut off at 3 roundings.
/// Reducing x in one step costs at most 1.3 roundings of x, beside the one that x has from subtracting the maximum.
/// Flushes subnormals.
template <class V>
HWY_INLINE V exponential(V x) {
  using R = hn::TFromV<V>;
  constexpr int kFraction = std::numeric_limits<R>::digits - 1;
  constexpr int kBias = std::numeric_limits<R>::max_exponent - 1;
  // Adding this rounds to a whole number, and leaves the biased exponent in the last bits.
  const V anchor = all(static_cast<R>(3ULL << (kFraction - 1)) + kBias);
  const V biased = hn::MulAdd(x, all(std::numbers::log2e_v<R>), anchor);
  const V r = hn::NegMulAdd(biased - anchor, all(std::numbers::ln2_v<R>), x);
  const auto bits = hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), biased);
  const V power = hn::BitCast(kTag<R>, hn::ShiftLeft<kFraction>(bits));
  const V series = taylor<0, (sizeof(R) == 4 ? 6 : 12)>(r);
  return hn::IfThenZeroElse(x < all((1 - kBias) * std::numbers::ln2_v<R>), series * power);
}

/// (expm1(x) - x) / x^2 for |x| <= 1/2. The series is cut off at under a rounding, and a quarter of one of expm1(x).
template <class V>
HWY_INLINE V excess_over_square(V x) {
  return taylor<2, (sizeof(hn::TFromV<V>) == 4 ? 8 : 15)>(x);
}

/// For |x| <= 1/2.
template <class V>
HWY_INLINE V small_expm1(V x) {
  return hn::MulAdd(x * x, excess_over_square(x), x);
}

/// expm1(x) - x for |x| <= 1/2.
template <class V>
HWY_INLINE V small_excess(V x) {
  return x * x * excess_over_square(x);
}

/// For x <= 0.
template <class V>
HWY_INLINE V negative_expm1(V x) {
  using R = hn::TFromV<V>;
  return hn::IfThenElse(x > all(R{-0.5}), small_expm1(x), exponential(x) - all(R{1}));
}

/// A class of weight 0 adds nothing, even if it is masked.
template <class V>
HWY_INLINE V weighted(V weight, V term) {
  return hn::IfThenZeroElse(weight == hn::Zero(hn::DFromV<V>()), weight * term);
}

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
