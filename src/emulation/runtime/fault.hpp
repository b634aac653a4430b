// The first thing that went wrong in a call.
#pragma once

#include <cstdint>
#include <string>

namespace ulpgate::emulation {

enum class FaultKind : std::uint8_t {
  out_of_bounds,
  misaligned,
  uninitialized,
  race,
  barrier,
  launch,
  trap,
  unsupported,
};

struct Fault {
  FaultKind kind;
  const void* site;  ///< the return address of the call that found it
  std::string what;
};

[[nodiscard]] bool has_fault();
/// Keeps it, unless there is one already. In a kernel this does not return: the launch ends.
void report(const Fault& fault);

}  // namespace ulpgate::emulation
