// The last accesses to a word of memory, which show a race whatever the order in which its threads happened to run.
// An access that is forgotten can only hide a race, and never make one up.
#pragma once

#include <cstdint>

#include "src/emulation/runtime/scheduler.hpp"

namespace ulpgate::emulation {

inline constexpr std::size_t kWordBytes = 4;

enum class Use : std::uint8_t {
  read,
  write,
  update,       ///< atomic
  open_update,  ///< atomic, and of a sort that plain reads may watch: a swap, a maximum or a minimum
};

struct Access {
  Time time : 44;
  std::uint64_t thread : 14;
  std::uint64_t bytes : 4;  ///< a bit for each of the word's
  Use use : 2;

  [[nodiscard]] bool races_with(const Access& now) const {
    if ((bytes & now.bytes) == 0 || happens_before(time, thread)) return false;
    if (use == Use::write || now.use == Use::write) return true;
    return (use == Use::read && now.use == Use::update) || (use == Use::update && now.use == Use::read);
  }
};

struct History {
  Access write{};
  Access read{};
  Access update{};
  /// The low halves of their return addresses.
  std::uint32_t write_site = 0;
  std::uint32_t read_site = 0;
  std::uint32_t update_site = 0;
  std::uint32_t owner = 0;    ///< which word, or which block's copy of it, this is about
  std::uint32_t written = 0;  ///< a bit for each byte that has ever been
};

}  // namespace ulpgate::emulation
