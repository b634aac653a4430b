#include "properties/diagnose/refusal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/rule/resolved_options.hpp"
#include "properties/diagnose/symptoms.hpp"
#include "properties/generate/batch_edits.hpp"
#include "properties/generate/variation.hpp"

namespace ulpgate::properties {
namespace {

/// With a row of zeros for each that has no finite answer. Empty if none is such.
std::optional<Batch> with_agreed_answers(Batch batch) {
  bool any = false;
  for (auto* logits : logit_arrays(batch)) {
    for (std::size_t r = 0; r < batch.rows; ++r) {
      const auto row = row_of(*logits, batch.rows, r);
      const bool all_masked = std::ranges::count(row, -kInfinity) == std::ssize(row);
      const bool spoilt = std::ranges::any_of(
          row, [&](double x) { return !((batch.op->is_elementwise() ? std::abs(x) : x) < kInfinity); });
      if (!spoilt && !(all_masked && std::isnan(batch.op->all_masked))) continue;
      std::ranges::fill(row, 0);
      any = true;
    }
  }
  return any ? std::optional(std::move(batch)) : std::nullopt;
}

/// The same options and layout, on little enough that no limit on the shape can be why it is declined.
Batch small_like(const Signature& signature, const Batch& batch) {
  const Batch row = batch.slice(0, 1);
  const std::size_t few = signature.fitted({1, 2}).classes;
  return row.classes > few ? without_classes(row, few, row.classes - few) : row;
}

std::string setting_of(const Options& options, Option option) {
  if (option == Option::weight) return "weight";
  return fmt::format("{}={}", info(option).name, options.text(option));
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

std::optional<Declined> refusal_of(Kernel& kernel, const Batch& batch, const Outcome& outcome,
                                   Kernel::Patience patience) {
  const Signature& signature = kernel.signature();
  const bool declines = outcome.ending == Ending::unsupported;
  const auto refusal = [&](Aspect aspect, std::string name, bool excused) {
    // A traceback ends in its exception.
    const std::string reason =
        declines ? first_line(outcome.detail) : outcome.detail.substr(outcome.detail.rfind('\n') + 1);
    return Declined{{aspect, std::move(name)}, {reason, excused}};
  };
  const auto takes = [&](const Batch& other) {
    const Ending ending = kernel.run(other, patience).ending;
    return declines ? ending != Ending::unsupported : ending == Ending::returned;
  };

  const std::string shape = shape_text({batch.call_rows(), batch.classes});
  if (outcome.is_not_emulated) return refusal(Aspect::input, kNotEmulated, false);
  if (outcome.lacks_room) return refusal(Aspect::shape, shape, false);
  if (declines && !batch.layout.is_plain()) {
    const Batch plain = laid_out_plainly(batch);
    const Outcome again = kernel.run(plain, patience);
    if (again.ending == Ending::unsupported) return refusal_of(kernel, plain, again, patience);
    if (batch.layout.no_gradient && takes(small_like(signature, batch))) return refusal(Aspect::shape, shape, false);
    return refusal(Aspect::layout, fmt::format("{}", fmt::join(batch.layout.parts(*batch.op), ", ")), true);
  }
  const bool is_mean_of_nothing = oracles::Divisor(batch).parts[0] == 0;
  if (const auto mended = with_agreed_answers(batch); is_mean_of_nothing || (mended && takes(*mended)))
    return refusal(Aspect::input, "rows with no agreed answer", true);

  OptionSet changed;
  for (const Option option : signature.varied.members()) {
    if (batch.options.text(option) != signature.options.text(option)) changed.add(option);
  }
  const OptionSet extreme = changed & extreme_options(batch.options);
  for (const Option option : (declines ? changed : extreme).members()) {
    if (!takes(with_options(batch, {option}, signature.options))) continue;
    if (option == Option::reduction && takes(small_like(signature, batch))) return refusal(Aspect::shape, shape, false);
    return refusal(Aspect::option, setting_of(batch.options, option),
                   extreme.has(option) || option == Option::reduction);
  }
  if (!declines) return std::nullopt;
  // Each of several is declined on its own too, and has its verdict there.
  if (changed.members().size() > 1 && takes(with_options(batch, changed, signature.options)))
    return refusal(Aspect::option, "several options together", true);
  return refusal(Aspect::shape, shape, false);
}

std::optional<Declined> vanishing_mixture(const Batch& batch, const Outputs& outputs) {
  if (!extreme_options(batch.options).has(Option::beta)) return std::nullopt;
  // The formula's two logs are then of one number, each within a few roundings.
  const auto vanishes = [noise = 16 * batch.format->unit_roundoff()](const std::vector<double>& numbers, double scale) {
    return std::ranges::all_of(numbers, [&](double x) { return std::abs(x) <= noise * scale; });
  };
  const auto rows = static_cast<double>(batch.options.reduction() == Reduction::sum ? batch.call_rows() : 1);
  const double upstream = std::abs(std::ranges::max(batch.upstream, {}, [](double x) { return std::abs(x); }));
  if (!vanishes(outputs[kValue], rows) || !vanishes(outputs[kGradient], upstream)) return std::nullopt;
  return Declined{{Aspect::option, setting_of(batch.options, Option::beta)},
                  {"it gives 0 there, and not a KL divergence. That is a convention", true}};
}

std::set<Coverage::Item> judged_by(const Signature& signature, const Batch& batch) {
  std::set<Coverage::Item> judged;
  const auto add = [&](Aspect aspect, std::string_view name) { judged.insert({aspect, std::string(name)}); };
  // The small ones are hundreds.
  if (batch.call_logits() > kMaxBatchLogits / 2) add(Aspect::shape, shape_text({batch.call_rows(), batch.classes}));
  add(Aspect::format, batch.format->name);
  for (const Output output : kOutputs) {
    if (signature.judges(output) && !(output == kGradient && batch.layout.no_gradient))
      add(Aspect::output, name_of(output, batch.derivative));
  }
  for (const Option option : batch.options.present().members()) {
    if (!info(option).is_convention && option != Option::reduction) add(Aspect::option, info(option).name);
  }
  if (signature.varied.has(Option::reduction)) add(Aspect::option, setting_of(batch.options, Option::reduction));
  for (const std::string& part : batch.layout.parts(*batch.op)) add(Aspect::layout, part);
  return judged;
}

}  // namespace ulpgate::properties
