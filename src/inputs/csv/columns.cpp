#include "src/inputs/csv/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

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
  std::vector<std::string> names;
  for (std::size_t column = 0; column < above.size(); ++column) names.emplace_back(above[column]);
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

bool names_rows(const std::string& name) {
  constexpr std::array<std::string_view, 5> kNames{"", "index", "idx", "id", "row"};
  return std::ranges::count(kNames, lower_case(name)) != 0 || name.starts_with("Unnamed: ");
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
  if (any([&](const auto& name) { return marked ? is_logit(name) : !names_rows(name) && !is_target(name); }))
    return chosen;
  throw InputError("no column holds what is asked for. They are " + name_list(names));
}

/// Names such as logit_10 give the class, wherever sorting by name has put the column.
void order_by_number(std::vector<std::size_t>& columns, const std::vector<std::string>& names) {
  const std::string& first = names[columns.front()];
  const std::string stem = first.substr(0, first.find_last_not_of("0123456789") + 1);
  const auto is_numbered = [&](std::size_t column) {
    const std::string& name = names[column];
    return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string::npos;
  };
  if (!std::ranges::all_of(columns, is_numbered)) return;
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
