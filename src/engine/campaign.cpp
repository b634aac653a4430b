#include "src/engine/campaign.hpp"

#include <fmt/format.h>

#include "fuzz/job.hpp"
#include "properties/generate/random.hpp"
#include "src/engine/declaring.hpp"
#include "src/engine/subjects.hpp"
#include "src/runner/catalogue.hpp"
#include "src/runner/plugin/local_kernel.hpp"
#include "src/runner/plugin/serve.hpp"
#include "src/runner/process/machine.hpp"
#include "src/support/files.hpp"

namespace ulpgate::engine {
namespace {

std::size_t widest_row(const Signature& signature) {
  constexpr std::size_t kWidestUnlessDeclared = 262145;
  return signature.fitted({1, signature.limit.classes > 0 ? kMaxClasses : kWidestUnlessDeclared}).classes;
}

}  // namespace

std::filesystem::path corpus_folder(const Spec& spec) {
  const std::string leaf = fmt::format("{}-{}", spec.ops.front()->name, spec.formats.front()->name);
  if (!spec.fuzzing.corpus.empty()) {
    // A report names the folder with its leaf.
    const std::filesystem::path chosen = (std::filesystem::path(spec.fuzzing.corpus) / "").parent_path();
    return chosen.filename() == leaf ? chosen : chosen / leaf;
  }
  // Two projects' loss.py must not prune each other's entries.
  const std::string& name = spec.implementations.front();
  const bool is_listed = std::ranges::count(runner::kCatalogue, name, &runner::Listed::name) != 0;
  const std::size_t place = std::hash<std::string>()(std::filesystem::absolute(name).lexically_normal());
  const std::string own = is_listed ? name : fmt::format("{}-{:08x}", file_name_for(name), place & 0xffffffffU);
  return cache_folder("a folder with --corpus") / "corpus" / own / leaf;
}

Campaign::Campaign(const Spec& spec, std::vector<std::string> command, const Signature& signature, int jobs,
                   std::uint64_t seed, bool in_process)
    : spec_(spec),
      command_(std::move(command)),
      prefix_(runner::locate(spec.implementations.front(), spec.launch).prefix),
      jobs_(static_cast<std::size_t>(jobs)) {
  for (const Option option : {Option::mean_over, Option::softcap_masks}) {
    // A reduction that was found to be batchmean is the mean over rows.
    const bool by_rows = option == Option::mean_over && signature.options.reduction() == Reduction::batchmean;
    if (spec.declared.has(option) || !(by_rows || signature.options.has(option))) continue;
    conventions_.push_back("--set=" + std::string(info(option).name) + "=" +
                           (by_rows ? "rows" : signature.options.text(option)));
  }
  properties::Random random(seed);
  for (int number = 0; Job & job : jobs_) {
    job.supervisor = std::thread(&Campaign::supervise, this, std::ref(job), number++, random.bits(), in_process);
  }
}

Campaign::~Campaign() { stop(); }

void Campaign::supervise(Job& job, int number, std::uint64_t seed, bool in_process) {
  int tries = 0;  // since the last call that came back
  for (; job.error.empty(); in_process = false) {
    std::vector<std::string> command = command_;
    command[0] = runner::program();
    command.insert(command.begin() + 2,
                   {"--job", std::to_string(number), std::to_string(seed++), in_process ? "1" : "0"});
    command.insert(command.begin() + 2, conventions_.begin(), conventions_.end());
    command.insert(command.begin(), prefix_.begin(), prefix_.end());
    try {
      // A job with a worker of its own times the calls itself.
      const double seconds =
          in_process ? std::max(spec_.launch.timeout.value_or(runner::Pace::kLongWait), 1.0) : kInfinity;
      const std::uint64_t calls_before = job.job_state->calls;
      const runner::Answer answer = runner::Process(command, job.memory.descriptor(), nullptr).ask("\n", seconds);
      if (answer.kind == runner::Answer::answered && job.job_state->stop) return;
      tries = job.job_state->calls > calls_before ? 1 : tries + 1;
      // If the call was the cause, the next job's worker will show that.
      const bool by_machine = answer.kind == runner::Answer::killed || !answer.lack_of_room.empty();
      if (by_machine && tries < runner::kTries) continue;
      job.job_state->blame_call_under_way();
      if (!in_process) job.error = "a fuzzing job ended: " + answer.text;
    } catch (const std::system_error& error) {
      job.error = error.what();
    }
  }
  broken_ = true;
}

std::vector<const fuzz::SharedJobState*> Campaign::job_states() const {
  std::vector<const fuzz::SharedJobState*> job_states(jobs_.size());
  std::ranges::transform(jobs_, job_states.begin(), &Job::job_state);
  return job_states;
}

std::string Campaign::stop() {
  for (const Job& job : jobs_) job.job_state->stop = true;
  std::string error;
  for (Job& job : jobs_) {
    if (job.supervisor.joinable()) job.supervisor.join();
    if (error.empty()) error = job.error;
  }
  return error;
}

void serve_job(const Spec& spec) {
  runner::forbid_core_dumps();
  const auto [number, seed, in_process] = *spec.fuzzing.job;
  const runner::SharedMemory memory{Descriptor(runner::kMemoryDescriptor)};
  const Op& op = *spec.ops.front();
  const Format& format = *spec.formats.front();
  std::unique_ptr<runner::Implementation> implementation;
  std::unique_ptr<Kernel> kernel;
  if (in_process) {
    const runner::Launch launch = runner::locate(spec.implementations.front(), spec.launch);
    kernel = std::make_unique<runner::LocalKernel>(
        launch.load_request, op, format, [&](const Signature& offered) { return declared_signature(offered, spec); });
  } else {
    implementation = std::move(load_implementations(spec).front());
    kernel = implementation->kernel(*subject_of(*implementation, spec, op, format).signature);
  }
  const auto say = [](std::string_view line) {
    return [line] { checked(write(runner::kSocketDescriptor, line.data(), line.size()), "answering the campaign"); };
  };
  fuzz::run_job(*kernel, *reinterpret_cast<fuzz::SharedJobState*>(memory.data()),
                {number, spec.criteria, corpus_folder(spec), seed, widest_row(kernel->signature()),
                 spec.fuzzing.seconds / 2, spec.fuzzing.blind, say("\n"), say("done\n")});
}

}  // namespace ulpgate::engine
