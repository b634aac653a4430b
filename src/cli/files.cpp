#include "src/cli/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestFile = std::size_t{256} << 20U;

[[noreturn]] void fail(const fs::path& path, std::string_view doing, int error) {
  throw InputError(fmt::format("cannot {} {}: {}", doing, path.string(), std::generic_category().message(error)));
}

bool is_device_or_pipe(const fs::path& path) {
  std::error_code unknown;
  return fs::is_other(fs::status(path, unknown));
}

}  // namespace

std::string read_file(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail(path, "read", EISDIR);
  const std::uintmax_t size = fs::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, "read", errno);
  std::string text;
  std::string part(1U << 16U, '\0');
  while (file) {
    if ((!error && size > kLargestFile) || text.size() > kLargestFile) {
      throw InputError(path + ": the file is too large: the limit is 256 MB");
    }
    file.read(part.data(), std::ssize(part));
    text.append(part, 0, static_cast<std::size_t>(file.gcount()));
  }
  return text;
}

void require_writable(const fs::path& path) {
  std::error_code unknown;
  if (fs::is_directory(path, unknown)) fail(path, "write", EISDIR);
  const fs::path place = is_device_or_pipe(path) ? path : fs::absolute(path).parent_path() / ".";
  if (access(place.c_str(), W_OK) != 0) fail(path, "write", errno);
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail(path, "make the folder", error.value());
}

fs::path cache_folder(std::string_view alternative) {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment meanwhile
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return fs::path(cache) / "ulpgate";
  if (const char* home = std::getenv("HOME")) return fs::path(home) / ".cache" / "ulpgate";
  // NOLINTEND(concurrency-mt-unsafe)
  throw InputError(fmt::format("there is no home folder to save progress in. Name {}.", alternative));
}

std::string file_name_for(const std::string& implementation) {
  std::string name = fs::path(implementation).filename().string().substr(0, 80);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

void write_file(const fs::path& path, const std::string& text) {
  const bool in_place = is_device_or_pipe(path);
  const fs::path target = in_place ? path : fs::weakly_canonical(path);
  const fs::path draft = in_place ? path : target.parent_path() / fmt::format(".ulpgate-{}.tmp", getpid());
  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  if (file && (in_place || std::rename(draft.c_str(), target.c_str()) == 0)) return;
  const int error = errno;
  if (!in_place) std::remove(draft.c_str());
  fail(path, "write", error);
}

}  // namespace ulpgate::cli
