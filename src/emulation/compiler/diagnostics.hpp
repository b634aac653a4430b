// Tells the user's compile errors from what the emulation lacks.
#pragma once

#include "src/support/shell.hpp"

namespace ulpgate::emulation {

/// Throws Unavailable if the first error is about a part of CUDA, and InputError for any other.
void require_compiled(const ShellResult& compiler);

}  // namespace ulpgate::emulation
