#include <malloc.h>

#include <cstdlib>
#include <exception>

#include "oracles/measure.hpp"
#include "reports/wording.hpp"
#include "src/cli/commands.hpp"
#include "src/runner/serve.hpp"
#include "ulpgate/error.hpp"

namespace {

using namespace ulpgate;

int run(int argc, const char* const* argv) {
  // Rows of a megabyte come and go all the time, and would each be mapped, faulted in and unmapped.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe): there is one thread yet
  mallopt(M_TRIM_THRESHOLD, 64 << 20);  // NOLINT(concurrency-mt-unsafe)
  if (argc == 4 && std::string_view(argv[1]) == "worker") {
    runner::serve_plugin(argv[3], std::string_view(argv[2]) == "bundled");
    return 0;
  }
  // A worker's idle OpenMP threads would otherwise spin on the cores that the judge needs.
  setenv("OMP_WAIT_POLICY", "passive", 0);  // NOLINT(concurrency-mt-unsafe)
  const std::optional<cli::Arguments> arguments = cli::parse_arguments(argc, argv);
  if (!arguments) return cli::kPassed;
  if (!arguments->cluster.scheduler.empty()) return cli::on_cluster(*arguments);
  if (!arguments->instruction_set.empty()) oracles::use_instruction_set(arguments->instruction_set);
  return find_named("command", arguments->command, cli::kCommands).run(*arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const InputError& error) {
    std::fputs(("ulpgate: " + reports::printable(error.what(), true) + "\n").c_str(), stderr);
    return cli::kBadInput;
  } catch (const std::exception& error) {
    std::fputs(("ulpgate: the run could not go on: " + reports::printable(error.what(), true) + "\n").c_str(), stderr);
    return cli::kUnchecked;
  }
}
