#include "src/cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "properties/generate/shapes.hpp"
#include "reports/formats/file_reports.hpp"
#include "src/core/call/operands.hpp"
#include "src/runner/catalogue.hpp"
#include "src/runner/process/machine.hpp"
#include "src/support/error.hpp"

namespace ulpgate::cli {
namespace {

constexpr const char* kImplementationHelp =
    "A name from 'ulpgate list', ./libmine.so, kernel.cu, file.py:function or package.module:function";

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

double relative_error(std::string_view flag, const std::string& text) {
  const double error = positive_number(flag, text);
  if (error > 0.1) throw InputError(fmt::format("{}: '{}' is past the limit of 0.1", flag, text));
  return error;
}

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos)
    throw InputError(fmt::format("--shard: '{}' is not of the form I/N, such as 1/4", text));
  const auto count = whole_number<std::uint64_t>("--shard's N", text.substr(slash + 1), 1, 1000000);
  const auto index = whole_number<std::uint64_t>("--shard's I", text.substr(0, slash), 0, count);
  return {index == 0 ? count : index, count};  // so that a job array may count from 0 or from 1
}

std::vector<std::size_t> parse_shape(std::string_view text) {
  std::vector<std::size_t> lengths;
  std::size_t logits = 1;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("xX", start), text.size());
    lengths.push_back(
        whole_number<std::size_t>("--shape, as in 4096x128256", text.substr(start, end - start), 1, kMaxCallLogits));
    if (lengths.back() > (std::size_t{1} << 52U) / logits)
      throw InputError(fmt::format("--shape: {} is past the limit of 2^32 logits", text));
    logits *= lengths.back();
    start = end + 1;
  }
  return lengths;
}

void require_consistent_shapes(const Arguments& a) {
  const runner::LoadRequest& load_request = a.launch.load_request;
  const Signature declared{.classes = load_request.classes, .limit = load_request.limit};
  if (load_request.limit.classes > 0 && load_request.classes > load_request.limit.classes)
    throw InputError("--max-classes is below its only width");
  if (a.extras.huge && load_request.limit.rows > 0 && load_request.limit.rows < properties::huge_shape(declared).rows)
    throw InputError("--huge needs more rows than --max-rows allows");
  for (const auto& lengths : a.extras.shapes) {
    const std::string text = "--shape " + shape_text(lengths);
    // Those of ops on matrices are held against each signature.
    const bool may_be_of_matrices =
        a.ops.empty() && load_request.axes == Axes() && (lengths.size() == 3 || lengths.size() == 5);
    if (may_be_of_matrices || std::ranges::any_of(a.ops, &Op::is_on_matrices)) continue;
    if (size_of(lengths) > kMaxCallLogits)
      throw InputError(fmt::format("--shape: {} is past the limit of 2^32 logits", shape_text(lengths)));
    if (lengths.size() != 2 && lengths.size() != load_request.axes.of_rows() + 1)
      throw InputError(fmt::format("{}: give ROWSxCLASSES, or a length for each of the --axes ({})", text,
                                   load_request.axes.text()));
    const Extent shape = load_request.axes.extent_of(lengths);
    if (shape.classes > kMaxClasses) throw InputError(fmt::format("{}: the limit is {} classes", text, kMaxClasses));
    if (declared.fitted(shape) != shape)
      throw InputError(text + " does not fit --max-rows, --max-classes, --classes or the number of weights");
  }
}

/// Refuses the flags that mean nothing to an op.
void require_flags_of(const Op& op, const Arguments& a) {
  const runner::LoadRequest& load_request = a.launch.load_request;
  const Axes& axes = load_request.axes;
  const bool is_split = load_request.parts > 1;
  const bool has_its_axes = op.is_attention() ? axes.of_rows() == 1 && axes.after == 0
                                              : axes.order == Axes().order && (axes.after == 0 || !op.is_on_matrices());
  for (const auto& [is_refused, what] :
       {std::pair(op.is_on_matrices() && (a.command == "sweep" || a.command == "exact"), a.command.c_str()),
        {op.is_on_matrices() && !a.derivatives.empty(), "--derivatives"},
        {op.is_on_matrices() && a.extras.huge, "--huge"},
        {op.is_on_matrices() && a.adam_eps > 0, "--adam-eps"},
        {!op.is_on_matrices() && a.scope.depth > 0, "--depth"},
        {!op.is_on_matrices() && a.scope.compute == &kTf32, "--compute tf32"},
        {!op.is_attention() && a.scope.equal_lengths, "--equal-lengths"},
        {!has_its_axes, "these --axes"},
        {is_split && (op.is_attention() || op.is_elementwise()), "--parts"},
        {is_split && (!a.derivatives.empty() || a.options.has(Option::weight) || a.command == "sweep"),
         "--parts together with weights, --derivatives or a sweep"}}) {
    if (is_refused) throw InputError(fmt::format("{} does not go with {}", op.name, what));
  }
}

