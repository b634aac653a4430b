#include "src/runner/plugin/local_kernel.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <stdexcept>

#include "src/runner/process/no_room.hpp"
#include "src/runner/staging/staging.hpp"
#include "src/support/error.hpp"

namespace ulpgate::runner {
namespace {

Signature offered(const Capabilities& capabilities, const Op& op, const Format& format) {
  for (const Signature& signature : capabilities.signatures) {
    if (signature.op == &op && signature.format == &format) return signature;
  }
  throw InputError(
      fmt::format("it has no {} in {}. {}{}", op.name, format.name, capabilities.error, capabilities.unavailable));
}

}  // namespace

LocalKernel::Loaded LocalKernel::load(const LoadRequest& load_request) {
  Loaded loaded{LoadedPlugin(load_request, false), {}};
  std::fegetenv(&loaded.environment);
  std::fesetenv(FE_DFL_ENV);
  return loaded;
}

LocalKernel::LocalKernel(Loaded loaded, const Op& op, const Format& format, const Declare& declare)
    : Kernel(declare(offered(loaded.plugin.capabilities(), op, format))), loaded_(std::move(loaded)) {}

void LocalKernel::run_into(const Batch& batch, Patience patience, Outcome& outcome) {
  if (batch.earlier) run_into(signature().call_before(batch), patience, outcome);
  call_with_blanks(outcome, [&](std::uint16_t blank) {
    Staging staging(signature(), batch);
    staging.write(memory_, blank);
    std::fesetenv(&loaded_.environment);
    const Reply reply = loaded_.plugin.call(staging.request(), memory_.data());
    // It is no finding, and only a worker can try again.
    if (reply.status == ULPGATE_ERROR && !lack_of_room_in(reply.message).empty())
      throw std::runtime_error(reply.message);
    if (reply.fatal) std::abort();
    std::fegetenv(&loaded_.environment);
    std::fesetenv(FE_DFL_ENV);
    staging.collect(reply, outcome);
  });
}

}  // namespace ulpgate::runner
