#include "src/cli/arguments.hpp"

#include <fmt/format.h>
#include <tbb/info.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "ulpgate/error.hpp"

namespace ulpgate::cli {
namespace {

constexpr const char* kImplementationHelp =
    "A name from 'ulpgate list', ./libmine.so, file.py:function or package.module:function";

template <class Integer>
Integer whole_number(std::string_view flag, std::string_view text, Integer least, Integer most) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    throw InputError(fmt::format("{}: '{}' is not a whole number from {} to {}", flag, text, least, most));
  }
  return value;
}

double positive_number(std::string_view flag, const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end == '\0' && value > 0) return value;
  throw InputError(fmt::format("{}: '{}' is not a number above 0", flag, text));
}

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos)
    throw InputError(fmt::format("--shard: '{}' is not of the form I/N, such as 1/4", text));
  const auto count = whole_number<std::uint64_t>("--shard's N", text.substr(slash + 1), 1, 1000000);
  const auto index = whole_number<std::uint64_t>("--shard's I", text.substr(0, slash), 0, count);
  return {index == 0 ? count : index, count};  // so that a job array may count from 0 or from 1
}

/// Declares one command's options, each of which writes to the arguments as it is read.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments, const std::string& name, const std::string& help)
      : app_(*app.add_subcommand(name, help)), a_(arguments) {
    app_.allow_extras();  // to offer the nearest name
  }

  Command& implementations(bool several) {
    app_.add_option("IMPL", a_.implementations, kImplementationHelp)
        ->required()
        ->expected(1, several ? -1 : 1)
        ->allow_extra_args(several);
    option("--framework", "NAME", "torch, jax, numpy or tensorflow, where a Python function does not show it",
           [&a = a_](const auto& name) {
             find_name("framework", name, {"torch", "jax", "numpy", "tensorflow"});
             a.launch.opening.framework = name;
           });
    option("--reduction", "NAME", "mean (the default) or sum, for a Python function that returns one number",
           [&a = a_](const auto& name) {
             enum_named<Reduction>("reduction", name, kReductionNames);
             a.launch.opening.reduction = name;
           });
    option("--device", "NAME", "Where a Python function's tensors go: cpu (the default), cuda or cuda:N",
           [&a = a_](const auto& name) { a.launch.opening.device = name; });
    option("--isa", "NAME", "The code path of a library that picks one by instruction set, as 'ulpgate list' names it",
           [&a = a_](const auto& name) { a.launch.opening.isa = name; });
    option("--timeout", "SECONDS", "How long one call may take before it counts as a hang (10)",
           [&a = a_](const auto& text) { a.launch.timeout = positive_number("--timeout", text); });
    // ulpgate.check() passes the socket and the memory on which the calling process is the worker.
    app_.add_option_function<std::pair<int, int>>("--attach",
                                                  [&a = a_](const auto& pair) {
                                                    a.launch.attached = pair;
                                                    a.launch.opening.in_process = true;
                                                  })
        ->group("");
    return criteria();
  }

  Command& files(const std::string& name, const std::string& help) {
    app_.add_option(name, a_.files, help)->required();
    return *this;
  }

  Command& selection() {
    list("--op", "OP",
         "softmax, log_softmax, logsumexp, cross_entropy, soft_cross_entropy, distillation or kl_divergence",
         [&a = a_](const auto& name) { add_once(a.ops, &op_named(name)); });
    list("--dtype", "T", "fp64, fp32, bf16 or fp16",
         [&a = a_](const auto& name) { add_once(a.formats, &format_named(name)); });
    return *this;
  }

  Command& running() {
    option("--shard", "I/N", "Run only part I of N; 'ulpgate report' merges the parts",
           [&a = a_](const auto& text) { a.shard = parse_shard(text); });
    option("--threads", "N", "How many threads and workers to use (one for each core)",
           [&a = a_](const auto& text) { a.threads = whole_number("--threads", text, 1, 1024); });
    option("--oracle", "NAME", "fast (the default), or mpfr for every element",
           [&a = a_](const auto& name) { a.mpfr_only = find_name("oracle", name, {"fast", "mpfr"}) == 1; });
    option("--oracle-isa", "NAME", "The instruction set of the fast oracle (the machine's best)",
           [&a = a_](const auto& name) { a.instruction_set = name; });
    return witnesses();
  }

  Command& witnesses() {
    path("--witnesses", "DIR", "Write each finding's input to a file in this folder", a_.witnesses);
    return *this;
  }

  Command& generation() {
    CLI::Option* inputs = path("--inputs", "FILE", "Check these logits (.npy) in place of generated ones", a_.inputs);
    path("--targets", "FILE", "Their class indices, labels or teacher logits (.npy)", a_.targets)->needs(inputs);
    seed("Chooses the generated inputs (0)")->excludes(inputs);
    option("--effort", "NAME", "quick, normal (the default) or deep", [&a = a_](const auto& name) {
      a.effort = enum_named<properties::Effort>("effort", name, properties::kEffortNames);
    })->excludes(inputs);
    return *this;
  }

  Command& fuzzing() {
    Fuzzing& f = a_.fuzzing;
    option("--time", "SECONDS", "How long to search (60); inf for until Ctrl-C",
           [&f](const auto& text) { f.seconds = positive_number("--time", text); });
    option("--jobs", "N", "How many processes search at once (one for each core; one on a GPU)",
           [&f](const auto& text) { f.jobs = whole_number("--jobs", text, 1, 256); });
    path("--corpus", "DIR", "Where to keep inputs for the next campaign (in the user's cache folder)", f.corpus);
    option("--max-classes", "N", "The widest row to try (262145)", [&f](const auto& text) {
      f.max_classes = whole_number<std::size_t>("--max-classes", text, 1, kMaxClasses);
    });
    seed("Chooses the mutations (a new one each time)");
    app_.add_flag("--until-finding", f.until_finding, "Stop at the first finding that is not allowed");
    app_.add_flag("--blind", f.blind)->group("");
    app_.add_option_function<std::tuple<int, std::uint64_t, bool>>("--job", [&f](const auto& job) { f.job = job; })
        ->group("");
    return witnesses();
  }

  Command& resumption() {
    path("--state", "FILE", "Where to save progress (in the user's cache folder)", a_.state);
    app_.add_flag("--restart", a_.restart, "Ignore saved progress");
    return *this;
  }

  Command& one_call() {
    app_.add_option("--logits", a_.logits, "Decimal or hexadecimal floats, inf and nan, as in --logits=9,-9,-9")
        ->type_name("LIST")
        ->required();
    option("--target", "N", "The class index, for cross_entropy", [&a = a_](const auto& text) {
      a.target = whole_number<std::int64_t>("--target", text, INT64_MIN, INT64_MAX);
    });
    option("--labels", "LIST", "Probabilities, for soft_cross_entropy",
           [&a = a_](const auto& text) { a.labels = text; });
    option("--teacher", "LIST", "Teacher logits, for distillation and kl_divergence",
           [&a = a_](const auto& text) { a.teacher = text; });
    option("--upstream", "LIST", "The upstream gradient (1; for the softmaxes, 1 at the top class)",
           [&a = a_](const auto& text) { a.upstream = text; });
    return *this;
  }

  /// For the Python package alone.
  Command& hidden_arrays() {
    app_.group("");
    path("--inputs", "FILE", "", a_.inputs)->required();
    path("--targets", "FILE", "", a_.targets);
    option("--upstream", "FILE", "", [&a = a_](const auto& path) { a.upstream = path; });
    return *this;
  }

  Command& json() {
    path("--json", "FILE", "Also write JSON to this file; with -, to standard output in place of text", a_.json);
    return *this;
  }

 private:
  using Take = std::function<void(const std::string&)>;

  template <class T>
  static void add_once(std::vector<T>& all, T item) {
    if (std::ranges::count(all, item) == 0) all.push_back(item);
  }

  CLI::Option* option(const std::string& flag, const std::string& type, const std::string& help, const Take& take) {
    return app_.add_option_function<std::string>(flag, take, help)->type_name(type);
  }

  CLI::Option* seed(const std::string& help) {
    return option("--seed", "N", help,
                  [&a = a_](const auto& text) { a.seed = whole_number<std::uint64_t>("--seed", text, 0, UINT64_MAX); });
  }

  /// An empty one, as from an unset shell variable, must not pass for none.
  CLI::Option* path(const std::string& flag, const std::string& type, const std::string& help, std::string& path) {
    return option(flag, type, help, [flag, &path](const std::string& text) {
      if (text.empty()) throw InputError(flag + ": the path is empty");
      path = text;
    });
  }

  /// May be repeated, or hold commas.
  void list(const std::string& flag, const std::string& type, const std::string& help, const Take& take) {
    const auto take_all = [take](const std::vector<std::string>& names) { std::ranges::for_each(names, take); };
    app_.add_option_function<std::vector<std::string>>(flag, take_all, help)
        ->type_name(type)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  Command& criteria() {
    option("--level", "NAME", "strict (the default), or textbook for bugs alone", [&a = a_](const auto& name) {
      a.criteria.level = enum_named<Level>("level", name, std::span(kLevelNames).first(2));
    });
    list("--allow", "KIND", "Report findings of this kind without failing",
         [&a = a_](const auto& name) { a.criteria.allowed.add(kind_named(name)); });
    option("--max-ulp", "N", "Also fail on any error above this many ULP",
           [&a = a_](const auto& text) { a.criteria.max_ulp = positive_number("--max-ulp", text); });
    return *this;
  }

  CLI::App& app_;
  Arguments& a_;
};

