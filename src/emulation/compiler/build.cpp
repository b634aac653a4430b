#include "src/emulation/compiler/build.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iomanip>
#include <sstream>

#include "src/emulation/compiler/diagnostics.hpp"
#include "src/support/files.hpp"
#include "src/support/shell.hpp"
#include "src/support/text.hpp"

namespace ulpgate::emulation {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kForAll = " -std=gnu++20 -w -fPIC -fvisibility=hidden";
/// More optimisation would move accesses about. Device code reads memory through other types, as nvcc lets it.
constexpr std::string_view kForDevice =
    " -O1 -g1 -fno-strict-aliasing -fwrapv -fno-math-errno -fno-plt -fno-builtin-memcpy -fno-builtin-memmove "
    "-fno-builtin-memset -fno-threadsafe-statics -ffp-contract=fast"
    " -fsanitize=thread,alignment,bounds,integer-divide-by-zero -fexpensive-optimizations -fpermissive -fmax-errors=5"
    " --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1";
constexpr std::string_view kAsNvcc =
    " -D__CUDACC__ -D__NVCC__ -D__CUDA_ARCH__=900 -D__CUDACC_VER_MAJOR__=12 -D__CUDACC_VER_MINOR__=8"
    " -D__CUDACC_VER_BUILD__=0 -D__CUDACC_RELAXED_CONSTEXPR__ -U_FORTIFY_SOURCE"
    " -D__builtin_memmove=memmove -D__builtin_memset=memset";
constexpr std::array kWatchedFunctions{"memcpy", "memmove", "memset", "malloc", "_Znwm",
                                       "_Znam",  "expf",    "logf",   "fmaxf"};

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets it meanwhile
  return value != nullptr && *value != '\0' ? value : otherwise;
}

