// The ops, and all that each declares about itself. Its formulas are in oracles/ops/<name>.inl.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "src/core/call/option.hpp"

namespace ulpgate {

/// Whether a row's classes share one softmax, or each element stands alone. The last two are on matrices: their logits
/// are a product, and are never seen.
enum class Domain : std::uint8_t { rows, elements, linear, attention };

/// What a tensor of a call is.
enum class Role : std::uint8_t { none, logits, target, labels, teacher, upstream, weight, direction, value, gradient };

/// The dims of a tensor: [rows, classes] or [rows].
enum class Shape : std::uint8_t { per_class, per_row };

struct Input {
  std::string_view name;  ///< in flags and files
  Role role = Role::none;
  Shape shape = Shape::per_class;
};

inline constexpr Input kLogitsInput{"logits", Role::logits};
inline constexpr Input kTargetInput{"target", Role::target, Shape::per_row};
inline constexpr Input kLabelsInput{"labels", Role::labels};
inline constexpr Input kTeacherInput{"teacher", Role::teacher};

struct Op {
  std::string_view name;
  Domain domain = Domain::rows;
  Input second;                  ///< what it takes beside the logits, if anything
  Shape shape = Shape::per_row;  ///< of the value
  OptionSet options;

  double lowest = 0;  ///< the range of the value
  double highest = kInfinity;
  double all_masked = kNan;     ///< the value of a row of -inf, or NaN if there is no agreed one
  bool shift_invariant = true;  ///< a common offset leaves the value unchanged, so the gradient sums to zero
  /// The sign of a confident, right prediction's small gradient at its top class. It is 0 if that is not small.
  int top_gradient_sign = -1;
  bool top_value_vanishes = true;    ///< the value of such a prediction is small too
  bool zero_at_teacher = false;      ///< the value vanishes with the gradient, where student = teacher
  bool mean_counts_classes = false;  ///< PyTorch's `mean` divides by rows x classes
  bool has_stablemax = false;

  /// For readers: of logits z, q = softmax(z), and the labels or the teacher's softmax p. Those of elements name
  /// their inputs.
  std::string_view formula;
  std::string_view gradient_formula;
  std::string_view drop_in;  ///< its function in ulpgate.torch and ulpgate.jax, if there is one

