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

std::string flag_list(std::string_view flag, const std::vector<double>& values, const Format& format) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const double x : values) items.push_back(format.shortest(x));
  return fmt::format(" --{}={}", flag, fmt::join(items, ","));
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
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || std::string_view("_-./:=,+@").find(letter) != std::string_view::npos;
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
  return result.signature ? fmt::format("{}  {}  {}", name, result.signature->op->name, result.signature->format->name) : name;
}

std::string describe(const Batch& batch) {
  const Format& format = *batch.format;
  std::string text = batch.rows > 1 || batch.classes > kShortRow
                         ? fmt::format("{} row{} of {} classes: ", batch.rows, batch.rows > 1 ? "s" : "", batch.classes)
                         : "";
  text += "logits " + brief_list<double>(batch.logits, format);
  if (batch.targets.size() == 1) text += fmt::format("  target {}", batch.targets[0]);
  if (batch.targets.size() > 1) text += "  targets " + brief_list<std::int64_t>(batch.targets, kFp64);
  if (!batch.second.empty()) text += fmt::format("  {} {}", name_of(batch.op->second), brief_list<double>(batch.second, format));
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

std::string command_for(const Result& result, const Finding& finding) {
  const Batch& batch = finding.witness;
  std::string subject = shell_word(result.implementation);
  for (const std::string& flag : result.flags) subject += " " + shell_word(flag);
  if (finding.kind == Kind::max_ulp) subject += fmt::format(" --max-ulp {}", result.plan.criteria.max_ulp);
  if (batch.rows > 1 || batch.classes > kShortRow || finding.kind == Kind::batch) {
    return fmt::format("ulpgate replay {} FILE    (--json FILE on this run writes it)", subject);
  }
  std::string command = fmt::format("ulpgate explain {} --op {} --dtype {}{}", subject, batch.op->name, batch.format->name,
                                    flag_list("logits", batch.logits, *batch.format));
  if (!batch.targets.empty()) command += fmt::format(" --target {}", batch.targets[0]);
  if (!batch.second.empty()) command += flag_list(name_of(batch.op->second), batch.second, *batch.format);
  if (!has_unit_upstream(batch)) command += flag_list("upstream", batch.upstream, *batch.format);
  return command;
}

}  // namespace ulpgate::reports
