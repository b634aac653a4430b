// Cross-entropy with a row in each lane, for rows that are too short to fill vectors, or whose classes lie far apart.
// Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_ACROSS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_ACROSS
#undef ULPGATE_DROPINS_ACROSS
#else
#define ULPGATE_DROPINS_ACROSS
#endif

#include <hwy/contrib/math/math-inl.h>

#include "ulpgate/highway/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

/// `table` holds the first class of every row, then the second, and so on. The gradient is written over it.
/// `factors` holds each row's upstream gradient, and gets its loss. The targets are whole numbers.
template <class R>
void cross_entropy_across_rows(std::span<R> table, std::span<const R> targets, std::span<R> factors) {
  const std::size_t rows = targets.size();
  const std::size_t classes = table.size() / rows;
  each_vector<R>(rows, kNoClass, [&](auto at) HWY_ATTR {
    const auto column = [&](std::size_t k) { return table.data() + k * rows; };
    const auto is_target = [target = at.load(targets.data(), 0)](std::size_t k)
                               HWY_ATTR { return target == all(static_cast<R>(k)); };
    Vector<R> high = all(kMasked<R>);
    for (std::size_t k = 0; k < classes; ++k) high = hn::Max(high, at.load(column(k), 0));
    Vector<R> picked = all(R{0});
    Vector<R> others = picked;
    for (std::size_t k = 0; k < classes; ++k) {
      const Vector<R> shifted = at.load(column(k), 0) - high;
      const Vector<R> terms = exponential(shifted);
      at.store(terms, column(k));
      picked = hn::IfThenElse(is_target(k), shifted, picked);
      others += hn::IfThenZeroElse(is_target(k), terms);
    }
    const Vector<R> own = exponential(picked);
    const Vector<R> scale = at.load(factors.data(), 0) / (own + others);
    for (std::size_t k = 0; k < classes; ++k)
      at.store(hn::IfThenElse(is_target(k), all(R{0}) - others, at.load(column(k), 0)) * scale, column(k));
    // A top target makes own - 1 exactly 0. Any other has a loss above log 2.
    at.store(hn::Log1p(kTag<R>, others + (own - all(R{1}))) - picked, factors.data());
  });
}

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
