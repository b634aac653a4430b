// Builds CUDA source into a shared library: for the emulation with the host's compiler, or for a GPU with nvcc.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/emulation/compiler/translate.hpp"

namespace ulpgate::emulation {

struct Build {
  std::filesystem::path prefix;  ///< of ulpgate's installation
  std::vector<std::string> sources;
  /// As nvcc takes them. The emulation heeds those for includes, macros, libraries and fast math.
  std::vector<std::string> flags;
  bool for_torch = false;
  /// If not the user's cache. The library is then for any processor, and for this folder of the installation.
  std::filesystem::path output;
};

// Both return the library, from the cache if nothing has changed. They throw InputError with the compiler's messages,
// or Unavailable.
std::filesystem::path build_for_emulation(const Build& build);
/// `gpu` tells the builds for different ones apart.
std::filesystem::path build_for_gpu(const Build& build, const std::string& gpu);

}  // namespace ulpgate::emulation
