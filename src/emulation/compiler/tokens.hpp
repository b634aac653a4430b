// The tokens of a preprocessed file, with the place that each came from.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ulpgate::emulation {

/// Each punctuation mark is a token of its own, since nvcc takes `<< <` for `<<<` too.
struct Token {
  std::string_view before;  ///< white space, line markers, and all text from the system's headers
  std::string text;
  std::string_view file;
  std::size_t line = 0;

  [[nodiscard]] bool is_name() const;
};

/// The last one is empty. They point into `text`.
std::vector<Token> users_tokens(std::string_view text);

}  // namespace ulpgate::emulation