void set_option(Arguments& a, const std::string& setting) {
  const std::size_t equals = setting.find('=');
  std::string name = setting.substr(0, equals);
  std::ranges::replace(name, '-', '_');
  const Option option = option_named(name);
  if (equals == std::string::npos) throw InputError(fmt::format("--set: write {}=VALUE", name));
  const Options before = a.options;
  a.options.parse(option, setting.substr(equals + 1));
  if (a.declared.has(option) && a.options != before) throw InputError(name + " is set twice, to different values");
  a.declared.add(option);
  if (option == Option::reduction) a.launch.load_request.reduction = a.options.text(option);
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
        ->required(!several)
        ->expected(1, several ? -1 : 1)
        ->allow_extra_args(several);
    option("--framework", "NAME", "torch, jax, numpy or tensorflow, where a Python function does not show it",
           [&a = a_](const auto& name) {
             find_name("framework", name, {"torch", "jax", "numpy", "tensorflow"});
             a.launch.load_request.framework = name;
           });
    option("--axes", "NAMES", "A Python function's axes, such as batch,time,classes (batch,classes)",
           [&a = a_](const auto& names) { a.launch.load_request.axes = Axes::parse(names); });
    option("--classes", "N", "The only number of classes that it takes", [&a = a_](const auto& text) {
      a.launch.load_request.classes = whole_number<std::size_t>("--classes", text, 1, kMaxClasses);
    });
    option("--depth", "N", "The only depth that an op on matrices takes",
           [&a = a_](const auto& text) { a.scope.depth = whole_number<std::size_t>("--depth", text, 1, 65536); });
    app_.add_flag("--equal-lengths", a_.scope.equal_lengths, "Its attention takes only as many keys as queries");
    option("--parts", "N", "Split the classes over this many ranks", [&a = a_](const auto& text) {
      a.launch.load_request.parts = whole_number<std::size_t>("--parts", text, 1, 64);
    });
    app_.add_flag("--value-only", a_.launch.load_request.value_only, "Expect no gradient of a Python function");
    app_.add_flag("--overwrites-inputs", a_.overwrites_inputs, "It may overwrite its inputs");
    option("--compute", "T",
           "The format of its arithmetic, if not that of its inputs, as fp32 for logits.float(), or tf32",
           [&a = a_](const auto& name) { a.scope.compute = &arithmetic_named(name); });
    option("--exp-error", "X", "The relative error of an approximate exp that it uses on purpose",
           [&a = a_](const auto& text) { a.scope.exp_error = relative_error("--exp-error", text); });
    option("--tanh-error", "X", "The same for the tanh of its soft cap",
           [&a = a_](const auto& text) { a.scope.tanh_error = relative_error("--tanh-error", text); });
    option("--device", "NAME", "Where a Python function's tensors go: cpu (the default), cuda or cuda:N",
           [&a = a_](const auto& name) { a.launch.load_request.device = name; });
    app_.add_flag("--emulate", a_.launch.emulates,
                  "Run CUDA source on the CPU: kernel.cu, or a file.py that builds some");
    option("--isa", "NAME", "The code path of a library that picks one by instruction set, as 'ulpgate list' names it",
           [&a = a_](const auto& name) { a.launch.load_request.isa = name; });
    option("--timeout", "SECONDS",
           "How long one call may take before it counts as a hang (by its size and the speed so far)",
           [&a = a_](const auto& text) { a.launch.timeout = positive_number("--timeout", text); });
    // ulpgate.check() passes the socket and the memory on which the calling process is the worker.
    app_.add_option_function<std::pair<int, int>>("--attach",
                                                  [&a = a_](const auto& pair) {
                                                    a.launch.attached = pair;
                                                    a.launch.load_request.in_process = true;
                                                  })
        ->group("");
    return options().criteria();
  }

  Command& options() {
    app_.add_option_function<std::vector<std::string>>(
            "--set",
            [&a = a_](const auto& settings) {
              for (const std::string& setting : settings) set_option(a, setting);
            },
            "An option that it has built in, or is to be given, such as label_smoothing=0.1 (docs/options.md)")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    option("--reduction", "NAME", "none, sum, mean or batchmean. One number is taken for the mean",
           [&a = a_](const auto& name) { set_option(a, "reduction=" + name); });
    return *this;
  }

  Command& teacher_format() {
    option("--teacher-dtype", "T", "The format of the labels or the teacher, if not that of the logits",
           [&a = a_](const auto& name) { a.launch.load_request.teacher_dtype = format_named(name).name; });
    return *this;
  }

  Command& derivatives() {
    list("--derivatives", "NAME", "Also judge these: teacher (or the labels' gradient), forward (mode) or second",
         [&a = a_](const auto& name) {
           a.derivatives.add(static_cast<Derivative>(
               1 + find_name("derivative", name, {kDerivativeNames.begin() + 1, kDerivativeNames.end()})));
         });
    return teacher_format();
  }

  Command& variation() {
    Extent& limit = a_.launch.load_request.limit;
    option("--max-rows", "N", "The most rows that it is meant for", [&limit](const auto& text) {
      limit.rows = whole_number<std::size_t>("--max-rows", text, 1, kMaxCallLogits);
    });
    option("--max-classes", "N", "The most classes that it is meant for", [&limit](const auto& text) {
      limit.classes = whole_number<std::size_t>("--max-classes", text, 1, kMaxClasses);
    });
    option("--max-logit", "X", "The largest size of a logit that it is meant for",
           [&a = a_](const auto& text) { a.scope.max_logit = positive_number("--max-logit", text); });
    app_.add_flag("--no-masks", a_.scope.no_masks, "It is not meant for logits of -inf");
    list("--vary", "NAME", "Vary only these of the options that it takes, and 'layout' if named; or 'none'",
         [&a = a_](const auto& name) {
           a.varied = a.varied.value_or(OptionSet());
           a.varies_layout = a.varies_layout || name == "layout";
           if (name != "layout" && name != "none") a.varied->add(option_named(name));
         });
    return *this;
  }

  Command& files(const std::string& name, const std::string& help) {
    app_.add_option(name, a_.files, help)->required();
    return *this;
  }

  Command& selection() {
    std::vector<std::string_view> ops(all_ops().size());
    std::ranges::transform(all_ops(), ops.begin(), &Op::name);
    list("--op", "OP", fmt::format("{}", fmt::join(ops, ", ")),
         [&a = a_](const auto& name) { add_once(a.ops, &op_named(name)); });
    list("--dtype", "T", "fp64, fp32, bf16 or fp16",
         [&a = a_](const auto& name) { add_once(a.formats, &format_named(name)); });
    return *this;
  }

  Command& running() {
    option("--shard", "I/N", "Run only part I of N; 'ulpgate report' merges the parts",
           [&a = a_](const auto& text) { a.shard = parse_shard(text); });
    option("--threads", "N", "How many threads and workers to use (one for each core)", [&a = a_](const auto& text) {
      a.threads = runner::affordable_threads(whole_number("--threads", text, 1, 1024));
    });
    option("--oracle", "NAME", "fast (the default), or mpfr for every element",
           [&a = a_](const auto& name) { a.mpfr_only = find_name("oracle", name, {"fast", "mpfr"}) == 1; });
    option("--oracle-isa", "NAME", "The instruction set of the fast oracle (the machine's best)",
           [&a = a_](const auto& name) { a.instruction_set = name; });
    return witnesses();
  }

  Command& witnesses() {
    path("--witnesses", "DIR", "Write each finding's input to a file in this folder", a_.witnesses);
    path("--reproducers", "DIR", "Write a program for each finding that shows it without ulpgate", a_.reproducers);
    return reports();
  }

  Command& reports() {
    for (const auto& report : reports::kFileReports) {
      const std::string name(report.name);
      option("--" + name, "FILE", fmt::format("Also write {}", report.what), [&a = a_, name](const auto& path) {
        if (path.empty()) throw InputError(fmt::format("--{}: the path is empty", name));
        a.reports[name] = path;
      });
    }
    app_.add_flag("--verbose", a_.verbose, "Show each finding, and all figures, for each format");
    app_.add_flag("--annotations", a_.annotates, "Also print GitHub annotations");
    option("--adam-eps", "X", "Say whether margins settle past the cliff under AdamW with this epsilon",
           [&a = a_](const auto& text) {
             a.adam_eps = positive_number("--adam-eps", text);
             if (a.adam_eps >= 1) throw InputError("--adam-eps must be below 1, such as 1e-8");
           });
    return *this;
  }

  Command& baseline() {
    path("--baseline", "FILE", "Fail only on what is new or clearly worse than this file records", a_.baseline);
    app_.add_flag("--update-baseline", a_.updates_baseline, "Record the findings of this run in it");
    return *this;
  }

  Command& configuration() {
    path("--config", "FILE", "The list of checks, in place of IMPL (the nearest ulpgate.toml or pyproject.toml)",
         a_.configuration)
        ->excludes("IMPL");
    return *this;
  }

  Command& generation() {
    CLI::Option* inputs =
        path("--inputs", "FILE", "Check these logits (.npy, .npz, .safetensors, .csv) in place of generated ones",
             a_.inputs);
    path("--targets", "FILE", "Their class indices, labels or teacher logits", a_.targets)->needs(inputs);
    seed("Chooses the generated inputs (0)")->excludes(inputs);
    option("--effort", "NAME", "quick, normal (the default) or deep", [&a = a_](const auto& name) {
      a.effort = enum_named<properties::Effort>("effort", name, properties::kEffortNames);
    });
    app_.add_flag("--huge", a_.extras.huge, "Also make one call of over 2^31 logits, if memory allows it")
        ->excludes(inputs);
    list("--shape", "ROWSxCLASSES", "Also check a shape that you run, such as 4096x128256",
         [&a = a_](const auto& text) { add_once(a.extras.shapes, parse_shape(text)); })
        ->excludes(inputs);
    path("--name", "NAME", "What the baseline calls it, in place of IMPL", a_.name);
    app_.add_option("--former-name", a_.former_name)->group("");
    return derivatives().variation();
  }

  Command& fuzzing() {
    engine::Fuzzing& f = a_.fuzzing;
    option("--time", "SECONDS", "How long to search (60); inf for until Ctrl-C",
           [&f](const auto& text) { f.seconds = positive_number("--time", text); });
    option("--jobs", "N", "How many processes search at once (one for each core; one on a GPU)",
           [&f](const auto& text) { f.jobs = runner::affordable_threads(whole_number("--jobs", text, 1, 256)); });
    path("--corpus", "DIR", "Where to keep inputs for the next campaign (in the user's cache folder)", f.corpus);
    seed("Chooses the mutations (a new one each time)");
    app_.add_flag("--until-finding", f.until_finding, "Stop at the first finding that is not allowed");
    app_.add_flag("--blind", f.blind)->group("");
    app_.add_option_function<std::tuple<int, std::uint64_t, bool>>("--job", [&f](const auto& job) { f.job = job; })
        ->group("");
    return teacher_format().variation().witnesses();
  }

  Command& resumption() {
    path("--state", "FILE", "Where to save progress (in the user's cache folder)", a_.state);
    app_.add_flag("--restart", a_.restart, "Ignore saved progress");
    return *this;
  }

  /// Comes after the flags that it excludes.
  Command& cluster() {
    CLI::Option* scheduler = option("--scheduler", "ADDRESS", "Run as shards on this Dask cluster, or on a 'local' one",
                                    [&a = a_](const auto& text) {
                                      if (text.empty()) throw InputError("--scheduler: the address is empty");
                                      a.cluster.scheduler = text;
                                    });
    for (const char* name : {"--state", "--restart"}) {
      if (CLI::Option* other = app_.get_option_no_throw(name)) scheduler->excludes(other);
    }
    option("--shards", "N", "Into how many (by the size of the cluster)", [&a = a_](const auto& text) {
      a.cluster.shards = whole_number<std::uint64_t>("--shards", text, 1, 10000);
    })->needs(scheduler);
    return *this;
  }

  Command& one_call() {
    CLI::Option* logits =
        app_.add_option("--logits", a_.logits, "Decimal or hexadecimal floats, inf and nan, as in --logits=9,-9,-9")
            ->type_name("LIST");
    path("--call", "FILE", "A witness to show, in place of --logits and --op", a_.call)->excludes(logits);
    option("--target", "N", "The class index, for an op that takes one", [&a = a_](const auto& text) {
      a.target = whole_number<std::int64_t>("--target", text, INT64_MIN, INT64_MAX);
    });
    option("--labels", "LIST", "Probabilities, for an op that takes labels",
           [&a = a_](const auto& text) { a.labels = text; });
    option("--teacher", "LIST", "Teacher logits, or reference log-probabilities",
           [&a = a_](const auto& text) { a.teacher = text; });
    option("--upstream", "LIST", "The upstream gradient (1; for the softmaxes, 1 at the top class)",
           [&a = a_](const auto& text) { a.upstream = text; });
    option("--direction", "LIST",
           "In which the logits move, for forward mode and the second derivative (1 at the first class)",
           [&a = a_](const auto& text) { a.direction = text; });
    return derivatives();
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
  static void add_once(std::vector<T>& all, const T& item) {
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
  CLI::Option* list(const std::string& flag, const std::string& type, const std::string& help, const Take& take) {
    const auto take_all = [take](const std::vector<std::string>& names) { std::ranges::for_each(names, take); };
    return app_.add_option_function<std::vector<std::string>>(flag, take_all, help)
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

std::string why_not_of(Option option, const Op& op) {
  std::vector<std::string_view> others;
  for (const Op* other : all_ops()) {
    if (other->options.has(option)) others.push_back(other->name);
  }
  return fmt::format("{} has no {}. That is an option of {}.", op.name, info(option).name, fmt::join(others, ", "));
}

std::multimap<std::string, std::string> given_flags(const CLI::App& command) {
  std::multimap<std::string, std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& value : option->results()) {
      if (option->nonpositional() && !value.empty())
        flags.emplace(option->get_single_name(), fmt::format("--{}={}", option->get_single_name(), value));
    }
  }
  return flags;
}

/// Throws the nearest valid name for the first word that nothing took.
void reject_extras(const CLI::App& app) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  for (const std::string& word : app.remaining(true)) {
    if (word == "--") continue;  // it ends the flags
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
  Arguments a;
  a.words = {argv, argv + argc};
  a.threads = runner::affordable_threads(runner::available_cores());
  CLI::App app("Verifies softmax, loss and attention code against MPFR.", "ulpgate");
  app.footer(
      "Exit status: 0 passed, 1 findings, 2 bad usage or input, 3 something could not be checked.\nThe manual: " +
      (runner::program().parent_path().parent_path() / "share/ulpgate/docs").string());
  app.set_version_flag("--version", "ulpgate " ULPGATE_VERSION);
  app.allow_extras();
  app.require_subcommand(0, 1);
  Command(app, a, "list", "Show the implementations that have a name").json();
  Command(app, a, "check", "Check implementations on generated or saved logits")
      .implementations(true)
      .selection()
      .configuration()
      .generation()
      .baseline()
      .running()
      .cluster()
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
      .cluster()
      .json();
  Command(app, a, "sweep", "Check every two-class row of a format")
      .implementations(false)
      .selection()
      .running()
      .resumption()
      .cluster()
      .json();
  Command(app, a, "replay", "Run stored witnesses again")
      .implementations(false)
      .files("FILE", "Witnesses, or results that hold them")
      .reports()
      .selection()
      .json();
  Command(app, a, "report", "Show stored results, and merge their shards")
      .files("RESULT", "Files written by --json")
      .baseline()
      .witnesses()
      .json();
  Command(app, a, "exact", "").selection().options().hidden_arrays();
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
  if (const std::size_t weights = a.options.weight.size(); weights > 0) {
    if (a.launch.load_request.classes != 0 && a.launch.load_request.classes != weights)
      throw InputError(fmt::format("there are {} weights for {} classes", weights, a.launch.load_request.classes));
    a.launch.load_request.classes = weights;
  }
  if (a.launch.attached && !a.cluster.scheduler.empty()) throw InputError("--scheduler excludes --attach");
  require_consistent_shapes(a);
  if (!a.name.empty() && a.implementations.size() > 1) throw InputError("--name is for one implementation");
  for (const Op* op : a.ops) {
    for (const Option option : ((a.declared | a.varied.value_or(OptionSet())) - op->options).members()) {
      if (option != Option::reduction || a.options.reduces()) throw InputError(why_not_of(option, *op));
    }
  }
  const bool wants_second_row =
      !a.launch.load_request.teacher_dtype.empty() || a.derivatives == Set{Derivative::teacher};
  if (wants_second_row && !a.ops.empty() && std::ranges::none_of(a.ops, &Op::has_second_row)) {
    throw InputError(
        fmt::format("{} has no labels or teacher, which {} is for", a.ops.front()->name,
                    a.launch.load_request.teacher_dtype.empty() ? "--derivatives teacher" : "--teacher-dtype"));
  }
  a.command = app.get_subcommands().front()->get_name();
  for (const Op* op : a.ops) require_flags_of(*op, a);
  const runner::LoadRequest& split = a.launch.load_request;
  if (split.classes % split.parts != 0 || (split.limit.classes > 0 && split.limit.classes < split.parts))
    throw InputError("--classes must be a multiple of --parts, and --max-classes no less");
  if (a.command == "explain" && a.call.empty() && !app.get_subcommands().front()->count("--logits"))
    throw InputError("--logits is required. See 'ulpgate explain --help'.");
  a.cluster.flags = given_flags(*app.get_subcommands().front());
  return a;
}

}  // namespace ulpgate::cli
