#include "src/emulation/compiler/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "src/emulation/compiler/translate.hpp"

namespace ulpgate::emulation {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_of_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         static_cast<unsigned char>(letter) >= 0x80;
}

std::size_t length_of_token(std::string_view rest) {
  std::size_t end = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
    return std::min(end + 1, rest.size());
  }
  if (!is_of_word(rest[0])) return 1;
  const auto is_of_number = [&](char letter) { return is_digit(rest[0]) && (letter == '.' || letter == '\''); };
  while (end < rest.size() && (is_of_word(rest[end]) || is_of_number(rest[end]))) ++end;
  if (end > 3 || !rest.substr(end - 1).starts_with("R\"")) return end;
  const std::string closing = ")" + std::string(rest.substr(end + 1, rest.find('(', end) - end - 1)) + "\"";
  return std::min(rest.find(closing, end), rest.size() - closing.size()) + closing.size();
}

/// An installed toolkit's header that has no stand-in leads to one of these, and would clash with those that have.
bool is_of_toolkit(std::string_view file) {
  return file.ends_with("/crt/host_defines.h") || file.ends_with("/cuda/__cccl_config") ||
         file.ends_with("/thrust/detail/config.h") || file.ends_with("/cub/config.cuh");
}

/// Follows the preprocessor's line markers: # 12 "file" 1 3, where 1 enters a file and 3 makes it the system's.
struct Place {
  void follow(std::string_view directive) {
    const std::size_t open = directive.find('"');
    const std::size_t close = directive.rfind('"');
    if (!directive.starts_with("# ") || close == open) return;
    const std::string_view next = directive.substr(open + 1, close - open - 1);
    if (is_users) last_include = fmt::format("{}:{}: not emulated: {}", file, line, next);
    if (is_of_toolkit(next)) throw Unavailable(last_include);
    std::from_chars(directive.data() + 2, directive.data() + open, line);
    --line;
    file = next;
    // A system header's macro has the flag too, but not the file that uses it.
    if (directive.substr(close).starts_with("\" 1 3")) of_system.insert(file);
    is_users = !of_system.contains(file);
  }

  std::string_view file;
  std::size_t line = 1;
  bool is_users = true;
  std::set<std::string_view> of_system;
  std::string last_include;
};

}  // namespace

bool Token::is_name() const { return !text.empty() && is_of_word(text[0]) && !is_digit(text[0]); }

std::vector<Token> users_tokens(std::string_view text) {
  std::vector<Token> tokens;
  Place place;
  std::size_t taken = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const bool is_directive = rest[0] == '#' && (at == 0 || text[at - 1] == '\n');
    const std::string_view token = rest.substr(0, is_directive ? rest.find('\n') : length_of_token(rest));
    if (is_directive) {
      place.follow(token);
    } else if (place.is_users && std::isspace(static_cast<unsigned char>(rest[0])) == 0) {
      tokens.push_back({text.substr(taken, at - taken), std::string(token), place.file, place.line});
      taken = at + token.size();
    }
    place.line += static_cast<std::size_t>(std::ranges::count(token, '\n'));
    at += token.size();
  }
  tokens.push_back({text.substr(taken), "", place.file, place.line});
  return tokens;
}

}  // namespace ulpgate::emulation
