// The memory that a kernel may use, apart from its own and its block's.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

#include "src/emulation/runtime/history.hpp"

namespace ulpgate::emulation {

struct Region {
  const std::byte* begin = nullptr;
  std::size_t bytes = 0;
  const char* name = "";
  bool is_for_host_too = true;
  bool is_tensor = false;  ///< and not a library's variables or a kernel's arguments
  /// The words of a launch's tensors are numbered in order of use, so that no verdict depends on an address.
  std::uint32_t first_word = 0;
  Time last_launch = 0;

  [[nodiscard]] bool holds(const std::byte* place, std::size_t count) const {
    const auto offset = static_cast<std::size_t>(place - begin);
    return offset < bytes && count <= bytes - offset;
  }
};

extern std::atomic<bool> has_device_only_memory;
extern std::array<Region*, 8> recent_regions;
/// Words that are this many apart share a History, which holds the later.
inline constexpr std::size_t kGlobalHistories = 1U << 17U;
extern std::array<History, kGlobalHistories> global_histories;

void begin_global_memory(const Launch& launch);
Region* find_region(const std::byte* place, std::size_t bytes);

inline Region* region_holding(const std::byte* place, std::size_t bytes) {
  for (Region* region : recent_regions) {
    if (region->holds(place, bytes)) return region;
  }
  return find_region(place, bytes);
}

/// The tensor that holds it, or that it has just missed; or null.
const Region* region_near(const std::byte* place);

inline History& history_of(const Region& region, const std::byte* word) {
  const auto number =
      region.first_word + static_cast<std::uint32_t>((word + kWordBytes - 1 - region.begin) / kWordBytes);
  History& history = global_histories[number % kGlobalHistories];
  if (history.owner != number) history = {.owner = number};
  return history;
}

}  // namespace ulpgate::emulation
