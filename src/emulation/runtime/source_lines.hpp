// From an address in compiled code to the user's own line.
#pragma once

#include <string>

namespace ulpgate::emulation {

struct SourceLine {
  std::string place;  ///< as in kernel.cu:12
  std::string text;
};

/// Of the call that returns to this address. Lines in the emulation's and the system's headers are passed over.
const SourceLine& source_line(const void* return_address);

}  // namespace ulpgate::emulation
