// emulated-nvcc [--torch] [-o LIBRARY] SOURCE... [-- FLAG...]
//
// Builds CUDA source for the emulation, on behalf of the Python worker and of ulpgate's own build. It prints the
// library's path, or else the reason with ulpgate's exit status for it.
#include <fmt/format.h>

#include <span>

#include "src/emulation/compiler/build.hpp"
#include "src/support/error.hpp"

int main(int argc, char** argv) try {
  using namespace ulpgate::emulation;
  Build build{
      .prefix = std::filesystem::canonical(std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../../..")};
  for (int k = 1; k < argc; ++k) {
    const std::string_view word = argv[k];
    if (word == "--") {
      build.flags.assign(argv + k + 1, argv + argc);
      break;
    }
    if (word == "--torch") {
      build.for_torch = true;
    } else if (word == "-o" && k + 1 < argc) {
      build.output = argv[++k];
    } else {
      build.sources.emplace_back(word);
    }
  }
  std::puts(build_for_emulation(build).c_str());
  return 0;
} catch (const ulpgate::InputError& error) {
  std::puts(error.what());
  return 2;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 3;
}
