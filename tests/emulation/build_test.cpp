#include "src/emulation/compiler/build.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "src/support/files.hpp"
#include "src/support/shell.hpp"

namespace ulpgate::emulation {
namespace {

// The command line gets this far only with a GPU.
TEST(BuildForGpu, IsCachedByTheSource) {
  if (run_in_shell("nvcc --version").status != 0) GTEST_SKIP() << "there is no CUDA toolkit";
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / ("ulpgate build " + std::to_string(getpid()));
  make_folder(folder);
  setenv("XDG_CACHE_HOME", folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no other thread runs
  const Build build{.prefix = fs::path(ULPGATE_PLUGINS) / "../..", .sources = {folder / "kernel.cu"}};
  write_file(build.sources[0],
             "#include <ulpgate/plugin.h>\n__global__ void k() {}\nextern \"C\" void run() { k<<<1, 1>>>(); }\n");
  const fs::path library = build_for_gpu(build, "one");
  EXPECT_NE(dlsym(dlopen(library.c_str(), RTLD_NOW), "run"), nullptr);
  write_file(library, "kept");
  EXPECT_EQ(read_file(build_for_gpu(build, "one")), "kept");
  write_file(build.sources[0], "\nint x = missing;\n");
  EXPECT_THROW(build_for_gpu(build, "one"), InputError);
  unsetenv("XDG_CACHE_HOME");  // NOLINT(concurrency-mt-unsafe)
  fs::remove_all(folder);
}

}  // namespace
}  // namespace ulpgate::emulation
