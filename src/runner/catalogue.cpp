#include "src/runner/catalogue.hpp"
#include "src/runner/process/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "src/emulation/compiler/build.hpp"
#include "src/runner/plugin/cuda_device.hpp"
#include "src/support/error.hpp"

namespace ulpgate::runner {
namespace {

namespace fs = std::filesystem;

fs::path installation() { return program().parent_path().parent_path(); }
fs::path bundled() { return installation() / "lib" / "ulpgate"; }

constexpr const char* kStartWorker = R"(import sys
sys.path[:] = filter(None, sys.path)
import importlib.util
spec = importlib.util.spec_from_file_location("ulpgate", sys.argv.pop())
spec.loader.exec_module(sys.modules.setdefault("ulpgate", importlib.util.module_from_spec(spec)))
from ulpgate.worker import main
main())";

Launch in_python(const std::string& target, Launch launch) {
  // The Python package sets this to its own interpreter.
  const char* chosen = std::getenv("ULPGATE_PYTHON");  // NOLINT(concurrency-mt-unsafe): nothing sets it meanwhile
  // Under pip the installation is inside the package, whose neighbours are not for another interpreter.
  const fs::path beside_plugins = bundled() / "python" / "ulpgate";
  const fs::path package = fs::exists(beside_plugins) ? beside_plugins : installation().parent_path();
  launch.command = {chosen != nullptr ? chosen : "python3", "-c", kStartWorker, package / "__init__.py"};
  launch.load_request.target = target;
  launch.interpreted = true;
  return launch;
}

Launch in_plugin(const fs::path& library, bool is_bundled, Launch launch) {
  const LoadRequest& load_request = launch.load_request;
  if (!is_bundled && !fs::exists(library)) throw InputError(fmt::format("{}: no such file", library.string()));
  // A vendor may need a newer C++ library than the system's, which must be found before this program loads its own.
  const fs::path own_libraries = fs::path(library).replace_extension(".libs");
  if (is_bundled && fs::exists(own_libraries)) {
    const char* others = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets it meanwhile
    launch.prefix = {"env", "LD_LIBRARY_PATH=" + own_libraries.string()};
    if (others != nullptr && *others != '\0') launch.prefix.back() += fmt::format(":{}", others);
  }
  launch.command = launch.prefix;
  // The path is an argument, since JSON cannot hold every name that a file can have.
  launch.command.insert(launch.command.end(),
                        {program(), "worker", is_bundled ? "bundled" : "user", fs::absolute(library)});
  launch.load_request = {.target = fs::absolute(library),
                         .isa = load_request.isa,
                         .listing = load_request.listing,
                         .teacher_dtype = load_request.teacher_dtype,
                         .parts = load_request.parts};
  return launch;
}

Launch in_cuda_source(const std::string& source, Launch launch) {
  if (!fs::is_regular_file(source)) throw InputError(source + ": no such file");
  const emulation::Build build{.prefix = installation(), .sources = {source}};
  std::string gpu;
  try {
    if (!launch.emulates) gpu = CudaDevice().name();
  } catch (const CudaError& error) {
    launch.unavailable = fmt::format("it needs a GPU: {}. --emulate runs it on the CPU.", error.what());
    return launch;
  }
  try {
    const fs::path library = launch.emulates ? build_for_emulation(build) : build_for_gpu(build, gpu);
    return in_plugin(library, false, std::move(launch));
  } catch (const emulation::Unavailable& error) {
    launch.unavailable = error.what();
    return launch;
  } catch (const InputError& error) {
    throw InputError(source + ": " + error.what());
  }
}

/// A file of CUDA kernels that names no function means the class that KernelBench would take.
std::string with_model(const std::string& name) { return name.ends_with(".py") ? name + ":ModelNew" : name; }

Launch emulated_in_python(const std::string& name, Launch launch) {
  const LoadRequest& asked = launch.load_request;
  if (launch.attached)
    throw InputError("emulation must begin before the CUDA is built, so name the function as \"file.py:function\"");
  if (!asked.device.empty() || asked.parts > 1 || (!asked.framework.empty() && asked.framework != "torch"))
    throw InputError("--emulate is for PyTorch on one device, and does not go with --device or --parts");
  launch.load_request.emulation = bundled() / "emulation";
  return in_python(with_model(name), std::move(launch));
}

}  // namespace

Launch locate(const std::string& name, Launch launch) {
  std::error_code unreadable;
  const bool is_file = fs::is_regular_file(name, unreadable);
  if (name.ends_with(".cu") && !launch.attached) return in_cuda_source(name, std::move(launch));
  if (launch.emulates && !name.ends_with("-emulated")) {
    if (launch.attached || name.ends_with(".py") || (!is_file && name.find(':') != std::string::npos))
      return emulated_in_python(name, std::move(launch));
    throw InputError(
        fmt::format("--emulate needs CUDA source, as in kernel.cu or file.py:function, and {} is none", name));
  }
  if (launch.attached) return in_python(name, std::move(launch));
  const bool listed = std::ranges::count(kCatalogue, name, &Listed::name) != 0;
  if (!is_file && name.find(':') != std::string::npos) return in_python(name, std::move(launch));
  if (name.ends_with(".py") && launch.load_request.device.starts_with("cuda"))
    return in_python(with_model(name), std::move(launch));
  if (name.ends_with(".py")) throw InputError(fmt::format("name the function too, as in {}:loss", name));
  if (name.ends_with(".npy") || name.ends_with(".npz") || name.ends_with(".safetensors") || name.ends_with(".csv"))
    throw InputError(fmt::format("{} is no implementation. Saved logits go after --inputs.", name));
  if (!listed && (is_file || name.find('/') != std::string::npos || name.ends_with(".so"))) {
    return in_plugin(name, false, std::move(launch));
  }

  const Listed& entry = find_named("implementation", name, kCatalogue);
  launch.is_users = false;
  if (entry.home == Home::python) return in_python(name, std::move(launch));
  const fs::path library = bundled() / (name + ".so");
  if (!fs::exists(library)) {
    launch.unavailable = entry.needs.empty() ? fmt::format("{} is missing", library.string())
                                             : fmt::format("this ulpgate was built without {}", entry.needs);
  }
  return in_plugin(library, true, std::move(launch));
}

}  // namespace ulpgate::runner
