#include "reports/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

namespace ulpgate::reports {
namespace {

constexpr std::size_t kShortRow = 16;

template <class T>
std::string brief_list(std::span<const T> values, const Format& format) {
  std::vector<std::string> items;
  std::size_t end = 0;
  for (std::size_t first = 0; first < values.size() && items.size() < kShortRow; first = end) {
    const auto bits = std::bit_cast<std::uint64_t>(values[first]);
    while (end < values.size() && std::bit_cast<std::uint64_t>(values[end]) == bits) ++end;
    const std::string number = format.shortest(static_cast<double>(values[first]));
    if (end - first > 4) {
      items.push_back(fmt::format("{} ({} times)", number, end - first));
    } else {
      items.insert(items.end(), end - first, number);
    }
  }
  if (end < values.size()) items.push_back(fmt::format("and {} more", values.size() - end));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

bool has_unit_upstream(const Batch& batch) {
  return batch.op->shape == Shape::per_row && std::ranges::count(batch.upstream, 1.0) == std::ssize(batch.upstream);
}

bool is_control(char letter) { return std::iscntrl(static_cast<unsigned char>(letter)) != 0; }

}  // namespace

std::string printable(std::string_view text, bool keep_lines) {
  std::string shown;
  for (const char letter : text) {
    const bool plain = !is_control(letter) || (keep_lines && letter == '\n');
    shown += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  }
  return shown;
}

std::string shell_word(std::string_view text) {
  const auto safe = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-./:=,+@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, safe)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) {
    if (is_control(letter)) {
      quoted += fmt::format("'$'{}''", printable({&letter, 1}));
    } else {
      quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
  }
  return quoted + "'";
}

std::string subject_of(const Result& result) {
  std::string name = printable(result.implementation);
  if (!result.signature) return name;
  const Signature& signature = *result.signature;
  const std::string options = options_in(signature);
  return fmt::format("{}  {}  {}{}", name, signature.op->name, signature.format->name,
                     options.empty() ? "" : "  " + options);
}

std::string variant_of(const Result& result) {
  std::vector<std::string> parts{result.signature ? options_in(*result.signature) : "",
                                 result.device == "cpu" ? "" : result.device, result.plan.file};
  if (result.shard.count > 1) parts.push_back(fmt::format("shard {}/{}", result.shard.index, result.shard.count));
  std::erase(parts, "");
  return printable(fmt::format("{}", fmt::join(parts, ", ")));
}

std::string options_in(const Signature& signature) {
  const OptionSet untelling{Option::reduction, Option::mean_over, Option::softcap_masks};
  return describe(signature.options, signature.options.present() - untelling);
}

std::string describe(const Options& options, OptionSet shown) {
  std::vector<std::string> items;
  for (const Option option : shown.members()) {
    const bool narrow = std::ranges::all_of(options.weight, [](double x) { return kFp32.round(x) == x; });
    items.push_back(fmt::format(
        "{}={}", info(option).name,
        option == Option::weight ? brief_list<double>(options.weight, narrow ? kFp32 : kFp64) : options.text(option)));
  }
  return fmt::format("{}", fmt::join(items, " "));
}

std::string describe(const Layout& layout, const Op& op) {
  std::vector<std::string> items;
  for (std::size_t k = 0; k < layout.views.size(); ++k) {
    if (layout.views[k] == View::packed) continue;
    items.push_back(fmt::format("{} {}", k == 1 ? name_of(op.second) : Layout::kArguments[k],
                                kViewNames.at(static_cast<std::size_t>(layout.views[k]))));
  }
  if (layout.in_place) items.emplace_back("in place");
  if (layout.backward_twice) items.emplace_back("backward run twice");
  if (layout.tiles > 1) items.push_back(fmt::format("repeated {} times", layout.tiles));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string describe(const Batch& batch) {
  const Format& format = *batch.format;
  std::string text = batch.rows > 1 || batch.classes > kShortRow
                         ? fmt::format("{} row{} of {} classes: ", batch.rows, batch.rows > 1 ? "s" : "", batch.classes)
                         : "";
  text += "logits " + brief_list<double>(batch.logits, format);
  if (batch.targets.size() == 1) text += fmt::format("  target {}", batch.targets[0]);
  if (batch.targets.size() > 1) text += "  targets " + brief_list<std::int64_t>(batch.targets, kFp64);
  if (!batch.second.empty())
    text += fmt::format("  {} {}", name_of(batch.op->second), brief_list<double>(batch.second, format));
  if (!has_unit_upstream(batch)) text += "  upstream " + brief_list<double>(batch.upstream, format);
  if (batch.options != Options()) text += "  with " + describe(batch.options, batch.options.present());
  if (!batch.layout.is_plain()) text += fmt::format("  ({})", describe(batch.layout, *batch.op));
  return text;
}

std::string counted(std::ptrdiff_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string rough(double x) { return x >= 100 && x < 1e6 ? fmt::format("{:.0f}", x) : fmt::format("{:.3g}", x); }

std::string abridged(const std::string& exact, int digits) {
  const std::size_t mark = exact.find('e');
  if (mark == std::string::npos || exact == "undefined") return printable(exact);
  const double value = std::strtod(exact.c_str(), nullptr);
  const double leading = std::strtod(exact.substr(0, mark).c_str(), nullptr);
  if (std::isnormal(value) || leading == 0) return fmt::format("{:.{}g}", value, digits);
  return fmt::format("{:.{}g}{}", leading, digits, printable(exact.substr(mark)));
}

std::string option_text(bool in_process, std::string_view name, std::string_view value) {
  return in_process ? fmt::format("{}=\"{}\"", name, value) : fmt::format("--{} {}", name, shell_word(value));
}

std::vector<std::string> declarations(bool in_process, const Options& options, OptionSet shown) {
  std::vector<std::string> words;
  if (shown.has(Option::reduction))
    words.push_back(option_text(in_process, "reduction", options.text(Option::reduction)));
  std::vector<std::string> entries;
  for (const Option option : (shown - OptionSet{Option::reduction}).members()) {
    const std::string text = options.text(option);
    const bool quoted = !info(option).choices[0].empty() || text == "none" || option == Option::weight;
    entries.push_back(fmt::format("\"{0}\": {1}{2}{1}", info(option).name, quoted ? "\"" : "", text));
    if (!in_process) words.push_back(fmt::format("--set {}={}", info(option).name, text));
  }
  if (in_process && !entries.empty()) words.push_back(fmt::format("options={{{}}}", fmt::join(entries, ", ")));
  return words;
}

std::string command_for(const Result& result, const Finding& finding) {
  const Batch& batch = finding.witness;
  const bool python = result.in_process;
  const bool fits_a_line =
      batch.rows == 1 && batch.classes <= kShortRow && finding.kind != Kind::batch && batch.layout.is_plain();
  std::vector<std::string> words{python ? result.implementation : shell_word(result.implementation)};
  const auto add = [&](std::string_view name, std::string_view value) {
    words.push_back(option_text(python, name, value));
  };
  const auto add_number = [&](std::string_view flag, std::string_view keyword, auto number) {
    words.push_back(python ? fmt::format("{}={}", keyword, number) : fmt::format("--{} {}", flag, number));
  };
  for (std::size_t k = 0; k + 1 < result.flags.size(); k += 2)
    add(printable(result.flags[k]).erase(0, 2), result.flags[k + 1]);
  if (finding.kind == Kind::max_ulp) add_number("max-ulp", "max_ulp", result.plan.criteria.max_ulp);
  if (!fits_a_line && !python)
    return fmt::format("ulpgate replay {} FILE    (--json FILE on this run writes it)", fmt::join(words, " "));
  // A witness holds its options, but a new check must be told those that the first was.
  const Signature signature = result.signature.value_or(Signature());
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
    return fmt::format("[finding.witness for finding in ulpgate.check({}).findings]", fmt::join(words, ", "));
  }

  const auto add_row = [&](std::string_view name, const std::vector<double>& values) {
    std::vector<std::string> items;
    for (const double x : values) {
      const std::string number = batch.format->shortest(x);
      items.push_back(python && (!std::isfinite(x) || number == "-0") ? fmt::format("float(\"{}\")", number) : number);
    }
    words.push_back(python ? fmt::format("{}=[{}]", name, fmt::join(items, ", "))
                           : fmt::format("--{}={}", name, fmt::join(items, ",")));
  };
  add_row("logits", batch.logits);
  if (!batch.targets.empty()) add_number("target", "target", batch.targets[0]);
  if (!batch.second.empty()) add_row(name_of(batch.op->second), batch.second);
  if (!has_unit_upstream(batch)) add_row("upstream", batch.upstream);
  return python ? fmt::format("ulpgate.explain({})", fmt::join(words, ", "))
                : fmt::format("ulpgate explain {}", fmt::join(words, " "));
}

}  // namespace ulpgate::reports
