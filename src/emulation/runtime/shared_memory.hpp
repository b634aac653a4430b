// Each __shared__ variable has a slot of its own, with room on both sides, so that an address tells whose it is.
//
// The slots hold the memory of the block that runs. The other blocks of a cluster keep theirs in copies of the slots.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "src/emulation/runtime/history.hpp"

namespace ulpgate::emulation {

struct SharedVariable {
  std::string name;  ///< for a message; empty if the slot is free
  std::size_t bytes = 0;
  Triple extents{};
  std::string identifier;
  Time last_launch = 0;
  std::array<std::vector<History>, limits::kClusterBlocks> histories;
};

struct SharedPlace {
  SharedVariable& variable;
  std::ptrdiff_t offset;
  unsigned rank;  ///< of the block
};

inline constexpr std::size_t kSlots = 512;
inline constexpr std::size_t kSlotBytes = 512 * 1024;
inline constexpr std::size_t kSlotMargin = 128 * 1024;
inline constexpr std::size_t kAllSlotsBytes = kSlots * kSlotBytes;

extern std::byte* const shared_slots;
extern std::array<SharedVariable, kSlots> shared_variables;

inline bool is_shared(const void* place) {
  return static_cast<std::size_t>(static_cast<const std::byte*>(place) - shared_slots) <
         (1 + limits::kClusterBlocks) * kAllSlotsBytes;
}

inline SharedPlace shared_place(const std::byte* place) {
  const auto offset = static_cast<std::size_t>(place - shared_slots);
  const auto copy = static_cast<unsigned>(offset / kAllSlotsBytes);
  return {shared_variables[offset / kSlotBytes % kSlots],
          static_cast<std::ptrdiff_t>(offset % kSlotBytes - kSlotMargin), copy == 0 ? current->block_rank() : copy - 1};
}

void begin_shared_memory(const Launch& launch);
/// In this launch.
void note_first_use(SharedVariable& variable);
void swap_in_shared_memory(unsigned rank);
void swap_out_shared_memory(unsigned rank);

/// Whether the code there may index a shared array of this extent, or one in a shared struct.
[[nodiscard]] bool may_index_shared_array(const void* site, unsigned long extent);

}  // namespace ulpgate::emulation
