// Which launches a GPU refuses.
#pragma once

#include <string>

#include "emulation/runtime.hpp"

namespace ulpgate::emulation {

/// Empty if it is valid. Static shared memory counts as far as the kernel has used it.
std::string why_invalid(const Launch& launch, std::size_t static_shared_bytes = 0);

}  // namespace ulpgate::emulation
