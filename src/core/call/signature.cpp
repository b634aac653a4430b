#include "src/core/call/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate {

bool Signature::takes(const Layout& layout) const {
  const auto takes_view = [&](View view) {
    return view == View::packed || abilities.has(Ability::any_strides) ||
           (view == View::offset && abilities.has(Ability::any_alignment));
  };
  // What is written over must be the kernel's own.
  const bool aliased =
      overwrites_inputs && std::count(layout.views.begin(), layout.views.end() - 1, View::expanded) != 0;
  return layout.axes == axes && std::ranges::all_of(layout.views, takes_view) && !aliased &&
         (!layout.in_place || (abilities.has(Ability::in_place) && layout.views[0] == View::packed)) &&
         (!layout.backward_twice || abilities.has(Ability::backward_twice)) &&
         (!(layout.no_gradient || layout.sole_gradient) || abilities.has(Ability::no_gradient)) &&
         (!layout.interleaved || abilities.has(Ability::interleaved)) &&
         (layout.target_type == TargetType::int64 ||
          (abilities.has(Ability::narrow_targets) && op->takes(Role::target) && layout.views[1] == View::packed));
}

bool Signature::takes(Oddity oddity) const {
  if (oddity <= Oddity::no_rows) return oddity == Oddity::none || abilities.has(Ability::no_rows);
  if (!op->takes(Role::target) || fitted({3, 2}).rows < 3 || fitted({3, 2}).classes < 2) return false;
  if (oddity == Oddity::stray_target) return abilities.has(Ability::stray_targets);
  return !scope.no_masks && (options.has(Option::ignore_index) || varied.has(Option::ignore_index));
}

Extent Signature::fitted(Extent wanted) const {
  const auto within = [](std::size_t count, std::size_t most) { return most > 0 ? std::min(count, most) : count; };
  const std::size_t step = takes_uneven_parts ? 1 : parts;
  const std::size_t width = within((std::max(wanted.classes, parts) + step - 1) / step * step, limit.classes);
  return {within(wanted.rows, limit.rows), classes > 0 ? classes : width / step * step};
}

std::array<Extent, 2> Signature::other_shapes(const Batch& batch) const {
  const auto shape = [&](std::size_t rows, std::size_t width) {
    // A length of 1 always has code of its own.
    const bool keeps_width = batch.classes == 1 || batch.options.has(Option::weight);
    return fitted({batch.call_rows() == 1 ? 1 : rows, keeps_width ? batch.classes : width});
  };
  // The first gets code for that shape alone, so it must not be the call's.
  return {shape(4, batch.classes == 9 ? 11 : 9), shape(5, 7)};
}

bool Signature::fits(const Batch& batch) const {
  const Extent shape{batch.call_rows(), batch.classes};
  const Matrices& m = batch.matrices;
  const bool has_its_depth =
      scope.depth == 0 || (m.depth == scope.depth && (!op->is_attention() || m.value_depth == m.depth));
  return fitted(shape) == shape &&
         (!op->is_on_matrices() || (has_its_depth && (!scope.equal_lengths || batch.rows == batch.classes)));
}

std::string Signature::misfit(const Batch& batch) const {
  const auto outside = [](std::string_view flag, std::size_t value) {
    return fmt::format("it does not fit {} {}", flag, value);
  };
  if (limit.rows > 0 && batch.call_rows() > limit.rows) return outside("--max-rows", limit.rows);
  if (limit.classes > 0 && batch.classes > limit.classes) return outside("--max-classes", limit.classes);
  if (classes > 0 && batch.classes != classes) return outside("--classes", classes);
  if (scope.equal_lengths && batch.rows != batch.classes) return "it does not fit --equal-lengths";
  const Extent shape{batch.call_rows(), batch.classes};
  if (fitted(shape) == shape) return outside("--depth", scope.depth);
  return parts > 1 ? outside("--parts", parts) : "it does not fit the declared limits";
}

std::vector<std::size_t> Signature::widths_of_parts(std::size_t width) const {
  const bool is_lopsided = takes_uneven_parts && width % 7 == 3;
  std::vector<std::size_t> widths;
  for (std::size_t left = parts; left > 0; --left) {
    widths.push_back(is_lopsided && left == parts && left > 1 ? 1 : (width + left - 1) / left);
    width -= widths.back();
  }
  return widths;
}

Signature Signature::for_derivative(Derivative wanted) const {
  Signature further = *this;
  further.derivative = wanted;
  further.abilities = abilities & Set{Ability::any_alignment, Ability::any_strides};
  if (wanted == Derivative::forward) further.output_format[kGradient] = nullptr;
  if (wanted == Derivative::teacher) further.output_format[kGradient] = &format_of_second();
  return further;
}

Signature Signature::for_call(const Batch& batch) const {
  Signature narrowed = *this;
  if (batch.layout.no_gradient) narrowed.output_format[kGradient] = nullptr;
  return narrowed;
}

void Signature::stamp(Batch& batch) const {
  batch.op = op;
  batch.format = format;
  batch.second_format = second_format;
  batch.derivative = derivative;
  batch.options = options;
  batch.layout = {axes};
  batch.tiled_rows = 0;
  batch.row_axes.clear();
  batch.earlier.reset();
  batch.oddity = Oddity::none;
}

void Signature::conform(Batch& batch) const {
  if (batch.options != options) {
    for (const Option option : ((batch.options.present() | options.present()) - varied).members())
      batch.options.copy(option, options);
    if (!reductions.has(batch.options.reduction())) batch.options.copy(Option::reduction, options);
    if (varied.has(Option::weight)) format->round(batch.options.weight);
  }
  if (!takes(batch.layout)) batch.layout = {axes};
  batch.mend_for_options();
  const auto fits = [&](std::int64_t target) { return holds(batch.layout.target_type, target); };
  if (!std::ranges::all_of(batch.targets, fits)) batch.layout.target_type = TargetType::int64;
  if (!batch.is_tiled()) batch.tiled_rows = 0;
  scope.confine(batch);
}

Batch Signature::blank_batch(std::size_t rows, std::size_t width) const {
  Batch batch;
  stamp(batch);
  batch.resize(rows, width);
  std::ranges::fill(batch.upstream, 1);
  // Along a common offset nothing would move.
  for (std::size_t at = 0; at < batch.direction.size(); at += op->is_elementwise() ? 1 : width) batch.direction[at] = 1;
  return batch;
}

Batch Signature::call_before(const Batch& batch) const {
  if (!op->is_on_matrices()) return blank_batch(batch.earlier.value());
  Batch before = batch;
  before.layout = batch.layout.plain();
  before.earlier.reset();
  return before;
}

std::size_t Signature::output_size(Output output, const Batch& batch) const {
  if (output == kGradient) return has(kGradient) ? batch.logits.size() : 0;
  return batch.options.reduces() ? 1 : batch.rows * batch.values_per_row();
}

}  // namespace ulpgate
