// What went wrong with a call that gave no outputs, for code to act on. A `detail` says it in words.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ulpgate {

enum class Misuse : std::uint8_t {
  none,
  overrun,
  changed_input,
  unwritten,
  out_of_bounds,
  misaligned,
  uninitialized,
  race
};
inline constexpr std::array<std::string_view, 8> kMisuseNames{
    "", "overrun", "changed_input", "unwritten", "out_of_bounds", "misaligned", "uninitialized", "race"};

struct Mishap {
  Misuse misuse = Misuse::none;  ///< of memory
  double seconds_waited = 0;     ///< for a call that hung
};

}  // namespace ulpgate
