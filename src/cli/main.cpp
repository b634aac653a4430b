#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <new>

#include "oracles/measure.hpp"
#include "src/cli/commands.hpp"
#include "src/runner/plugin/serve.hpp"
#include "src/runner/process/machine.hpp"
#include "src/support/error.hpp"

namespace {

using namespace ulpgate;

/// Says what the exception under way is, and returns its exit status.
int complain() {
  try {
    throw;
  } catch (const InputError& error) {
    cli::print_note(std::string("ulpgate: ") + error.what());
    return cli::kBadInput;
  } catch (const std::bad_alloc&) {
    std::fputs("ulpgate: the run could not go on: out of memory. Fewer --threads take less.\n", stderr);
  } catch (const std::exception& error) {
    cli::print_note(std::string("ulpgate: the run could not go on: ") + error.what());
  } catch (...) {
    std::abort();
  }
  return cli::kUnchecked;
}

/// TBB's threads start one another, and nothing catches the error if the system has no room for one more.
[[noreturn]] void end_after_uncaught_error() {
  static std::atomic_flag ending;
  if (!std::current_exception()) std::abort();
  if (!ending.test_and_set()) std::_Exit(complain());
  while (true) pause();
}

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
  // JAX would take three quarters of a GPU's memory in the first worker, and leave the second too little.
  setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false", 0);  // NOLINT(concurrency-mt-unsafe)
  runner::limit_library_threads();
  std::set_terminate(end_after_uncaught_error);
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
  } catch (const std::exception&) {
    return complain();
  }
}
