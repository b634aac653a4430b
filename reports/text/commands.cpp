#include "reports/text/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <cmath>

#include "reports/text/wording.hpp"

namespace ulpgate::reports {

std::string option_text(bool in_process, std::string_view name, std::string_view value) {
  if (!in_process) return fmt::format("--{} {}", name, shell_word(value));
  return fmt::format("{}=\"{}\"", boost::replace_all_copy(std::string(name), "-", "_"), value);
}

std::vector<std::string> declarations(bool in_process, const Options& options, OptionSet shown) {
  std::vector<std::string> words;
  if (shown.has(Option::reduction))
    words.push_back(option_text(in_process, "reduction", options.text(Option::reduction)));
  std::vector<std::string> entries;
  for (const Option option : (shown - OptionSet{Option::reduction}).members()) {
    const std::string text = options.text(option);
    const bool quoted = info(option).has_choices() || text == "none" || option == Option::weight;
    entries.push_back(fmt::format("\"{0}\": {1}{2}{1}", info(option).name, quoted ? "\"" : "", text));
    if (!in_process) words.push_back(fmt::format("--set {}={}", info(option).name, text));
  }
  if (in_process && !entries.empty()) words.push_back(fmt::format("options={{{}}}", fmt::join(entries, ", ")));
  return words;
}

std::string command_for(const Result& result, const Finding& finding) {
  const Batch& batch = finding.witness;
  const bool python = result.in_process;
  const bool fits_a_line = !batch.op->is_on_matrices() && batch.call_rows() == 1 && batch.classes <= kShortRow &&
                           finding.kind != Kind::batch && batch.layout.is_plain() && !batch.earlier &&
                           batch.oddity == Oddity::none;
  const Signature signature = result.signature.value_or(Signature());
  const auto in_a_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
  };
  const std::string& name = result.implementation;
  std::vector<std::string> words{!python ? shell_word(name) : std::ranges::all_of(name, in_a_name) ? name : "function"};
  const auto add = [&](std::string_view flag, std::string_view value) {
    words.push_back(option_text(python, flag, value));
  };
  const auto add_number = [&](std::string_view flag, std::string_view keyword, auto number) {
    words.push_back(python ? fmt::format("{}={}", keyword, number) : fmt::format("--{} {}", flag, number));
  };
  for (std::size_t k = 0; k + 1 < result.flags.size(); k += 2) {
    const bool witness_has_it = result.flags[k] == "--derivatives" || result.flags[k] == "--teacher-dtype";
    if (fits_a_line || python || !witness_has_it) add(printable(result.flags[k]).erase(0, 2), result.flags[k + 1]);
  }
  if (result.is_emulated()) words.emplace_back(python ? "emulate=True" : "--emulate");
  if (!result.framework.empty() && result.framework != "numpy" && !signature.has(kGradient) &&
      batch.derivative == Derivative::none)
    words.emplace_back(python ? "value_only=True" : "--value-only");
  if (signature.overwrites_inputs) words.emplace_back(python ? "overwrites_inputs=True" : "--overwrites-inputs");
  if (finding.kind == Kind::max_ulp) add_number("max-ulp", "max_ulp", result.plan.criteria.max_ulp);
  if (!fits_a_line && !python)
    return fmt::format("ulpgate replay {} FILE    (--json FILE on this run writes it)", fmt::join(words, " "));
  // A witness holds its options, but a new check must be told those that the first was.
  const Options& options = fits_a_line ? batch.options : signature.options;
  OptionSet declared = options.present() | signature.options.present();
  if (!fits_a_line) declared = (declared | (signature.accepted & OptionSet{Option::reduction})) - signature.varied;
  for (std::string& word : declarations(python, options, declared)) words.push_back(std::move(word));
  add("op", batch.op->name);
  add("dtype", batch.format->name);
  if (!fits_a_line) {
    if (result.plan.effort.empty()) return "the finding's .witness holds the arrays";
    add("effort", result.plan.effort);
    add_number("seed", "seed", result.plan.seed);
    if (signature.limit.rows > 0) add_number("max-rows", "max_rows", signature.limit.rows);
    if (signature.limit.classes > 0) add_number("max-classes", "max_classes", signature.limit.classes);
    if (signature.scope.max_logit < kInfinity) add_number("max-logit", "max_logit", signature.scope.max_logit);
    if (signature.scope.equal_lengths) words.emplace_back("equal_lengths=True");
    if (signature.scope.no_masks) words.emplace_back("no_masks=True");
    std::vector<std::string> shapes;
    shapes.reserve(result.plan.shapes.size());
    for (const auto& lengths : result.plan.shapes) shapes.push_back(shape_text(lengths));
    if (!shapes.empty()) add("shape", fmt::format("{}", fmt::join(shapes, ",")));
    return fmt::format("[finding.witness for finding in ulpgate.check({}).findings]", fmt::join(words, ", "));
  }

  const auto add_row = [&](std::string_view array, const std::vector<double>& values) {
    std::vector<std::string> items;
    for (const double x : values) {
      const std::string number =
          (&values == &batch.second ? batch.format_of(batch.op->second) : *batch.format).shortest(x);
      items.push_back(python && (!std::isfinite(x) || number == "-0") ? fmt::format("float(\"{}\")", number) : number);
    }
    words.push_back(python ? fmt::format("{}=[{}]", array, fmt::join(items, ", "))
                           : fmt::format("--{}={}", array, fmt::join(items, ",")));
  };
  add_row("logits", batch.logits);
  if (!batch.targets.empty()) add_number("target", "target", batch.targets[0]);
  if (!batch.second.empty()) add_row(batch.op->second.name, batch.second);
  if (!has_unit_upstream(batch)) add_row("upstream", batch.upstream);
  if (!batch.direction.empty()) add_row("direction", batch.direction);
  return python ? fmt::format("ulpgate.explain({})", fmt::join(words, ", "))
                : fmt::format("ulpgate explain {}", fmt::join(words, " "));
}

}  // namespace ulpgate::reports
