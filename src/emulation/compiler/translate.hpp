// Makes C++ of preprocessed CUDA. Macros and comments are gone by then, and the host's compiler parses all but four
// things: launches, __shared__, __launch_bounds__ and inline PTX. Every line keeps its number.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ulpgate::emulation {

/// It may be good CUDA, but cannot be run here. Exit status 3.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// With `for_torch`, what the code says of the CUDA device is made to mean the CPU. Throws InputError and Unavailable.
std::string translate(std::string_view preprocessed, bool for_torch);

}  // namespace ulpgate::emulation
