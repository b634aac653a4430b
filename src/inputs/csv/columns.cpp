#include "src/inputs/csv/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "src/inputs/csv/fields.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::inputs::csv {
namespace {

constexpr int kMostTitleLines = 100;

enum class Content : std::uint8_t { words, numbered_names, numbers };

/// pandas names columns 0, 1, 2... Beside a word or the index's empty name, these can only be names.
Content content_of(const Line& line) {
  if (is_comment(line)) return Content::words;
  std::size_t numbers = 0;
  for (std::size_t column = 0; column < line.size(); ++column) {
    if (is_gap(line[column])) return Content::numbers;
    if (number_in(line[column]) && line[column] != std::to_string(numbers++)) return Content::numbers;
  }
  return numbers == 0 ? Content::words : numbers < line.size() ? Content::numbered_names : Content::numbers;
}

/// Empty if the line above the numbers is only a title or a comment.
std::vector<std::string> names_in(const Line& above, const Line& first, bool spaced) {
  std::vector<std::string> names(above.size());
  for (std::size_t column = 0; column < above.size(); ++column) names[column] = above[column];
  if (is_comment(above)) {
    names[0].erase(0, names[0].find_first_not_of("# "));
    if (names[0].empty() && spaced) names.erase(names.begin());
    return names.size() == first.size() ? names : std::vector<std::string>();
  }
  if (names.size() == 1 && first.size() > 1) return {};
  // R's write.table has no name for the column of row names.
  if (names.size() + 1 == first.size() && (first[0] == "1" || !number_in(first[0]))) names.emplace(names.begin());
  return names;
}

/// Whether a column of this name says which row it is, or what came of it, and so is no class.
bool describes_rows(const std::string& name) {
  constexpr std::array<std::string_view, 15> kNames{"",      "index", "idx",   "id",         "row",
                                                    "step",  "epoch", "batch", "sample",     "position",
                                                    "token", "loss",  "pred",  "prediction", "y_pred"};
  const std::string lower = lower_case(name);
  return std::ranges::count(kNames, lower) != 0 || lower.ends_with("_id") || name.starts_with("Unnamed: ");
}

/// "c" of "c12". Empty if the name does not end in a number.
std::optional<std::string> stem_of(const std::string& name) {
  const std::size_t length = name.find_last_not_of("0123456789") + 1;
  return length < name.size() ? std::optional(name.substr(0, length)) : std::nullopt;
}

std::vector<std::size_t> choose_columns(const std::vector<std::string>& names, const Request& request) {
  std::vector<std::size_t> chosen;
  const auto any = [&](auto test) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      if (test(names[column])) chosen.push_back(column);
    }
    return !chosen.empty();
  };
  if (request.member) {
    if (any([&](const auto& name) { return name == *request.member; }) ||
        any([&](const auto& name) { return stem_of(name) == request.member; }) ||
        any([&](const auto& name) { return name.starts_with(*request.member); }))
      return chosen;
    throw InputError("no column's name starts so. They are " + name_list(names));
  }
  const auto is_target = [](const std::string& name) { return is_usual_name(Role::targets, name); };
  if (request.role == Role::targets && any(is_target)) {
    if (chosen.size() > 1) throw InputError("several columns may be the targets. Choose one with FILE:NAME.");
    return chosen;
  }
  const auto is_logit = [](const std::string& name) { return lower_case(name).starts_with("logit"); };
  const bool marked = std::ranges::count_if(names, is_logit) > 1;
  if (any([&](const auto& name) { return marked ? is_logit(name) : !describes_rows(name) && !is_target(name); }))
    return chosen;
  throw InputError("no column holds what is asked for. They are " + name_list(names));
}

/// Beside c0, c1 and c2, a column of another name is likely no class. pandas' bare numbers leave no doubt of that.
void keep_to_numbered(std::vector<std::size_t>& columns, const std::vector<std::string>& names) {
  std::map<std::string, std::size_t> counts;
  for (const std::size_t column : columns) {
    if (const auto stem = stem_of(names[column])) ++counts[*stem];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  if (most == counts.end() || most->second < 2 || 2 * most->second < columns.size()) return;
  const auto is_odd = [&](std::size_t column) { return stem_of(names[column]) != most->first; };
  if (const auto odd = std::ranges::find_if(columns, is_odd); odd != columns.end() && !most->first.empty()) {
    throw InputError(
        fmt::format("is the column {} a class? If not, choose the numbered ones with FILE:{}. If so, "
                    "number it like them.",
                    name_list({names[*odd]}), most->first));
  }
  std::erase_if(columns, is_odd);
}

/// Names such as logit_10 give the class, wherever sorting by name has put the column.
void order_by_number(std::vector<std::size_t>& columns, const std::vector<std::string>& names) {
  const std::optional<std::string> stem = stem_of(names[columns.front()]);
  if (!stem || !std::ranges::all_of(columns, [&](std::size_t k) { return stem_of(names[k]) == stem; })) return;
  std::ranges::stable_sort(columns, {},
                           [&](std::size_t k) { return std::pair(names[k].size(), std::string_view(names[k])); });
}

}  // namespace

bool is_comment(const Line& line) { return line[0].starts_with('#') && !is_gap(line[0]); }

Columns::Columns(Lines& lines, const Request& request) {
  Line above;
  Content content = Content::words;
  for (int titles = 0; (first = lines.next()) != nullptr && content == Content::words; ++titles) {
    content = content_of(*first);
    if (content == Content::numbers) break;
    if (titles == kMostTitleLines) first->fail("there are no numbers up to here, so it is no table of numbers");
    if (above.size() == 0 || is_comment(above) || !is_comment(*first)) above = *first;
  }
  if (first == nullptr) {
    if (above.size() == 0) throw InputError("it holds only blank lines");
    above.fail(fmt::format("the file ends with no line of numbers. This one starts with {}",
                           name_list({std::string(above[0])})));
  }
  const std::vector<std::string> names =
      above.size() > 0 ? names_in(above, *first, lines.spaced()) : std::vector<std::string>();
  named = !names.empty();
  width_ = named ? names.size() : first->size();
  first_line_ = first->number;
  width_line_ = named ? above.number : first_line_;
  if (request.member && !named) throw InputError("its columns have no names to choose by");
  for (std::size_t column = 0; !named && column < width_; ++column) wanted.push_back(column);
  if (named) {
    wanted = choose_columns(names, request);
    leave_out_words();
    if (!request.member) keep_to_numbered(wanted, names);
  }
  least_width_ = wanted.back() + 1;
  if (named) order_by_number(wanted, names);
}

void Columns::leave_out_words() {
  const auto is_word = [&](std::size_t column) {
    const std::string_view field = column < first->size() ? (*first)[column] : "";
    return !field.empty() && std::isalpha(static_cast<unsigned char>(field[0])) != 0 && !number_in(field) &&
           !is_gap(field) && field.find_first_of("0123456789") == std::string_view::npos;
  };
  if (std::ranges::all_of(wanted, is_word)) return;
  std::ranges::copy_if(wanted, std::back_inserter(of_words_), is_word);
  std::erase_if(wanted, is_word);
}

void Columns::require_fit(const Line& line) const {
  if (line.size() > width_ || line.size() < least_width_) {
    line.fail(fmt::format("it has {} field{}, and line {} has {}", line.size(), line.size() == 1 ? "" : "s",
                          width_line_, width_));
  }
  for (const std::size_t column : of_words_) {
    if (column < line.size() && number_in(line[column]))
      line.fail(fmt::format("column {} has a number here, and a word in line {}", column + 1, first_line_));
  }
}

}  // namespace ulpgate::inputs::csv
