// Users' text, made safe to show.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace ulpgate {

/// With control characters spelt out, so that a name or a message cannot steer a terminal. Keeps line breaks if asked.
std::string printable(std::string_view text, bool keep_lines = false);

/// With U+FFFD for each sequence that is no UTF-8, just as in the JSON that we write, and so in stored baselines.
/// utfcpp replaces overlong forms and surrogates differently.
std::string as_utf8(const std::string& text);

/// As one word of a shell command.
std::string shell_word(std::string_view text);

/// "1 finding", "2 findings"
std::string counted(std::integral auto count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

}  // namespace ulpgate
