// One call of an implementation: what goes in and what comes out.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/core/call/layout.hpp"
#include "src/core/call/options.hpp"

namespace ulpgate {

inline constexpr std::size_t kMaxClasses = std::size_t{1} << 20U;
/// A generated batch holds at most this many distinct logits, and a larger call is a large one.
inline constexpr std::size_t kMaxBatchLogits = std::size_t{1} << 21U;
/// In one call of saved logits, and so in a witness.
inline constexpr std::size_t kMaxSavedLogits = std::size_t{1} << 25U;
/// In a tiled call.
inline constexpr std::size_t kMaxCallLogits = std::size_t{1} << 32U;

/// What leaves a call with no agreed answer. The odd row is row 1.
enum class Oddity : std::uint8_t { none, no_rows, ignored_mask, stray_target };
inline constexpr std::array<std::string_view, 4> kOddityNames{"", "no_rows", "ignored_masked_row",
                                                              "target_out_of_range"};
constexpr std::string_view name_of(Oddity oddity) { return kOddityNames.at(static_cast<std::size_t>(oddity)); }

/// What a call is to give in place of the usual outputs. The teacher's gradient and the second derivative along a
/// direction stand for the gradient. Forward mode's tangent stands for the value, and comes with no gradient.
enum class Derivative : std::uint8_t { none, teacher, forward, second };
inline constexpr std::array<std::string_view, 4> kDerivativeNames{"", "teacher", "forward", "second"};
constexpr std::string_view name_of(Derivative derivative) {
  return kDerivativeNames.at(static_cast<std::size_t>(derivative));
}

inline constexpr Input kDirectionInput{"direction", Role::direction};

/// The inputs, row-major and rounded to the format.
struct Batch {
  const Op* op = kOps.data();
  const Format* format = &kFp32;
  std::size_t rows = 0;
  std::size_t classes = 0;
  std::vector<double> logits;
  std::vector<double> second;  ///< labels or teacher logits
  std::vector<std::int64_t> targets;
  std::vector<double> upstream;  ///< the same in every row, under a reduction
  Options options;
  Layout layout;
  /// If not 0, the call has this many rows, each a copy of one of the batch's. That keeps the oracle cheap.
  std::size_t tiled_rows = 0;
  /// The lengths of the axes of rows, if a user chose them. They count only while their product is the call's rows.
  std::vector<std::size_t> row_axes;
  /// A plain call on zeros of this shape comes just before; on matrices, this call in a plain layout.
  std::optional<Extent> earlier;
  Oddity oddity = Oddity::none;
  const Format* second_format = nullptr;  ///< of the labels or the teacher, if not that of the logits
  Derivative derivative = Derivative::none;
  std::vector<double> direction;  ///< in which the logits move, for forward mode and the second derivative
  /// An op on matrices has these, and of the arrays above only the targets. operands.hpp has its functions.
  Matrices matrices;

  /// Calls `visit(input, array)` for each tensor that the call takes. `array` points to the member that holds it.
  template <class Visit>
  void each_input(Visit visit) const {
    visit(kLogitsInput, &Batch::logits);
    if (op->takes(Role::target)) visit(op->second, &Batch::targets);
    if (op->has_second_row()) visit(op->second, &Batch::second);
    visit(Input{"upstream", Role::upstream, op->shape}, &Batch::upstream);
    if (derivative >= Derivative::forward) visit(kDirectionInput, &Batch::direction);
  }
  [[nodiscard]] std::size_t width_of(const Input& input) const { return input.shape == Shape::per_class ? classes : 1; }
  [[nodiscard]] const Format& format_of(const Input& input) const {
    return input.role == op->second.role && second_format != nullptr ? *second_format : *format;
  }
  /// The largest number that the formats of all inputs hold.
  [[nodiscard]] double largest() const { return std::min(format->largest(), format_of(op->second).largest()); }

  /// Sizes the arrays that the op has, and empties the others.
  void resize(std::size_t new_rows, std::size_t new_classes);
  void round();
  /// After the options have changed: a target that is neither a class nor ignored becomes class 0, and a reduction
  /// gets one upstream gradient.
  void mend_for_options();
  /// A call of these rows alone.
  [[nodiscard]] Batch slice(std::size_t first_row, std::size_t count) const;
  /// A call of these rows, in this order.
  [[nodiscard]] Batch with_rows(std::span<const std::size_t> kept) const;
  /// The same call with only these classes and their weights. A target that is not kept becomes class 0.
  [[nodiscard]] Batch with_classes(std::span<const std::size_t> kept) const;
  /// Both must have the same width.
  void append(const Batch& more);
  /// Throws InputError unless the sizes, targets, labels, upstream gradients and options make a valid call.
  void validate() const;

  [[nodiscard]] std::size_t values_per_row() const { return op->shape == Shape::per_class ? classes : 1; }
  [[nodiscard]] bool is_ignored(std::size_t row) const { return !targets.empty() && options.ignores(targets[row]); }
  [[nodiscard]] bool is_all_ignored() const;
  /// Whether the one value stands for several rows or elements.
  [[nodiscard]] bool has_total() const { return options.reduces() && call_rows() * values_per_row() > 1; }
  /// What a mean divides by.
  [[nodiscard]] MeanOver mean_over() const {
    return options.reduction() == Reduction::batchmean ? MeanOver::rows
                                                       : static_cast<MeanOver>(options[Option::mean_over]);
  }

  [[nodiscard]] bool is_tiled() const { return tiled_rows > rows; }
  [[nodiscard]] std::size_t call_rows() const { return is_tiled() ? tiled_rows : rows; }
  [[nodiscard]] std::size_t call_logits() const { return matrices.batch * matrices.heads() * call_rows() * classes; }
  /// Whether a 32-bit index cannot reach its end.
  [[nodiscard]] bool is_huge() const { return call_logits() > kMaxCallLogits / 2 && !op->is_on_matrices(); }
  /// The row that a row of the call is a copy of. Each tile but the first is rotated by a hash of its number, so that
  /// no period hides a row that is read from the wrong place.
  [[nodiscard]] std::size_t source_of(std::size_t call_row) const {
    return (call_row + ((call_row / rows * 2654435761U) >> 16U)) % rows;
  }
  [[nodiscard]] double copies_of(std::size_t row) const;

  bool operator==(const Batch&) const = default;
};

/// Row `row` of an array that has `rows` of them. It is empty if the array is.
template <class Array>
auto row_of(Array& array, std::size_t rows, std::size_t row) {
  const std::size_t width = array.size() / rows;
  return std::span(array).subspan(row * width, width);
}

enum Output : std::uint8_t { kValue, kGradient };
inline constexpr std::array kOutputs{kValue, kGradient};
inline constexpr std::array<std::string_view, 2> kOutputNames{"value", "gradient"};

/// For readers. In files, the derivative has a key of its own.
constexpr std::string_view name_of(Output output, Derivative derivative) {
  if (derivative == Derivative::forward) return "tangent";
  if (derivative == Derivative::none || output == kValue) return kOutputNames[output];
  return derivative == Derivative::teacher ? "teacher's gradient" : "second derivative";
}

template <class T>
using PerOutput = std::array<T, 2>;

/// The gradient is empty if the implementation has none.
using Outputs = PerOutput<std::vector<double>>;

}  // namespace ulpgate
