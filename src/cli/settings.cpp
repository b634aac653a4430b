#include "src/cli/settings.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "reports/formats/file_reports.hpp"

namespace ulpgate::cli {
namespace {

constexpr int kConfigurationFormat = 1;
constexpr std::size_t kMostKeyParts = 32;
constexpr std::array<std::string_view, 36> kKeysOfACheck{
    "op",    "dtype",         "level",       "allow",     "max-ulp",  "set",         "reduction",  "vary",
    "axes",  "classes",       "device",      "effort",    "timeout",  "isa",         "framework",  "seed",
    "huge",  "inputs",        "targets",     "shape",     "max-rows", "max-classes", "value-only", "overwrites-inputs",
    "name",  "teacher-dtype", "derivatives", "max-logit", "no-masks", "compute",     "exp-error",  "tanh-error",
    "depth", "equal-lengths", "parts",       "emulate"};
constexpr std::array<std::string_view, 10> kKeysOfTheRun{"baseline",    "json",     "annotations", "witnesses",
                                                         "reproducers", "adam-eps", "threads",     "oracle",
                                                         "oracle-isa",  "verbose"};

/// The place after the string or the comment that starts at `at`.
std::size_t end_of_free_text(std::string_view text, std::size_t at) {
  const char mark = text[at];
  if (mark == '#') return text.find('\n', at);
  const std::string closing(text.substr(at).starts_with(std::string(3, mark)) ? 3 : 1, mark);
  at += closing.size();
  while (at < text.size() && !text.substr(at).starts_with(closing)) at += mark == '"' && text[at] == '\\' ? 2 : 1;
  return text.find_first_not_of(mark, at);
}

/// toml++ limits the nesting of values but not that of keys, and would overflow the stack.
void refuse_deep_keys(std::string_view text) {
  for (std::size_t at = 0, parts = 1; (at = text.find_first_of("\"'#.,=\n", at)) != std::string_view::npos;) {
    if (text[at] == '"' || text[at] == '\'' || text[at] == '#') {
      at = end_of_free_text(text, at);
      continue;
    }
    parts = text[at++] == '.' ? parts + 1 : 1;
    if (parts <= kMostKeyParts) continue;
    throw at_line(1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, at), '\n')),
                  fmt::format("a key is nested too deeply: the limit is {} dotted parts", kMostKeyParts));
  }
}

toml::table parse_toml(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw InputError("it is not UTF-8 text, as TOML must be");
  refuse_deep_keys(text);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw at_line(error.source().begin.line, error.description());
  }
}

std::string text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  const auto* list = node.as_array();
  if (list == nullptr || list->empty()) throw InputError("a word, a number or a list of them is needed here");
  std::vector<std::string> items;
  for (const toml::node& item : *list) items.push_back(text_of(item));
  return fmt::format("{}", fmt::join(items, ","));
}

std::vector<std::string> words_for(const std::string& key, const toml::node& node) {
  std::vector<std::string> words;
  if (key == "set") {
    if (!node.is_table()) throw InputError("set is a table, such as { label_smoothing = 0.1 }");
    for (const auto& [name, value] : *node.as_table())
      words.push_back(fmt::format("--set={}={}", name.str(), text_of(value)));
  } else if (key == "huge" || key == "emulate" || key == "annotations" || key == "value-only" ||
             key == "overwrites-inputs" || key == "no-masks" || key == "equal-lengths" || key == "verbose") {
    if (!node.is_boolean()) throw InputError(key + " is true or false");
    if (node.value_or(false)) words.push_back("--" + key);
  } else if (node.is_array() && key != "op" && key != "dtype" && key != "allow" && key != "vary" && key != "axes" &&
             key != "shape" && key != "derivatives") {
    throw InputError(key + " takes one value, not a list");
  } else if (key == "implementation") {
    words = {text_of(node)};
  } else if (node.is_array() && node.as_array()->empty() && (key == "allow" || key == "vary" || key == "derivatives")) {
    if (key == "vary") words = {"--vary=none"};
  } else {
    words = {"--" + key, text_of(node)};
  }
  return words;
}

ConfigKeys settings_of(const toml::table& table, bool is_check) {
  std::vector<std::string_view> of_run(kKeysOfTheRun.begin(), kKeysOfTheRun.end());
  for (const reports::FileReport& report : reports::kFileReports) of_run.push_back(report.name);
  std::vector<std::string_view> known(kKeysOfACheck.begin(), kKeysOfACheck.end());
  known.insert(known.end(), {is_check ? "implementation" : "check"});
  if (!is_check) known.insert(known.end(), of_run.begin(), of_run.end());
  if (!is_check) known.emplace_back("version");

  ConfigKeys settings;
  for (const auto& [name, node] : table) {
    std::string key(name.str());
    std::ranges::replace(key, '_', '-');
    try {
      if (is_check && std::ranges::count(of_run, key) != 0)
        throw InputError(key + " is for the whole run, and goes above the first check");
      if (!is_check && key == "implementation") throw InputError("implementation goes under [[check]]");
      find_name("key", key, known);
      if (key == "version" && node.value_or(0) != kConfigurationFormat)
        throw InputError(fmt::format("this release reads version {}, not {}", kConfigurationFormat, text_of(node)));
      if (key == "version" || key == "check") continue;
      if (!settings.emplace(key, ConfigKey{words_for(key, node), name.source().begin.line}).second)
        throw InputError(key + " is set twice");
    } catch (const InputError& error) {
      throw at_line(name.source().begin.line, error.what());
    }
  }
  return settings;
}

}  // namespace

InputError at_line(std::size_t line, std::string_view message) {
  return InputError{fmt::format("line {}: {}", line, message)};
}

std::vector<ListedCheck> read_listed_checks(const std::string& text, bool is_pyproject) {
  const toml::table whole = parse_toml(text);
  const toml::table* section = whole["tool"]["ulpgate"].as_table();
  if (section == nullptr && is_pyproject) return {};
  const toml::table& table = section != nullptr ? *section : whole;
  const ConfigKeys shared = settings_of(table, false);
  const toml::array* listed = table["check"].as_array();
  if (listed == nullptr || !listed->is_array_of_tables()) {
    throw InputError(fmt::format("it lists no check. Each starts with the line [[{}check]].",
                                 section != nullptr ? "tool.ulpgate." : ""));
  }
  std::vector<ListedCheck> checks;
  for (const toml::node& node : *listed) {
    ConfigKeys settings = settings_of(*node.as_table(), true);
    const auto implementation = settings.extract("implementation");
    if (!implementation) throw at_line(node.source().begin.line, "this check names no implementation");
    settings.merge(ConfigKeys(shared));
    checks.push_back({implementation.mapped().words.front(), std::move(settings)});
  }
  return checks;
}

}  // namespace ulpgate::cli
