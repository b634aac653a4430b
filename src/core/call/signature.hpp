// What an implementation declares.
#pragma once

#include "src/core/call/batch.hpp"
#include "src/core/call/scope.hpp"

namespace ulpgate {

/// All that generators and judge know of an implementation of one op in one format.
struct Signature {
  const Op* op = kOps.data();
  const Format* format = &kFp32;
  PerOutput<const Format*> output_format{&kFp32, &kFp32};  ///< null for the gradient if there is none
  bool stablemax = false;
  bool overwrites_inputs = false;
  bool compiles_each_shape = false;  ///< so that a new shape costs as much as millions of logits

  Options options;            ///< built in, or passed to every call
  OptionSet accepted;         ///< the options that a call is told
  OptionSet varied;           ///< those of them that may differ from `options`
  Set<Reduction> reductions;  ///< that it accepts
  Set<Ability> abilities;
  Axes axes;
  std::size_t classes = 0;             ///< the only width that it takes, or 0
  Extent limit;                        ///< the most that it is meant for; 0 for no limit
  bool compiles_each_variant = false;  ///< so that a new option or layout costs seconds
  /// As in Batch.
  const Format* second_format = nullptr;
  Derivative derivative = Derivative::none;
  Scope scope;
  const Format* lse_format = nullptr;  ///< of attention that returns its log-sum-exp
  std::size_t parts = 1;               ///< the ranks that the classes are split over
  bool takes_uneven_parts = false;

  static Signature plain(const Op& op, const Format& format) { return {&op, &format, {&format, &format}}; }

  [[nodiscard]] bool has(Output output) const { return output_format[output] != nullptr; }
  /// The value that comes with a further derivative is the plain call's to judge.
  [[nodiscard]] bool judges(Output output) const {
    return has(output) && (output == kGradient || derivative == Derivative::none || derivative == Derivative::forward);
  }
  [[nodiscard]] const Format& format_of_second() const { return second_format != nullptr ? *second_format : *format; }
  /// Whether a common offset leaves the value unchanged, so that the gradient sums to zero.
  [[nodiscard]] bool shift_invariant(const Options& with) const {
    return op->shift_invariant && !stablemax && !with.has(Option::softcap) && !with.has(Option::z_loss);
  }
  [[nodiscard]] bool takes(const Layout& layout) const;
  [[nodiscard]] bool takes(Oddity oddity) const;
  [[nodiscard]] bool compiles() const { return compiles_each_shape || compiles_each_variant; }
  /// The nearest shape that it takes.
  [[nodiscard]] Extent fitted(Extent wanted) const;
  /// After calls of these shapes, torch.compile gives a call on rows the code that it has made for the second.
  [[nodiscard]] std::array<Extent, 2> other_shapes(const Batch& batch) const;
  /// Whether it is meant for a call of this shape.
  [[nodiscard]] bool fits(const Batch& batch) const;
  /// Which declared limit a call is outside, if it does not fit.
  [[nodiscard]] std::string misfit(const Batch& batch) const;
  /// How many classes each rank gets. They are uneven at some widths, if it takes that.
  [[nodiscard]] std::vector<std::size_t> widths_of_parts(std::size_t width) const;
  /// The same code, called for a further derivative.
  [[nodiscard]] Signature for_derivative(Derivative wanted) const;
  /// With only the outputs of this call.
  [[nodiscard]] Signature for_call(const Batch& batch) const;

  /// Sets all of a batch but its arrays to that of a plain call.
  void stamp(Batch& batch) const;
  /// Mends an edited batch of the right width: its options, its layout and its logits, and the arrays that depend on
  /// those.
  void conform(Batch& batch) const;
  /// A batch of zeros with an upstream gradient of one.
  [[nodiscard]] Batch blank_batch(std::size_t rows, std::size_t width) const;
  [[nodiscard]] Batch blank_batch(Extent shape) const { return blank_batch(shape.rows, shape.classes); }
  /// For a batch that has an earlier call.
  [[nodiscard]] Batch call_before(const Batch& batch) const;
  [[nodiscard]] std::size_t output_size(Output output, const Batch& batch) const;
  bool operator==(const Signature&) const = default;
};

}  // namespace ulpgate
