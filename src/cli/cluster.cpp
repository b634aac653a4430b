// Runs a check, a sweep or a campaign as shards on a Dask cluster, and reports them as `report` does.
// src/python/ulpgate/cluster talks to Dask, and describes its arguments and answers.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "fuzz/corpus/corpus.hpp"
#include "reports/json/json.hpp"
#include "reports/merge.hpp"
#include "reports/text/wording.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/configuration.hpp"
#include "src/cli/progress.hpp"
#include "src/engine/campaign.hpp"
#include "src/engine/gate.hpp"
#include "src/engine/subjects.hpp"
#include "src/runner/catalogue.hpp"
#include "src/runner/process/machine.hpp"
#include "src/runner/process/process.hpp"
#include "src/support/files.hpp"

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;
/// The results of one command's shards, by the shard's number.
using Shards = std::map<std::uint64_t, std::vector<reports::StoredResult>>;

/// The flags that concern this machine, and those that a shard gets in another form.
constexpr std::array<std::string_view, 18> kNotForShards{
    "inputs",   "targets",         "json",   "annotations", "witnesses", "reproducers",
    "baseline", "update-baseline", "config", "scheduler",   "shards",    "shard",
    "op",       "dtype",           "corpus", "threads",     "jobs",      "seed"};

void prepare_campaign(const Arguments& a) {
  if (a.fuzzing.seconds == kInfinity) throw InputError("a campaign on a cluster needs an end. Give --time in seconds.");
  if (a.fuzzing.corpus.empty()) throw InputError("a campaign on a cluster needs --corpus, to gather its entries in");
  make_folder(corpus_folder(a));
  require_writable(corpus_folder(a) / "entry");
}

/// A baseline guides a check's choice of witnesses, so its shards need it.
bool needs_baseline(const Arguments& a) {
  return !a.baseline.empty() && fs::exists(a.baseline) && !read_file(a.baseline).empty();
}

void describe(const Arguments& a, Words& settings) {
  const auto set = [&](std::string_view key, const auto& value) {
    settings.push_back(fmt::format("{}={}", key, value));
  };
  set("command", a.command);
  for (const auto& [name, word] : a.cluster.flags) {
    if (std::ranges::count(kNotForShards, name) == 0 && !a.reports.contains(name)) set("word", word);
  }
  for (const Op* op : a.ops) set("word", fmt::format("--op={}", op->name));
  for (const Format* format : a.formats) set("word", fmt::format("--dtype={}", format->name));
  // A worker runs as many shards at once as it has threads. On a local cluster, the user's number is that of workers.
  const bool is_local = a.cluster.scheduler == "local";
  if (a.command == "fuzz") {
    set("word", fmt::format("--jobs={}", is_local ? 1 : a.fuzzing.jobs.value_or(1)));
    set("seed", a.seed.value_or(std::random_device()()));
    set("corpus", corpus_folder(a).string());
    if (a.fuzzing.until_finding) set("until-finding", true);
  } else {
    set("word", fmt::format("--threads={}", is_local || !a.cluster.flags.contains("threads") ? 1 : a.threads));
    if (a.seed) set("word", fmt::format("--seed={}", *a.seed));
  }
  if (needs_baseline(a)) set("baseline", a.baseline);
  for (const std::string& name : a.implementations) set("implementation", name);
  for (const auto& [flag, file] : {std::pair("inputs", a.inputs), {"targets", a.targets}}) {
    if (file.empty()) continue;
    set("word", fmt::format("--{}={}", flag, file));
    set("file", file);
  }
}

Words driver_for(const std::vector<Arguments>& all) {
  const Arguments& a = all.front();
  // An interpreter, -c, its code and the package's folder, as for a Python function.
  Words words = runner::locate("ulpgate.cluster:main", {}).command;
  words.at(2) = "import sys; sys.path[0] = sys.argv.pop(1); from ulpgate.cluster import main; main()";
  words.insert(
      words.end(),
      {"scheduler=" + a.cluster.scheduler, "program=" + runner::program().string(),
       fmt::format("version={}", ULPGATE_VERSION), fmt::format("workers={}", a.fuzzing.jobs.value_or(a.threads)),
       fmt::format("shards={}", a.cluster.shards), fmt::format("part={}/{}", a.shard.index, a.shard.count)});
  for (const Arguments& one : all) describe(one, words);
  return words;
}

