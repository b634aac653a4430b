// What a run judged, and what the implementation declined.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace ulpgate {

enum class Aspect : std::uint8_t { shape, format, output, option, layout, input };
inline constexpr std::array<std::string_view, 6> kAspectNames{"shapes",  "formats", "outputs",
                                                              "options", "layouts", "inputs"};

inline constexpr const char* kNotEmulated = "a call that the emulation cannot run";

struct Coverage {
  struct Item {
    Aspect aspect = Aspect::shape;
    std::string name;

    /// Short names first, which puts small shapes before large ones.
    bool operator<(const Item& other) const;
    bool operator==(const Item&) const = default;
  };

  struct Refusal {
    std::string reason;
    bool excused = false;  ///< it leaves the verdict whole
  };

  /// The largest of each among the calls that were judged.
  std::size_t most_rows = 0;
  std::size_t most_classes = 0;
  std::size_t most_logits = 0;
  std::set<Item> judged;
  std::map<Item, Refusal> declined;  ///< of the shapes, only the first few

  /// The result does not depend on the order of merging.
  void merge(const Coverage& other);
  /// The first refusal that is not excused, with what to do about it; or empty.
  [[nodiscard]] std::string gap() const;
};

}  // namespace ulpgate
