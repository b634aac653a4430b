// The emulation of CUDA, as a plugin that was built for it has loaded it.
#pragma once

#include <cstddef>
#include <optional>

#include "src/emulation/include/emulation/control.h"
#include "src/runner/process/protocol.hpp"

namespace ulpgate::runner {

class EmulatedDevice {
 public:
  /// Empty unless the library is linked to the emulation.
  static std::optional<EmulatedDevice> of_library(void* library);

  /// Makes the call's tensors the device's.
  void declare(const Request& request, const std::byte* memory) const;
  /// Ends that. A fault of the call takes the place of its reply.
  [[nodiscard]] Reply finish(const Request& request, const std::byte* memory, Reply reply) const;

 private:
  decltype(&ulpgate_emulation_declare) declare_ = nullptr;
  decltype(&ulpgate_emulation_forget) forget_ = nullptr;
  decltype(&ulpgate_emulation_take_fault) take_fault_ = nullptr;
};

}  // namespace ulpgate::runner
