#include "src/emulation/runtime/fault.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>

#include "emulation/control.h"
#include "src/emulation/runtime/scheduler.hpp"
#include "src/emulation/runtime/source_lines.hpp"

namespace ulpgate::emulation {
namespace {

struct FaultName {
  const char* for_worker;
  const char* for_reader;
};

/// In the order of FaultKind.
constexpr std::array<FaultName, 8> kFaultNames{{{"out_of_bounds", "an access out of bounds"},
                                                {"misaligned", "a misaligned access"},
                                                {"uninitialized", "a value that was never set"},
                                                {"race", "a race"},
                                                {"crash", "a barrier that not all threads reach"},
                                                {"crash", "an invalid launch"},
                                                {"crash", "a trap"},
                                                {"unsupported", "not emulated"}}};

std::optional<Fault> first_fault;

}  // namespace

bool has_fault() { return first_fault.has_value(); }

void report(const Fault& fault) {
  if (!first_fault) first_fault = fault;
  if (current != nullptr) abandon_launch();
}

}  // namespace ulpgate::emulation

const ulpgate_emulation_fault* ulpgate_emulation_take_fault() {
  using namespace ulpgate::emulation;
  static std::string message;
  static std::string cause;
  static ulpgate_emulation_fault taken;
  const std::optional<Fault> fault = std::exchange(first_fault, std::nullopt);
  if (!fault) return nullptr;
  const auto [kind, name] = kFaultNames.at(static_cast<std::size_t>(fault->kind));
  const SourceLine& line = source_line(fault->site);
  message = fmt::format("{}: {}: {}", line.place, name, fault->what);
  // The line's text, since an edit elsewhere moves its number.
  cause = fmt::format("{}, at {}", name, line.text.substr(0, 120));
  taken = {kind, message.c_str(), cause.c_str()};
  return &taken;
}
