#include "src/runner/process/worker.hpp"

#include <algorithm>

#include "src/runner/process/no_room.hpp"
#include "src/runner/staging/joined_staging.hpp"
#include "src/support/error.hpp"

namespace ulpgate::runner {
namespace {

/// Importing a framework from a cold disk can take minutes.
constexpr double kLoadingSeconds = 300;

}  // namespace

Worker::Worker(const Launch& launch, Pace& pace)
    : launch_(launch),
      pace_(pace),
      memory_(launch.attached ? std::make_unique<SharedMemory>(Descriptor(launch.attached->second))
                              : std::make_unique<SharedMemory>()) {}

Capabilities Worker::open() {
  if (!launch_.unavailable.empty()) return {.unavailable = launch_.unavailable};
  Answer answer{Answer::killed};
  for (int tries = 0; tries < kTries && answer.kind == Answer::killed; ++tries) {
    try {
      process_ = launch_.attached
                     ? std::make_unique<Process>(Descriptor(launch_.attached->first))
                     : std::make_unique<Process>(launch_.command, memory_->descriptor(), launch_.show_output);
    } catch (const std::system_error& error) {
      return {.unavailable = error.what()};
    }
    answer = process_->ask(encode(launch_.load_request), std::max(launch_.timeout.value_or(0), kLoadingSeconds));
  }
  Capabilities capabilities{.error = "it could not be loaded: " + answer.text};
  if (answer.kind == Answer::answered)
    capabilities =
        decode<Capabilities>(answer.text).value_or(Capabilities{.error = "its worker's first answer is unreadable"});
  if (answer.kind == Answer::killed || !answer.lack_of_room.empty() || !lack_of_room_in(capabilities.error).empty())
    return {.unavailable = capabilities.error};
  on_gpu_ = capabilities.on_gpu();
  return capabilities;
}

std::string Worker::reopen() {
  if (launch_.attached) throw InputError("the calling process has gone");
  const Capabilities capabilities = open();
  if (!capabilities.error.empty())
    throw InputError(launch_.load_request.target + ": a new worker failed: " + capabilities.error);
  if (capabilities.unavailable.empty()) return "";
  process_.reset();
  return "a new worker failed: " + capabilities.unavailable;
}

std::optional<Capabilities> Worker::try_out() {
  Answer answer{Answer::killed};
  for (int tries = 0; tries < kTries && answer.kind == Answer::killed; ++tries) {
    if (const std::string obstacle = process_ ? "" : reopen(); !obstacle.empty())
      return Capabilities{.unavailable = obstacle};
    answer = process_->ask(encode(ProbeRequest{}), launch_.timeout.value_or(Pace::kLongWait));
    if (answer.kind != Answer::answered) process_.reset();
  }
  std::optional<Capabilities> capabilities =
      answer.kind == Answer::answered ? decode<Capabilities>(answer.text) : std::nullopt;
  if (!capabilities) process_.reset();
  if (capabilities && !lack_of_room_in(capabilities->error).empty())
    return Capabilities{.unavailable = capabilities->error};
  pace_.note_delay(answer.silence);
  return capabilities;
}

Setback Worker::call(Staging& staging, const Batch& batch, Wait wait, std::uint16_t blank, Outcome& outcome) {
  const auto no_room = [&](std::string cause) {
    outcome.ending = Ending::unsupported;
    outcome.detail = std::move(cause);
    return process_ ? Setback::no_room : Setback::fatal_no_room;
  };
  if (const std::string obstacle = process_ ? "" : reopen(); !obstacle.empty()) return no_room(obstacle);
  // The first launch may have the driver compile the kernels for this GPU. It keeps them for later processes.
  if (on_gpu_ && !std::exchange(has_called_, true)) wait.seconds = std::max(wait.seconds, kLoadingSeconds);
  staging.write(*memory_, blank);
  const Answer answer = process_->ask(encode(staging.request()), wait.seconds);
  const std::optional<Reply> reply = answer.kind == Answer::answered ? decode<Reply>(answer.text) : std::nullopt;
  if (!reply || reply->fatal) process_.reset();
  if (!reply || reply->status == ULPGATE_ERROR) {
    if (const std::string cause = reply ? lack_of_room_in(reply->message) : answer.lack_of_room; !cause.empty())
      return no_room(cause);
  }
  if (reply) {
    pace_.note_answer(batch, answer.silence, reply->status == ULPGATE_OK);
    staging.collect(*reply, outcome);
    return Setback::none;
  }
  outcome.ending = answer.kind == Answer::hung ? Ending::hung : Ending::died;
  outcome.detail = answer.kind == Answer::answered ? "it wrote to a file descriptor that is not its own" : answer.text;
  if (answer.kind == Answer::hung) outcome.detail = no_answer_within(wait.quoted);
  outcome.mishap = {.seconds_waited = answer.kind == Answer::hung ? wait.quoted : 0};
  outcome.output = kValue;
  return answer.kind == Answer::killed ? Setback::killed : Setback::none;
}

Setback Worker::run(const Signature& signature, const Batch& batch, Kernel::Patience patience, Outcome& outcome) {
  if (signature.parts > 1 && signature.fitted({1, batch.classes}).classes != batch.classes) {
    outcome = {Ending::unsupported, "the classes do not divide among the ranks"};
    return Setback::none;
  }
  Setback setback = Setback::none;
  bool ran_out = false;
  Staging staging(signature, batch);
  for (const Wait& wait : pace_.waits(batch, patience)) {
    if (batch.earlier) run(signature, signature.call_before(batch), patience, outcome);
    call_with_blanks(outcome, [&](std::uint16_t blank) { setback = call(staging, batch, wait, blank, outcome); });
    if (outcome.ending != Ending::hung) break;
    ran_out = true;
  }
  if (ran_out) pace_.note_time_out(batch, patience == Kernel::Patience::full && outcome.ending == Ending::hung);
  memory_->trim();
  return setback;
}

Joining Worker::run_joined(const Signature& signature, const JoinedCall& joined, Outcome& outcome) {
  JoinedStaging staging(signature, joined);
  if (!staging.is_possible()) return Joining::left;
  // The next such call needs the same pages, so only another kind of call trims them.
  const Wait wait = pace_.waits(joined.outline, Kernel::Patience::full).front();
  const Setback setback = call(staging, joined.outline, wait, Staging::kBlanks[0], outcome);
  if (setback != Setback::none || outcome.ending == Ending::hung || outcome.mishap.misuse == Misuse::unwritten)
    return Joining::left;
  return outcome.ending == Ending::returned && outcome.outputs[kValue].empty() ? Joining::agrees : Joining::differs;
}

}  // namespace ulpgate::runner
