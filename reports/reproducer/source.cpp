#include "reports/reproducer/source.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate::reports::reproducer {
namespace {

constexpr std::size_t kWrapAt = 110;
constexpr std::size_t kLongestInlineList = 70;

/// Removes the text up to the next `mark`, and that too.
std::string_view take_until(std::string_view& text, char mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

bool condition_holds(std::string_view condition, const Fields& fields) {
  if (condition.starts_with('!')) return !condition_holds(condition.substr(1), fields);
  const auto field = fields.find(take_until(condition, '='));
  if (field == fields.end()) return false;
  if (condition.empty()) return !field->second.empty();
  while (!condition.empty()) {
    if (take_until(condition, ',') == field->second) return true;
  }
  return false;
}

std::string filled_line(std::string_view line, const Fields& fields) {
  const std::string indent(std::min(line.find_first_not_of(' '), line.size()), ' ');
  std::string filled(take_until(line, '$'));
  while (!line.empty()) {
    const std::string name(line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_")));
    const std::string& value = fields.at(name);
    for (std::size_t k = 0; k < value.size(); ++k) {
      filled += value[k];
      if (value[k] == '\n' && value[k + 1] != '\n') filled += indent;
    }
    line.remove_prefix(name.size());
    filled += take_until(line, '$');
  }
  return filled;
}

/// In C a backslash, or the trigraph for one, joins the next line to a comment. Python wants valid UTF-8.
bool is_harmless(std::string_view line) {
  return std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~' && letter != '\\'; }) &&
         line.find("??") == std::string_view::npos;
}

}  // namespace

std::string fill(std::string_view text, const Fields& fields) {
  if (text.starts_with('\n')) text.remove_prefix(1);
  std::vector<std::string> lines;
  std::vector<bool> blocks{true};
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line == "@}") {
      blocks.pop_back();
      continue;
    }
    const bool conditional = line.starts_with('@');
    bool kept = blocks.back();
    while (line.starts_with('@')) kept = condition_holds(take_until(line, ' ').substr(1), fields) && kept;
    if (conditional && line == "{") {
      blocks.push_back(kept);
    } else if (kept) {
      std::string filled = filled_line(line, fields);
      if (line.empty() || filled.find_first_not_of(' ') != std::string::npos) lines.push_back(std::move(filled));
    }
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const bool plain = is_harmless({&letter, 1}) && letter != '"' && letter != '?';
    literal += plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return literal + '"';
}

std::string comment(std::string_view mark, std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view rest = take_until(text, '\n');
    do {
      const std::size_t end = rest.size() > kWrapAt ? rest.rfind(' ', kWrapAt) : std::string_view::npos;
      const std::string_view line = rest.substr(0, end);
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      lines.push_back(is_harmless(line) ? fmt::format("{}{}{}", mark, line.empty() ? "" : " ", line)
                                        : fmt::format("{} {:?}", mark, line));
    } while (!rest.empty());
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string item_list(const std::vector<std::string>& items, std::string_view indent) {
  std::string text = fmt::format("{}", fmt::join(items, ", "));
  if (text.size() <= kLongestInlineList) return text;
  text.clear();
  std::size_t column = kWrapAt;
  for (const std::string& item : items) {
    const bool fits = column + item.size() < kWrapAt;
    text += fmt::format("{}{}{},", fits ? " " : "\n", fits ? "" : indent, item);
    column = (fits ? column : indent.size()) + item.size() + 2;
  }
  return text + '\n';
}

}  // namespace ulpgate::reports::reproducer