  [[nodiscard]] constexpr bool takes(Role role) const { return second.role == role; }
  [[nodiscard]] bool has_second_row() const { return takes(Role::labels) || takes(Role::teacher); }
  [[nodiscard]] bool is_elementwise() const { return domain == Domain::elements; }
  [[nodiscard]] bool is_on_matrices() const { return domain >= Domain::linear; }
  [[nodiscard]] bool is_attention() const { return domain == Domain::attention; }
  /// Whether its value is a row's whole distribution. An upstream gradient of 1 at one class then makes it a loss.
  [[nodiscard]] bool gives_distribution() const { return domain == Domain::rows && shape == Shape::per_class; }
};

inline constexpr OptionSet kScalingOptions{Option::temperature, Option::softcap, Option::softcap_masks};
inline constexpr OptionSet kReducingOptions{Option::reduction, Option::mean_over};
inline constexpr OptionSet kLossOptions = kScalingOptions | kReducingOptions;
inline constexpr OptionSet kLabelOptions =
    kLossOptions | OptionSet{Option::label_smoothing, Option::weight, Option::z_loss};
inline constexpr OptionSet kTeacherOptions = kLossOptions | OptionSet{Option::temperature_squared};

inline constexpr std::string_view kCrossEntropyFormula = "-sum(p * log(q)), over the classes with p > 0";

inline constexpr std::array kOps{
    Op{.name = "softmax",
       .shape = Shape::per_class,
       .options = kScalingOptions,
       .highest = 1,
       .top_gradient_sign = 1,
       .top_value_vanishes = false,
       .has_stablemax = true,
       .formula = "q",
       .gradient_formula = "q * (upstream - sum(q * upstream))",
       .drop_in = "softmax"},
    Op{.name = "log_softmax",
       .shape = Shape::per_class,
       .options = kScalingOptions,
       .lowest = -kInfinity,
       .highest = 0,
       .top_gradient_sign = 1,
       .has_stablemax = true,
       .formula = "log(q)",
       .gradient_formula = "upstream - q * sum(upstream)",
       .drop_in = "log_softmax"},
    Op{.name = "logsumexp",
       .options = kLossOptions,
       .lowest = -kInfinity,
       .all_masked = -kInfinity,
       .shift_invariant = false,
       .top_gradient_sign = 0,
       .top_value_vanishes = false,
       .formula = "log(sum(exp(z)))",
       .gradient_formula = "upstream * q"},
    Op{.name = "cross_entropy",
       .second = kTargetInput,
       .options = kLabelOptions | OptionSet{Option::ignore_index, Option::smoothing_over},
       .has_stablemax = true,
       .formula = kCrossEntropyFormula,
       .gradient_formula = "upstream * (q - p)",
       .drop_in = "cross_entropy"},
    Op{.name = "soft_cross_entropy",
       .second = kLabelsInput,
       .options = kLabelOptions | OptionSet{Option::temperature_squared},
       .has_stablemax = true,
       .formula = kCrossEntropyFormula,
       .gradient_formula = "upstream * (q * sum(p) - p)",
       .drop_in = "cross_entropy"},
    Op{.name = "distillation",
       .second = kTeacherInput,
       .options = kTeacherOptions,
       .top_value_vanishes = false,
       .formula = kCrossEntropyFormula,
       .gradient_formula = "upstream * (q - p)",
       .drop_in = "distillation"},
    Op{.name = "kl_divergence",
       .second = kTeacherInput,
       .options = kTeacherOptions,
       .top_value_vanishes = false,
       .zero_at_teacher = true,
       .mean_counts_classes = true,
       .formula = "sum(p * log(p / q)), over the classes with p > 0",
       .gradient_formula = "upstream * (q - p)",
       .drop_in = "kl_divergence"},
    Op{.name = "reverse_kl",
       .second = kTeacherInput,
       .options = kTeacherOptions,
       .top_value_vanishes = false,
       .zero_at_teacher = true,
       .mean_counts_classes = true,
       .formula = "sum(q * log(q / p)), over the classes with q > 0",
       .gradient_formula = "upstream * q * (log(q / p) - value)",
       .drop_in = "reverse_kl"},
    Op{.name = "jsd",
       .second = kTeacherInput,
       .options = kTeacherOptions | OptionSet{Option::beta},
       .top_value_vanishes = false,
       .zero_at_teacher = true,
       .mean_counts_classes = true,
       .formula = "beta * sum(p * log(p / m)) + (1 - beta) * sum(q * log(q / m)), for m = beta * p + (1 - beta) * q",
       .gradient_formula = "upstream * (1 - beta) * q * (log(q / m) - sum(q * log(q / m)))",
       .drop_in = "jsd"},
    Op{.name = "entropy",
       .options = kLossOptions,
       .formula = "-sum(q * log(q)), over the classes with q > 0",
       .gradient_formula = "-upstream * q * (log(q) + value)",
       .drop_in = "entropy"},
    Op{.name = "token_log_probability",
       .second = kTargetInput,
       .options = kLossOptions | OptionSet{Option::ignore_index},
       .lowest = -kInfinity,
       .highest = 0,
       .top_gradient_sign = 1,
       .formula = "log(q) at the target",
       .gradient_formula = "upstream * (p - q)",
       .drop_in = "token_log_probability"},
    Op{.name = "binary_cross_entropy",
       .domain = Domain::elements,
       .second = kLabelsInput,
       .shape = Shape::per_class,
       .options = kReducingOptions,
       .shift_invariant = false,
       .mean_counts_classes = true,
       .formula = "-labels * log(sigmoid(logits)) - (1 - labels) * log(sigmoid(-logits))",
       .gradient_formula = "upstream * (sigmoid(logits) - labels)",
       .drop_in = "binary_cross_entropy"},
    Op{.name = "kl_estimator",
       .domain = Domain::elements,
       .second = kTeacherInput,
       .shape = Shape::per_class,
       .options = kReducingOptions,
       .shift_invariant = false,
       .top_gradient_sign = 0,
       .top_value_vanishes = false,
       .zero_at_teacher = true,
       .mean_counts_classes = true,
       .formula = "exp(d) - d - 1, for d = teacher - logits",
       .gradient_formula = "upstream * (1 - exp(d))",
       .drop_in = "kl_estimator"},
};

/// Their tensors are in operands.cpp, and their formulas in oracles/matrices.
inline constexpr std::array kMatrixOps{
    Op{.name = "linear_cross_entropy",
       .domain = Domain::linear,
       .second = kTargetInput,
       .options = kLabelOptions | OptionSet{Option::ignore_index, Option::smoothing_over, Option::bias},
       .formula = kCrossEntropyFormula,
       .drop_in = "linear_cross_entropy"},
    Op{.name = "attention",
       .domain = Domain::attention,
       .shape = Shape::per_class,
       .options = {Option::softcap, Option::attn_mask, Option::is_causal, Option::scale, Option::enable_gqa,
                   Option::window, Option::sinks, Option::causal_alignment, Option::window_count, Option::lse_base},
       .lowest = -kInfinity,
       .formula = "q @ value"},
};

/// Those on rows and elements, and then those on matrices.
const std::vector<const Op*>& all_ops();

/// Throws InputError.
const Op& op_named(std::string_view name);

}  // namespace ulpgate
