// StableMax (Prieto and others, 2025): softmax with exp(z) replaced by s(z) = 1 + z above zero and 1 / (1 - z) below.
// It is another function, so it asks to be judged by its own definition.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ulpgate/fixed.hpp"
#include "ulpgate/plugin.hpp"

namespace {

using ulpgate::Row;
using ulpgate::fixed::detail::sum;

template <class T>
class StableMax {
 public:
  using Real = ulpgate::fixed::Real<T>;

  explicit StableMax(const Row<T>& row)
      : row_(row),
        max_(wide(std::ranges::max(row.logits, {}, wide))),
        total_(sum(0, row.logits.size(), [&](std::size_t k) { return ratio(k); })) {}

  static Real wide(T x) { return static_cast<Real>(x); }

  [[nodiscard]] Real probability(std::size_t k) const { return ratio(k) / total_; }

  [[nodiscard]] Real log_probability(std::size_t k) const {
    if (probability(k) >= std::numeric_limits<Real>::min()) return std::log(probability(k));
    return log_s(wide(row_.logits[k])) - log_s(max_) - std::log(total_);
  }

  /// `entry` is the gradient by log s(z), whose own slope is 1 / (1 + |z|).
  template <class Entry>
  void write_gradient(Entry entry) const {
    for (std::size_t k = 0; k < row_.gradient.size(); ++k) {
      row_.gradient[k] = static_cast<T>(entry(k) / (1 + std::abs(wide(row_.logits[k]))));
    }
  }

 private:
  static Real log_s(Real z) { return std::copysign(std::log1p(std::abs(z)), z); }

  /// s(z) / s(max), so that the sum cannot overflow.
  [[nodiscard]] Real ratio(std::size_t k) const {
    const Real z = wide(row_.logits[k]);
    if (max_ < 0) return (1 - max_) / (1 - z);
    return (z < 0 ? 1 / (1 - z) : 1 + z) / (1 + max_);
  }

  const Row<T>& row_;
  Real max_;
  Real total_;
};

}  // namespace

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_format([&]<class T>() {
    const auto add = [&](const char* op, auto kernel) {
      const auto on_row = [kernel](const Row<T>& row) {
        kernel(row, StableMax<T>(row), [&](std::size_t k) { return StableMax<T>::wide(row.upstream[k]); });
      };
      plugin.add_rows<T>(op, on_row, ULPGATE_STABLEMAX);
    };
    add("softmax", [](const Row<T>& row, const StableMax<T>& s, auto v) {
      for (std::size_t k = 0; k < row.value.size(); ++k) row.value[k] = static_cast<T>(s.probability(k));
      const auto mean = sum(0, row.logits.size(), [&](std::size_t k) { return s.probability(k) * v(k); });
      s.write_gradient([&](std::size_t k) { return s.probability(k) * (v(k) - mean); });
    });
    add("log_softmax", [](const Row<T>& row, const StableMax<T>& s, auto v) {
      for (std::size_t k = 0; k < row.value.size(); ++k) row.value[k] = static_cast<T>(s.log_probability(k));
      const auto total = sum(0, row.logits.size(), v);
      s.write_gradient([&](std::size_t k) { return v(k) - s.probability(k) * total; });
    });
    add("cross_entropy", [](const Row<T>& row, const StableMax<T>& s, auto v) {
      const auto target = static_cast<std::size_t>(row.target);
      row.value[0] = static_cast<T>(0 - s.log_probability(target));
      s.write_gradient([&](std::size_t k) { return v(0) * (s.probability(k) - (k == target ? 1 : 0)); });
    });
  });
}
