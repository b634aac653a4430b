#include "properties/sweep.hpp"

#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/wording.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/files.hpp"
#include "src/cli/mistaken_op.hpp"
#include "src/cli/progress.hpp"
#include "src/cli/subjects.hpp"

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;

/// Progress is saved after this many batches: about a second of a native kernel.
constexpr std::uint64_t kBatchesPerStage = 2048;

/// The saved part of one sweep. It is resumed only by the same sweep of the same code.
class SavedProgress {
 public:
  SavedProgress(const Result& subject, const std::string& stamp, const Arguments& arguments)
      : key_(fmt::format("{:016x}",
                         std::hash<std::string>()(reports::results_json({subject}) + stamp + ULPGATE_VERSION))),
        chosen_(!arguments.state.empty()),
        path_(chosen_ ? fs::path(arguments.state)
                      : cache_folder("a file with --state") / fmt::format("sweep-{}.json", key_)) {
    if (!chosen_) make_folder(path_.parent_path());
    require_writable(path_);
    if (!arguments.json.empty() &&
        fs::weakly_canonical(fs::absolute(path_)) == fs::weakly_canonical(fs::absolute(arguments.json))) {
      throw InputError(arguments.json + ": --state and --json name the same file, and the state is removed at the end");
    }
  }

  [[nodiscard]] std::optional<Result> load() const {
    if (!fs::exists(path_)) return std::nullopt;
    std::vector<Result> saved = parse_file(path_, reports::parse_results);
    if (saved.size() != 1 || !saved[0].resume_at || saved[0].plan.file != key_) {
      throw InputError(path_.string() + ": it is not the progress of this sweep of this code. --restart replaces it.");
    }
    saved[0].plan.file.clear();
    return saved[0];
  }

  void save(Result result) const {
    result.plan.file = key_;
    write_file(path_, reports::results_json({result}));
  }

  void discard() const { fs::remove(path_); }

 private:
  std::string key_;
  bool chosen_;
  fs::path path_;
};

/// Tells a rebuilt plugin or an edited Python file from the one that was being swept.
std::string stamp_of(const runner::Implementation& implementation) {
  const std::string& target = implementation.opening().target;
  std::error_code no_file;
  const fs::path file = fs::exists(target, no_file) ? target : target.substr(0, target.rfind(':'));
  return fmt::format("{} {}", fs::absolute(file).string(),
                     fs::last_write_time(file, no_file).time_since_epoch().count());
}

Result run_sweep(Kernel& kernel, Result result, const SavedProgress& saved, const Arguments& arguments) {
  const properties::Sweep source(kernel.signature());
  const auto share = [&](std::uint64_t number) {
    return static_cast<double>(number) / static_cast<double>(source.size());
  };
  if (std::optional<Result> earlier = arguments.restart ? std::nullopt : saved.load()) {
    result = std::move(*earlier);
    fmt::print(stderr, "Resuming at {:.1f}%. --restart starts over.\n", 100 * share(result.resume_at.value_or(0)));
  }
  properties::RunOptions options = run_options(arguments);
  options.cliff_from_rows = true;
  options.first = result.resume_at.value_or(0);
  Progress progress(reports::subject_of(result), true, share(options.first));
  options.progress = [&](std::uint64_t number) { progress.show(share(number)); };
  for (; options.first < source.size() && result.cut_short.empty(); options.first = options.end) {
    options.end = options.first + kBatchesPerStage * arguments.shard.count;
    result.merge(properties::run(kernel, source, options));
    result.resume_at = options.end;
    saved.save(result);
  }
  result.resume_at.reset();
  return result;
}

}  // namespace

ExitStatus sweep(const Arguments& arguments) {
  require_one_op_and_format(arguments);
  const Op& op = *arguments.ops.front();
  const Format& format = *arguments.formats.front();
  const properties::Sweep refuses_a_wide_format(Signature::plain(op, format));
  Publisher publisher(arguments);
  const auto implementation = std::move(load_implementations(arguments).front());
  Result subject = subject_of(*implementation, arguments, op, format);
  require_declared_op(*implementation, {&subject, 1});
  if (!subject.signature || !subject.unavailable.empty()) {
    publisher.add(subject);
    return publisher.finish();
  }
  const SavedProgress saved(subject, stamp_of(*implementation), arguments);
  publisher.add(run_sweep(*implementation->kernel(*subject.signature), subject, saved, arguments));
  const ExitStatus status = publisher.finish();
  saved.discard();  // only now is the result safe
  return status;
}

}  // namespace ulpgate::cli
