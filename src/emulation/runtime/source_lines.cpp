#include "src/emulation/runtime/source_lines.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "src/support/descriptor.hpp"
#include "src/support/shell.hpp"

namespace ulpgate::emulation {
namespace {

bool is_users(std::string_view path) {
  constexpr std::array kLibraries{"/emulation/include/", "/include/c++/", "/usr/include/", "/torch/include/", "??"};
  return std::ranges::none_of(kLibraries, [&](const char* part) { return path.find(part) != std::string_view::npos; });
}

std::string text_of(const std::string& path, unsigned long number) {
  std::ifstream file(path);
  std::string line;
  while (number > 0 && std::getline(file, line)) --number;
  return number == 0 ? boost::trim_copy(line) : "";
}

SourceLine look_up(const void* return_address) {
  Dl_info library{};
  if (dladdr(return_address, &library) != 0) {
    // By its descriptor, so that no name goes through the shell.
    const Descriptor file(open(library.dli_fname, O_RDONLY | O_CLOEXEC));
    const auto offset = static_cast<const char*>(return_address) - static_cast<const char*>(library.dli_fbase) - 1;
    std::istringstream frames(
        run_in_shell(fmt::format("addr2line --inlines -e /proc/{}/fd/{} {:#x}", getpid(), file.get(), offset)).output);
    for (std::string frame; std::getline(frames, frame);) {
      const std::string path = frame.substr(0, frame.rfind(':'));
      const unsigned long number = std::strtoul(frame.substr(frame.rfind(':') + 1).c_str(), nullptr, 10);
      if (number == 0 || !is_users(path)) continue;
      return {fmt::format("{}:{}", std::filesystem::path(path).filename().string(), number), text_of(path, number)};
    }
  }
  return {"an unknown line", ""};
}

}  // namespace

const SourceLine& source_line(const void* return_address) {
  static std::map<const void*, SourceLine> known;
  const auto [entry, is_new] = known.try_emplace(return_address);
  if (is_new) entry->second = look_up(return_address);
  return entry->second;
}

}  // namespace ulpgate::emulation