/// Throws the nearest valid name for the first word that nothing took.
void reject_extras(const CLI::App& app) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  for (const std::string& word : app.remaining(true)) {
    std::vector<std::string> names;
    if (&command == &app && !word.starts_with('-')) {
      for (const CLI::App* known : app.get_subcommands({})) {
        if (!known->get_group().empty()) names.push_back(known->get_name());
      }
      find_name("command", word, {names.begin(), names.end()});
    }
    for (const CLI::Option* option : command.get_options()) {
      if (!option->get_lnames().empty() && !option->get_group().empty())
        names.push_back("--" + option->get_lnames().front());
    }
    if (word.starts_with("--")) find_name("option", word.substr(0, word.find('=')), {names.begin(), names.end()});
    throw InputError(fmt::format("'{}' was not expected. See 'ulpgate {} --help'.", word, command.get_name()));
  }
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Arguments a{.words = {argv, argv + argc}};
  a.threads = tbb::info::default_concurrency();
  CLI::App app("Verifies softmax and cross-entropy code against MPFR.", "ulpgate");
  app.footer("Exit status: 0 passed, 1 findings, 2 bad usage or input, 3 something could not be checked.");
  app.set_version_flag("--version", "ulpgate " ULPGATE_VERSION);
  app.allow_extras();
  app.require_subcommand(0, 1);
  Command(app, a, "list", "Show the implementations that have a name").json();
  Command(app, a, "check", "Check implementations on generated or saved logits")
      .implementations(true)
      .selection()
      .generation()
      .running()
      .json();
  Command(app, a, "explain", "Show one call beside its exact answer")
      .implementations(false)
      .selection()
      .one_call()
      .json();
  Command(app, a, "fuzz", "Search for the inputs with the largest errors")
      .implementations(false)
      .selection()
      .fuzzing()
      .json();
  Command(app, a, "sweep", "Check every two-class row of a format")
      .implementations(false)
      .selection()
      .running()
      .resumption()
      .json();
  Command(app, a, "replay", "Run stored witnesses again")
      .implementations(false)
      .files("FILE", "Witnesses, or results that hold them")
      .selection()
      .json();
  Command(app, a, "report", "Show stored results, and merge their shards")
      .files("RESULT", "Files written by --json")
      .witnesses()
      .json();
  Command(app, a, "exact", "").selection().hidden_arrays();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {
      app.exit(error);
      return std::nullopt;
    }
    reject_extras(app);
    throw InputError(
        fmt::format("{}. See 'ulpgate {} --help'.", error.what(),
                    app.get_subcommands().empty() ? "COMMAND" : app.get_subcommands().front()->get_name()));
  }
  reject_extras(app);
  if (app.get_subcommands().empty()) throw InputError("name a command.\n" + app.help());
  a.command = app.get_subcommands().front()->get_name();
  return a;
}

}  // namespace ulpgate::cli
