// Rows of any format and stride, as packed rows of float or double. Highway includes it once for each instruction set.
#if defined(ULPGATE_DROPINS_ARRAYS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_ARRAYS
#undef ULPGATE_DROPINS_ARRAYS
#else
#define ULPGATE_DROPINS_ARRAYS
#endif

#include "src/dropins/call.hpp"
#include "ulpgate/half.hpp"
#include "ulpgate/highway/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

/// Calls `visit` with the array's data as a pointer of its type, which is not that of targets.
template <class Visit>
HWY_INLINE void with_numbers(const dropins::Array& array, Visit visit) {
  if (array.format == ULPGATE_FP32) return visit(static_cast<float*>(array.data));
  if (array.format == ULPGATE_BF16) return visit(static_cast<BFloat16*>(array.data));
  if (array.format == ULPGATE_FP16) return visit(static_cast<Float16*>(array.data));
  if (array.format == ULPGATE_UINT8) return visit(static_cast<std::uint8_t*>(array.data));
  visit(static_cast<double*>(array.data));
}

/// To nearest and even.
template <class T, class R>
HWY_INLINE T rounded(R x) {
  if constexpr (std::is_same_v<T, BFloat16> && std::is_same_v<R, float>) {
    // In integers, so that a loop of them is vectorised.
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t nearest = std::isnan(x) ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;
    return std::bit_cast<BFloat16>(static_cast<std::uint16_t>(nearest));
  } else {
    return static_cast<T>(x);
  }
}

/// Converts packed numbers. Without F16C, Highway's own fp16 neither rounds to nearest nor keeps infinities.
template <class From, class To>
void convert(const From* from, To* to, std::size_t count) {
  std::size_t k = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
  if constexpr (std::is_same_v<From, Float16> && std::is_same_v<To, float>) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(from);
    for (; k + kLanes<float> <= count; k += kLanes<float>)
      hn::StoreU(hn::PromoteTo(kTag<float>, hn::LoadU(kHalves, halves + k)), kTag<float>, to + k);
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Float16>) {
    auto* halves = reinterpret_cast<hwy::float16_t*>(to);
    for (; k + kLanes<float> <= count; k += kLanes<float>)
      hn::StoreU(hn::DemoteTo(kHalves, hn::LoadU(kTag<float>, from + k)), kHalves, halves + k);
  }
#endif
  for (; k < count; ++k) to[k] = rounded<To>(from[k]);
}

/// Numbers of an array, `stride` apart.
template <class R>
struct Line {
  [[nodiscard]] R first() const {
    R number = 0;
    with_numbers(*array, [&](const auto* numbers) HWY_ATTR { number = static_cast<R>(numbers[offset]); });
    return number;
  }

  template <class Integer>
  [[nodiscard]] std::int64_t integer(std::size_t k) const {
    return static_cast<const Integer*>(array->data)[from(k).offset];
  }

  [[nodiscard]] Line from(std::size_t k) const {
    return {array, offset + static_cast<std::int64_t>(k) * stride, stride};
  }

  /// The array's own memory if that will serve, and else `buffer`.
  [[nodiscard]] std::span<R> room(std::span<R> buffer) const {
    const bool serves = stride == 1 && array->format == (std::is_same_v<R, float> ? ULPGATE_FP32 : ULPGATE_FP64);
    return serves ? std::span(static_cast<R*>(array->data) + offset, buffer.size()) : buffer;
  }

  void copy_to(std::span<R> row) const {
    with_numbers(*array, [&](const auto* numbers) HWY_ATTR {
      if (stride == 0) return void(std::ranges::fill(row, static_cast<R>(numbers[offset])));
      if (stride == 1) return convert(numbers + offset, row.data(), row.size());
      for (std::int64_t k = 0; k < std::ssize(row); ++k) row[k] = static_cast<R>(numbers[offset + k * stride]);
    });
  }

  [[nodiscard]] std::span<const R> read(std::span<R> buffer) const {
    const std::span<R> row = room(buffer);
    if (row.data() == buffer.data()) copy_to(row);
    return row;
  }

  void write(std::span<const R> row) const {
    with_numbers(*array, [&]<class T>(T* numbers) HWY_ATTR {
      if (static_cast<const void*>(numbers + offset) == row.data()) return;
      if (stride == 1) return convert(row.data(), numbers + offset, row.size());
      for (std::int64_t k = 0; k < std::ssize(row); ++k) numbers[offset + k * stride] = rounded<T>(row[k]);
    });
  }

  const dropins::Array* array;
  std::int64_t offset;
  std::int64_t stride;
};

/// A row's position along every axis but that of the classes. Rows are counted in row-major order.
class Position {
 public:
  Position(const dropins::Call& call, std::size_t row) : axes_(call.axes - 1), axis_(call.axes + call.settings.axis) {
    for (std::size_t k = axes_; k-- > 1;) {
      const std::size_t size = call.shape[among_logits(k)];
      indices_[k] = static_cast<std::int64_t>(row % size);
      row /= size;
    }
    indices_[0] = static_cast<std::int64_t>(row);
  }

  /// In an array that has one element for each row: this row's, and those that follow along the last axis.
  template <class R>
  [[nodiscard]] Line<R> numbers(const dropins::Array& array) const {
    std::int64_t offset = 0;
    for (std::size_t k = 0; k < axes_; ++k) offset += indices_[k] * array.strides[k];
    return {&array, offset, axes_ > 0 ? array.strides[axes_ - 1] : 0};
  }

  /// In an array of the logits' shape.
  template <class R>
  [[nodiscard]] Line<R> line(const dropins::Array& array) const {
    std::int64_t offset = 0;
    for (std::size_t k = 0; k < axes_; ++k) offset += indices_[k] * array.strides[among_logits(k)];
    return {&array, offset, array.strides[axis_]};
  }

  /// Likewise, class k of this row and of those that follow along the last axis of rows.
  template <class R>
  [[nodiscard]] Line<R> column(const dropins::Array& array, std::size_t k) const {
    return {&array, line<R>(array).from(k).offset, array.strides[among_logits(axes_ - 1)]};
  }

 private:
  [[nodiscard]] std::size_t among_logits(std::size_t k) const { return k < axis_ ? k : k + 1; }

  std::size_t axes_;
  std::size_t axis_;
  std::array<std::int64_t, dropins::kMostAxes> indices_{};
};

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
