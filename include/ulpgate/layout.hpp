// How a call's arrays lie in memory, and how it is made. None of this may change its answers.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ulpgate {

enum class View : std::uint8_t {
  packed,
  offset,      ///< packed, and one element past an aligned address
  padded,      ///< with room after each stretch of the last axis
  transposed,  ///< the axes in the opposite order
  stepped,     ///< every second element
  expanded,    ///< with stride 0 across the rows if they are equal, and across the classes if those are too
};
inline constexpr std::array<std::string_view, 6> kViewNames{"packed",     "offset",  "padded",
                                                            "transposed", "stepped", "expanded"};

/// How many axes the rows are spread over, on each side of the classes.
struct Axes {
  static constexpr std::size_t kMost = 5;

  std::size_t before = 1;
  std::size_t after = 0;

  /// From names such as "batch,time,classes". Throws InputError.
  static Axes parse(std::string_view names);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::size_t of_rows() const { return before + after; }
  bool operator==(const Axes&) const = default;
};

struct Layout {
  static constexpr std::array<std::string_view, 3> kArguments{"logits", "second", "upstream"};

  Axes axes;
  std::array<View, kArguments.size()> views{};
  bool in_place = false;        ///< the gradient, or else the value, takes the memory of the logits
  bool backward_twice = false;  ///< and the second gradient counts
  /// The call holds this many copies of the batch. Of each row's copies, the one furthest from the first counts.
  std::size_t tiles = 1;

  [[nodiscard]] Layout plain() const { return {axes}; }
  [[nodiscard]] bool is_plain() const { return *this == plain(); }
  bool operator==(const Layout&) const = default;
};

/// What an implementation can take beyond a plain layout.
enum class Ability : std::uint8_t { any_alignment, any_strides, in_place, backward_twice };
inline constexpr std::array<std::string_view, 4> kAbilityNames{"any_alignment", "any_strides", "in_place",
                                                               "backward_twice"};

}  // namespace ulpgate