[[noreturn]] void explain_death(const std::string& python, const std::string& describe_exit) {
  const std::size_t missing = describe_exit.rfind("ModuleNotFoundError: ");
  if (missing == std::string::npos) throw std::runtime_error("the cluster's driver " + describe_exit);
  throw InputError(
      fmt::format("--scheduler needs Dask: pip install 'dask[distributed]'. ULPGATE_PYTHON names the "
                  "interpreter.\n{} says: {}",
                  python, describe_exit.substr(missing)));
}

std::vector<Shards> gather(const Words& command, std::size_t commands, const Publisher& publisher) {
  runner::Process driver(command, STDERR_FILENO, nullptr);  // it has no use for shared memory
  std::vector<Shards> gathered(commands);
  std::set<std::string> said;
  const auto note = [&](const std::string& text) {
    if (said.insert(text).second) print_note(text);
  };
  for (Progress progress("shards", true);;) {
    runner::Answer answer = driver.ask("\n", kInfinity);
    if (answer.kind != runner::Answer::answered) explain_death(command.front(), answer.text);
    answer.text.pop_back();
    std::ranges::replace(answer.text, '\0', '\n');
    const std::string body = answer.text.substr(answer.text.find('\n') + 1);
    std::istringstream head(answer.text);
    std::string kind;
    head >> kind;
    if (kind == "note") {
      note(body);
    } else if (kind == "remark") {
      if (said.insert(body).second) publisher.text(printable(body) + "\n\n");
    } else if (kind == "result") {
      std::size_t which = 0;
      std::uint64_t number = 0;
      double done = 0;
      std::string worker;
      head >> which >> number >> done >> worker;
      for (Result& result : reports::parse_results(body)) {
        if (!result.unavailable.empty())
          note(fmt::format("The worker {} cannot run {}: {}", worker, result.implementation, result.unavailable));
        gathered.at(which)[number].push_back({std::move(result), fmt::format("shard {} on {}", number + 1, worker)});
      }
      progress.show(done);
    } else {
      driver.ask("\n", 10);  // lets it tidy up before it is killed
      if (kind == "done") return gathered;
      if (kind == "refused") throw InputError(body);
      throw std::runtime_error(body);
    }
  }
}

std::vector<Result> merged(Shards shards, const Arguments& a) {
  std::vector<reports::StoredResult> stored;
  for (auto& [number, results] : shards) {
    for (reports::StoredResult& one : results) {
      // Numbered among themselves, since together they may be just the part that --shard names.
      if (a.command != "fuzz") one.result.shard = {number + 1, shards.size()};
      stored.push_back(std::move(one));
    }
  }
  std::vector<Result> results = reports::merge_shards(stored);
  for (Result& result : results) {
    result.shard = a.shard;
    if (!result.search) continue;
    result.search->corpus = corpus_folder(a);
    result.search->entries_kept = fuzz::entries_in(corpus_folder(a)).size();
  }
  return results;
}

}  // namespace

ExitStatus on_cluster(const Arguments& typed) {
  if (typed.command != "check") require_one_op_and_format(typed);
  const std::vector<Arguments> all = whole_run(typed);
  if (typed.command == "fuzz") prepare_campaign(typed);
  Publisher publisher(all.front());
  engine::Gate gate(all.front(), publisher);
  std::vector<Shards> gathered = gather(driver_for(all), all.size(), publisher);
  for (std::size_t k = 0; k < all.size(); ++k) {
    for (Result& result : merged(std::move(gathered[k]), all[k])) {
      gate.judge(result);
      publisher.add(std::move(result));
    }
  }
  gate.finish();
  return publisher.finish();
}

}  // namespace ulpgate::cli
