// Judges each access of a kernel: for its bounds, for a race, and for whether there is anything to read.
#pragma once

#include <cstddef>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/history.hpp"

namespace ulpgate::emulation {

/// What memory holds before it is written: NaN in every format.
inline constexpr std::uint64_t kPoison = 0xfffe'fffe'fffe'fffe;
/// What a shuffle gets from a lane that takes no part: another NaN, which arithmetic passes on.
inline constexpr std::uint64_t kUndefined = 0x7ffb'7ffb'7ffb'7ffb;

void begin_watching(const Launch& launch);

/// Comes just before the access.
void watch(const void* place, std::size_t bytes, Use use, const void* site);
/// Judges what the current thread last wrote, once that has happened.
void settle_last_write();
/// Shared memory that is read too early may turn out to be a race, until the block's next barrier.
void report_early_read();
/// Ends the launch, with an early read if there was one: that is the likelier cause.
void report_misuse(const Fault& fault);

/// Refuses a thread that reads the same bits for ever.
void note_poll(const void* place, std::uint64_t bits, const void* site);

/// It is a fault only if the value reaches global memory.
std::uint64_t undefined_shuffle(const void* site, unsigned lane);

inline bool is_local(const void* place) {
  return static_cast<std::size_t>(static_cast<const std::byte*>(place) - current->stack) < kStackBytes;
}

}  // namespace ulpgate::emulation