/// With a space before it.
std::string word(const fs::path& path) {
  return " " + shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

/// For the files on the way, beside those of the cache so that one can be moved there.
class Scratch {
 public:
  explicit Scratch(const fs::path& beside) {
    make_folder(beside);
    std::string name = beside / "building-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw InputError(beside.string() + ": no build can be kept there");
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code left_behind;
    fs::remove_all(path_, left_behind);
  }

  [[nodiscard]] fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

fs::path builds_folder() { return cache_folder("one in XDG_CACHE_HOME") / "cuda"; }

/// `inputs` is all that the library depends on.
fs::path cached_library(const std::string& inputs) {
  return builds_folder() / (to_string(boost::uuids::name_generator_sha1(boost::uuids::uuid())(inputs)) + ".so");
}

/// If it is not, the builds that have lain unused for weeks make room, and so do those that were interrupted.
bool is_kept(const fs::path& library) {
  std::error_code absent;
  const auto now = fs::file_time_type::clock::now();
  if (const auto stamp = fs::last_write_time(library, absent); !absent) {
    // Seldom, since a sweep starts over when its library's time has changed.
    if (now - stamp > std::chrono::days(14)) fs::last_write_time(library, now, absent);
    return true;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(builds_folder())) {
    const auto age = now - entry.last_write_time(absent);
    if (!absent && age > std::chrono::days(entry.path().extension() == ".so" ? 30 : 1)) fs::remove_all(entry, absent);
  }
  return false;
}

struct Compiler {
  std::string command;
  std::string version;
};

/// Clang takes a vector's alignment for granted, and so would pass a misaligned one.
Compiler find_gcc() {
  for (const std::string& command : {variable("CXX", "g++"), std::string("g++")}) {
    const ShellResult version = run_in_shell(command + " --version");
    if (version.status == 0 && version.output.find("Free Software") != std::string::npos)
      return {command, version.output};
  }
  throw Unavailable("the emulation needs GCC 11 or later, as g++ on the path or in CXX");
}

struct HostFlags {
  std::string preprocessing;
  std::string linking;
  bool fast_math = false;
  bool fuses = true;
};

HostFlags host_flags(std::vector<std::string> flags) {
  std::istringstream more(variable("NVCC_PREPEND_FLAGS", "") + " " + variable("NVCC_APPEND_FLAGS", ""));
  for (std::string flag; more >> std::quoted(flag);) flags.push_back(flag);
  HostFlags host;
  for (std::size_t k = 0; k < flags.size(); ++k) {
    std::string flag = flags[k];
    for (const char* alone : {"-I", "-D", "-U", "-L", "-l", "-isystem"}) {
      if (flags[k] == alone && k + 1 < flags.size()) flag += flags[++k];
    }
    const auto starts = [&](std::initializer_list<const char*> any) {
      return std::ranges::any_of(any, [&](const char* start) { return flag.starts_with(start); });
    };
    const bool is_toolkit = flag.starts_with("-I") && fs::exists(fs::path(flag.substr(2)) / "cuda_runtime.h");
    if (starts({"-I", "-D", "-U", "-isystem"}) && !is_toolkit) host.preprocessing += " " + shell_word(flag);
    if (starts({"-L", "-l", "-Wl,"}) && !starts({"-lineinfo", "-lcu", "-lnv"})) host.linking += " " + shell_word(flag);
    host.fast_math = host.fast_math || flag.ends_with("-use_fast_math");
    host.fuses = host.fuses && !flag.ends_with("-fmad=false");
  }
  return host;
}

}  // namespace

fs::path build_for_emulation(const Build& build) {
  const Compiler gcc = find_gcc();
  const std::string& compiler = gcc.command;
  const fs::path own = build.prefix / "lib" / "ulpgate" / "emulation";
  const HostFlags flags = host_flags(build.flags);
  const bool is_cached = build.output.empty();
  const Scratch scratch(is_cached ? builds_folder() : build.output.parent_path());

  const auto is_cuda = [&](std::size_t k) { return !build.sources[k].ends_with(".cpp"); };
  const auto command = [&](std::size_t k) {
    // An extension's text lies in a new folder each time.
    std::string common = fmt::format("{}{}{}", compiler, kForAll, build.for_torch ? " -fno-working-directory" : "");
    if (!is_cuda(k)) return common;
    // nvcc fuses products and sums, and some faults show only then.
    const bool fuses = flags.fuses && is_cached && __builtin_cpu_supports("fma");
    return fmt::format("{}{}{}", common, kForDevice, fuses ? " -mfma" : "");
  };
  const auto for_each_source = [&](auto work) {
    std::vector<std::future<std::string>> works;
    works.reserve(build.sources.size());
    for (std::size_t k = 0; k < build.sources.size(); ++k) works.push_back(std::async(std::launch::async, work, k));
    std::string all;
    for (auto& one : works) all += one.get();
    return all;
  };

  const std::string inputs = for_each_source([&](std::size_t k) {
    const fs::path text = scratch / fmt::format("{}.ii", k);
    const std::string as_nvcc =
        fmt::format("{}{} -include cuda_runtime.h", kAsNvcc, flags.fast_math ? " -D__USE_FAST_MATH__" : "");
    require_compiled(run_in_shell(fmt::format(
        "{} -E -x c++{} -isystem{} -I{}{}{} -o{}", command(k), is_cuda(k) ? as_nvcc : "", word(own / "include"),
        word(build.prefix / "include"), flags.preprocessing, word(build.sources[k]), word(text))));
    const std::string translated = translate(read_file(text), build.for_torch);
    std::ofstream(text, std::ios::binary) << translated;
    return command(k) + translated;
  });
  std::string linking = fmt::format("{} -L{} -lulpgate-emulation -Xlinker -rpath -Xlinker{}", flags.linking, word(own),
                                    word(is_cached ? own : "$ORIGIN/emulation"));
  for (const char* function : kWatchedFunctions) linking += fmt::format(" -Wl,--wrap={}", function);
  fs::path library = is_cached ? cached_library(gcc.version + inputs + linking) : build.output;
  if (is_cached && is_kept(library)) return library;

  const std::string objects = for_each_source([&](std::size_t k) {
    std::string object = word(scratch / fmt::format("{}.o", k));
    require_compiled(
        run_in_shell(fmt::format("{} -c{} -o{}", command(k), word(scratch / fmt::format("{}.ii", k)), object)));
    return object;
  });
  // A Python module gets the interpreter's functions only when it is loaded.
  require_compiled(
      run_in_shell(fmt::format("{} -shared{}{}{} -o{}", compiler, objects, linking,
                               build.for_torch ? "" : " -Wl,--no-undefined", word(scratch / "library.so"))));
  fs::rename(scratch / "library.so", library);
  return library;
}

fs::path build_for_gpu(const Build& build, const std::string& gpu) {
  const ShellResult version = run_in_shell("nvcc --version");
  if (version.status != 0) throw Unavailable("it needs nvcc on the path, and a GPU");
  std::string command =
      "nvcc -std=c++20 -O3 --expt-relaxed-constexpr --extended-lambda -Xcompiler -fPIC -arch=native -I" +
      word(build.prefix / "include");
  for (const std::string& source : build.sources) command += word(source);
  const Scratch scratch(builds_folder());
  const auto run = [&](const std::string& more) {
    const ShellResult result = run_in_shell(command + more);
    if (result.status != 0) throw InputError("it does not compile:\n" + printable(result.output, true));
  };
  run(" -E -o" + word(scratch / "all.ii"));
  fs::path library = cached_library(version.output + gpu + command + variable("NVCC_PREPEND_FLAGS", "") +
                                    variable("NVCC_APPEND_FLAGS", "") + read_file(scratch / "all.ii"));
  if (is_kept(library)) return library;
  run(" -shared -o" + word(scratch / "library.so"));
  fs::rename(scratch / "library.so", library);
  return library;
}

}  // namespace ulpgate::emulation
