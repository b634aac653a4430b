#include "reports/reproducer/array.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ulpgate::reports::reproducer {
namespace {

constexpr std::size_t kShortestStretch = 5;
constexpr std::size_t kLongestPlainDecimal = 8;

bool repeats_after(std::span<const double> numbers, std::size_t period) {
  return numbers.size() % period == 0 &&
         std::memcmp(numbers.data(), numbers.data() + period, (numbers.size() - period) * sizeof(double)) == 0;
}

std::vector<Stretch> stretches_of(std::span<const double> numbers) {
  std::vector<Stretch> stretches;
  for (std::size_t first = 0, end = 0; first < numbers.size(); first = end) {
    const auto bits = std::bit_cast<std::uint64_t>(numbers[first]);
    while (end < numbers.size() && std::bit_cast<std::uint64_t>(numbers[end]) == bits) ++end;
    const std::size_t count = end - first;
    const bool coded = count >= kShortestStretch;
    stretches.insert(stretches.end(), coded ? 1 : count, {numbers[first], coded ? count : 1});
  }
  return stretches;
}

/// Each axis but the last takes the least factor that leaves more than one row, or else 1.
std::vector<std::size_t> spread_over(std::size_t axes, std::size_t rows) {
  std::vector<std::size_t> shape;
  while (shape.size() + 1 < axes) {
    std::size_t factor = 2;
    while (factor * factor <= rows && rows % factor != 0) ++factor;
    rows /= shape.emplace_back(factor * factor <= rows ? factor : 1);
  }
  shape.push_back(rows);
  return shape;
}

}  // namespace

// The shape and the strides are those of src/runner/geometry.cpp. A test holds the two together.
Array::Array(std::string_view name, const Format* format, std::span<const double> numbers, std::size_t rows,
             std::size_t classes, const Layout& layout, View view)
    : name(name), format(format), view(view), rows(rows > 0 ? rows * layout.tiles : 1), width(std::max(classes, 1UL)) {
  if (rows > 0) shape = spread_over(layout.axes.of_rows(), this->rows);
  if (classes > 0) {
    class_axis = rows > 0 ? layout.axes.before : 0;
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(class_axis), classes);
  }

  const bool equal_rows = !numbers.empty() && repeats_after(numbers, width);
  const bool equal_classes = equal_rows && repeats_after(numbers, 1);
  strides.resize(shape.size());
  std::size_t stride = view == View::stepped ? 2 : 1;
  for (std::size_t turn = 0; turn < shape.size(); ++turn) {
    const std::size_t axis = view == View::transposed ? turn : shape.size() - 1 - turn;
    if (view == View::expanded && (axis == class_axis ? equal_classes : equal_rows)) continue;
    strides[axis] = stride;
    const std::size_t padding = turn == 0 ? 3 : 1;
    stride *= shape[axis] + (view == View::padded ? padding : 0);
  }

  if (numbers.empty()) return;
  period = rows < kShortestStretch ? numbers.size() : width;
  while (!repeats_after(numbers, period)) period += width;
  stretches = stretches_of(numbers.first(period));
}

std::size_t Array::extent() const {
  std::size_t last = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

std::size_t Array::gaps() const { return view == View::expanded ? 0 : extent() - size(); }

std::string decimal(double x, const Format& format) {
  std::string text = kFp64.shortest(x);
  if (text.size() > kLongestPlainDecimal && &format != &kFp64) {
    const std::string shorter = format.shortest(x);
    if (format.round(kFp32.round(std::strtod(shorter.c_str(), nullptr))) == x) text = shorter;
  }
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace ulpgate::reports::reproducer
