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
  const std::string name = printable(result.implementation);
  return result.signature ? fmt::format("{}  {}  {}", name, result.signature->op->name, result.signature->format->name)
                          : name;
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
  return text;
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

std::string command_for(const Result& result, const Finding& finding) {
  const Batch& batch = finding.witness;
  const bool python = result.in_process;
  const bool fits_a_line = batch.rows == 1 && batch.classes <= kShortRow && finding.kind != Kind::batch;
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
