#include "src/runner/worker.hpp"

#include <algorithm>

#include "src/runner/staging.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::runner {
namespace {

/// Importing a framework from a cold disk can take minutes.
constexpr double kOpeningSeconds = 300;
/// An emulator takes seconds for a batch of 66,000 rows, which is no hang.
constexpr double kEmulationSlowdown = 20;

}  // namespace

Worker::Worker(const Launch& launch)
    : launch_(launch),
      memory_(launch.attached ? std::make_unique<SharedMemory>(Descriptor(launch.attached->second))
                              : std::make_unique<SharedMemory>()) {}

Offer Worker::open() {
  if (!launch_.unavailable.empty()) return {.unavailable = launch_.unavailable};
  try {
    process_ = launch_.attached
                   ? std::make_unique<Process>(Descriptor(launch_.attached->first))
                   : std::make_unique<Process>(launch_.command, memory_->descriptor(), launch_.show_output);
  } catch (const std::system_error& error) {
    return {.unavailable = error.what()};
  }
  const Answer answer = process_->ask(encode(launch_.opening), std::max(launch_.timeout, kOpeningSeconds));
  if (answer.kind != Answer::answered) return {.error = "it could not be loaded: " + answer.text};
  Offer offer = decode<Offer>(answer.text).value_or(Offer{.error = "its worker's first answer is unreadable"});
  on_gpu_ = offer.on_gpu();
  slowdown_ = offer.device.find("emulated") != std::string::npos ? kEmulationSlowdown : 1;
  return offer;
}

std::optional<Offer> Worker::try_out() {
  const Answer answer = process_->ask(encode(Trial{}), launch_.timeout);
  std::optional<Offer> offer = answer.kind == Answer::answered ? decode<Offer>(answer.text) : std::nullopt;
  if (!offer) process_.reset();
  return offer;
}

void Worker::call(const Signature& signature, const Batch& batch, double seconds, std::uint16_t blank,
                  Outcome& outcome) {
  if (!process_) {
    if (launch_.attached) throw InputError("the calling process has gone");
    const Offer offer = open();
    const std::string& obstacle = offer.error.empty() ? offer.unavailable : offer.error;
    if (!obstacle.empty()) throw InputError(launch_.opening.target + ": a new worker failed: " + obstacle);
  }
  // The first launch may have the driver compile the kernels for this GPU. It keeps them for later processes.
  if (on_gpu_ && !std::exchange(has_called_, true)) seconds = std::max(seconds, kOpeningSeconds);
  Staging staging(signature, batch);
  staging.write(*memory_, blank);
  seconds *= std::max(1.0, static_cast<double>(batch.logits.size() * batch.layout.tiles) / kMaxBatchLogits / 8);
  const Answer answer = process_->ask(encode(staging.request()), seconds * slowdown_);
  const std::optional<Reply> reply = answer.kind == Answer::answered ? decode<Reply>(answer.text) : std::nullopt;
  if (reply && reply->fatal) process_.reset();
  if (reply) return staging.collect(*reply, outcome);
  outcome.ending = answer.kind == Answer::hung ? Ending::hung : Ending::died;
  outcome.detail = answer.kind == Answer::answered ? "it wrote to a file descriptor that is not its own" : answer.text;
  outcome.output = kValue;
  process_.reset();
}

void Worker::run(const Signature& signature, const Batch& batch, Kernel::Patience patience, Outcome& outcome) {
  const double brief = std::min(launch_.timeout, launch_.interpreted || on_gpu_ ? 1 : 0.2);
  const double seconds = patience == Kernel::Patience::brief ? brief : launch_.timeout;
  call_with_blanks(outcome, [&](std::uint16_t blank) { call(signature, batch, seconds, blank, outcome); });
  memory_->trim();
}

}  // namespace ulpgate::runner
