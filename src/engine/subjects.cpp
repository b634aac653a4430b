#include "src/engine/subjects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "properties/diagnose/confirm.hpp"
#include "properties/diagnose/conventions.hpp"
#include "reports/text/wording.hpp"
#include "src/engine/declaring.hpp"
#include "src/engine/derivatives.hpp"
#include "src/runner/catalogue.hpp"
#include "src/support/error.hpp"

namespace ulpgate::engine {
namespace {

std::string processor() {
  if (__builtin_cpu_supports("avx512f")) return "x86-64 with AVX-512";
  return __builtin_cpu_supports("avx2") ? "x86-64 with AVX2" : "x86-64 without AVX2";
}

Result blank_result(const runner::Implementation& implementation, const Spec& spec) {
  const runner::Capabilities& capabilities = implementation.capabilities();
  Result result{.implementation = implementation.name(),
                .name = spec.name,
                .version = capabilities.version,
                .device = capabilities.device};
  const runner::LoadRequest& load_request = implementation.load_request();
  for (const auto& [flag, value] :
       {std::pair("--framework", load_request.framework),
        {"--axes", load_request.axes != Axes() ? load_request.axes.text() : ""},
        {"--classes",
         load_request.classes > 0 && !spec.options.has(Option::weight) ? std::to_string(load_request.classes) : ""},
        {"--compute", spec.scope.compute != nullptr ? std::string(spec.scope.compute->name) : ""},
        {"--exp-error", spec.scope.exp_error > 0 ? fmt::format("{}", spec.scope.exp_error) : ""},
        {"--tanh-error", spec.scope.tanh_error > 0 ? fmt::format("{}", spec.scope.tanh_error) : ""},
        {"--depth", spec.scope.depth > 0 ? std::to_string(spec.scope.depth) : ""},
        {"--parts", load_request.parts > 1 ? std::to_string(load_request.parts) : ""},
        {"--device", load_request.device},
        {"--isa", load_request.isa}}) {
    if (!value.empty()) result.flags.insert(result.flags.end(), {flag, value});
  }
  result.plan = {.command = spec.command, .criteria = spec.criteria, .adam_eps = spec.adam_eps};
  if (!capabilities.on_gpu()) result.processor = processor();
  if (implementation.emulates()) result.device = kEmulatedCuda;
  result.framework = capabilities.framework;
  result.shard = spec.shard;
  result.in_process = load_request.in_process;
  result.unavailable = capabilities.unavailable;
  return result;
}

const runner::Declined* declined_format(const runner::Capabilities& capabilities, const Op& op, const Format& format) {
  const auto found = std::ranges::find_if(capabilities.declined, [&](const runner::Declined& x) {
    return x.op == op.name && x.dtype == format.name && x.option.empty();
  });
  return found != capabilities.declined.end() ? &*found : nullptr;
}

/// What the trial showed of an op: the formats that it lacks, and the options that it lacks in this one.
Coverage declined_in_trial(const runner::Capabilities& capabilities, const Op& op, const Format& format,
                           const Spec& spec) {
  const bool varies = (spec.command == "check" && spec.inputs.empty()) || spec.command == "fuzz";
  const auto is_wanted = [&](const std::string& name) {
    return varies && !name.starts_with("reduction=") && (!spec.varied || spec.varied->has(option_named(name)));
  };
  Coverage coverage;
  for (const runner::Declined& x : capabilities.declined) {
    if (x.op != op.name) continue;
    // A format that is not excused has a result of its own.
    if (x.option.empty()) coverage.declined[{Aspect::format, x.dtype}] = {x.reason, true};
    if (!x.option.empty() && x.dtype == format.name)
      coverage.declined[{Aspect::option, x.option}] = {x.reason, !is_wanted(x.option)};
  }
  return coverage;
}

std::string why_missing(const runner::Capabilities& capabilities, const Op& op, const Format& format) {
  std::set<std::string_view> ops;
  std::vector<std::string_view> formats;
  for (const Signature& signature : capabilities.signatures) {
    ops.insert(signature.op->name);
    if (signature.op == &op) formats.push_back(signature.format->name);
  }
  if (const runner::Declined* declined = declined_format(capabilities, op, format)) return declined->reason;
  if (formats.empty()) return fmt::format("it has no {}, only {}", op.name, fmt::join(ops, ", "));
  return fmt::format("it has {} only in {}", op.name, fmt::join(formats, ", "));
}

std::string why_lacking(const runner::Implementation& implementation, const Signature& signature, Option option,
                        const Spec& spec) {
  std::vector<std::string_view> names;
  for (const Option accepted : signature.accepted.members()) names.push_back(info(accepted).name);
  const bool by_value = option == Option::reduction && spec.declared.has(option);
  return fmt::format("{}'s {} does not take {}. It takes {}.", implementation.name(), signature.op->name,
                     by_value ? reports::describe(spec.options, {option}) : std::string(info(option).name),
                     names.empty() ? "no option" : fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace

const Format* second_format_of(const Spec& spec, const Op& op, const Format& format) {
  const std::string& name = spec.launch.load_request.teacher_dtype;
  return op.has_second_row() && !name.empty() && name != format.name ? &format_named(name) : nullptr;
}

void require_one_op_and_format(const Spec& spec) {
  if (spec.ops.size() != 1 || spec.formats.size() != 1)
    throw InputError(spec.command + " needs one --op and one --dtype");
}

std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Spec& spec) {
  runner::Launch choices = spec.launch;
  for (const Op* op : spec.ops) choices.load_request.ops.emplace_back(op->name);
  for (const Format* format : spec.formats) choices.load_request.dtypes.emplace_back(format->name);
  choices.load_request.depth = spec.scope.depth;
  choices.load_request.equal_lengths = spec.scope.equal_lengths;
  for (const Option option : spec.options.present().members()) {
    if (info(option).type == OptionType::operand)
      choices.load_request.operands.emplace(info(option).name, spec.options.text(option));
  }
  std::vector<runner::Launch> launches;
  launches.reserve(spec.implementations.size());
  for (const std::string& name : spec.implementations) launches.push_back(runner::locate(name, choices));
  const runner::LoadRequest& load_request = choices.load_request;
  const bool python_flags =
      !load_request.framework.empty() || load_request.axes != Axes() || !load_request.device.empty();
  if (python_flags && std::ranges::none_of(launches, &runner::Launch::interpreted)) {
    throw InputError("--framework, --axes and --device are for Python functions. A plugin declares its own.");
  }
  if (load_request.axes != Axes() && !std::ranges::all_of(launches, &runner::Launch::interpreted))
    throw InputError("--axes is for Python functions. A plugin's tensors are [rows, classes].");
  std::vector<std::unique_ptr<runner::Implementation>> loaded;
  loaded.reserve(launches.size());
  for (runner::Launch& launch : launches) {
    loaded.push_back(std::make_unique<runner::Implementation>(spec.implementations[loaded.size()], std::move(launch)));
  }
  return loaded;
}

std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Spec& spec, const Observer& observer) {
  auto loaded = load_implementations(spec);
  for (const auto& implementation : loaded) observer.loaded(implementation->capabilities().sources);
  return loaded;
}

Result subject_of(runner::Implementation& implementation, const Spec& spec, const Op& op, const Format& format) {
  const runner::Capabilities& capabilities = implementation.capabilities();
  Result result = blank_result(implementation, spec);
  const auto found = std::ranges::find_if(capabilities.signatures,
                                          [&](const Signature& s) { return s.op == &op && s.format == &format; });
  result.signature = found != capabilities.signatures.end() ? *found : Signature::plain(op, format);
  if (found == capabilities.signatures.end() && result.unavailable.empty()) {
    const std::string& isa = implementation.load_request().isa;
    result.unavailable =
        (isa.empty() ? "" : fmt::format("with --isa {}, ", isa)) + why_missing(capabilities, op, format);
  }
  if (const Format* second = second_format_of(spec, op, format); second != nullptr && result.unavailable.empty()) {
    result.flags.insert(result.flags.end(), {"--teacher-dtype", std::string(second->name)});
    if (result.signature->second_format != second)
      result.unavailable = fmt::format(
          "it takes the {} only in the format of the logits. A plugin declares more with ULPGATE_ANY_SECOND_FORMAT.",
          op.second.name);
  }
  if (result.unavailable.empty() && result.signature->parts != implementation.load_request().parts)
    result.unavailable =
        "it does not split its classes over ranks. A plugin on the CPU declares that with ULPGATE_SPLITS_CLASSES.";
  if (result.unavailable.empty()) {
    Signature& signature = *result.signature;
    if (const auto lacking = option_lacking(signature, implementation.is_users(), spec))
      throw InputError(why_lacking(implementation, signature, *lacking, spec));
    signature = declared_signature(signature, spec);
    result.coverage = declined_in_trial(capabilities, op, format, spec);
    if (!capabilities.untried && !op.is_on_matrices())
      signature.options = properties::adopt_conventions(*implementation.kernel(signature), spec.declared);
  }
  const auto named = capabilities.replacements.find(std::string(op.name));
  // No drop-in splits its classes over ranks.
  if (named != capabilities.replacements.end() && implementation.load_request().parts == 1)
    result.replacement = named->second;
  return result;
}

std::vector<Result> subjects_of(runner::Implementation& implementation, const Spec& spec,
                                const std::set<std::pair<const Op*, const Format*>>& required) {
  const std::vector<Signature>& offered = implementation.capabilities().signatures;
  const auto offers = [&](const Op* op, const Format* format) {
    return std::ranges::any_of(offered, [&](const Signature& s) {
      return (op == nullptr || s.op == op) && (format == nullptr || s.format == format);
    });
  };
  // Without --op, an option chooses the ops that have it.
  const auto suits = [&](const Signature& s) {
    return !option_lacking(s, implementation.is_users(), spec) &&
           (s.op->has_second_row() || spec.launch.load_request.teacher_dtype.empty());
  };
  const bool any_suits = std::ranges::any_of(offered, suits);
  const bool only_on_matrices = std::ranges::all_of(offered, &Op::is_on_matrices, &Signature::op);
  std::vector<Result> subjects;
  for (const Op* each : all_ops()) {
    const Op& op = *each;
    // A library's ops on matrices take minutes, and are checked by name.
    const auto is_recorded = [&](const auto& pair) { return pair.first == &op; };
    if (op.is_on_matrices() && spec.ops.empty() && !implementation.is_users() && !only_on_matrices &&
        std::ranges::none_of(required, is_recorded))
      continue;
    const auto is_unsuited = [&](const Signature& s) { return s.op == &op && !suits(s); };
    if (spec.ops.empty() && any_suits && std::ranges::any_of(offered, is_unsuited)) continue;
    for (const Format* format : kFormats) {
      if (!spec.asks_for(op, *format)) continue;
      // What was named but is missing is reported once, not for everything that it might be paired with.
      const bool named_op = !spec.ops.empty();
      const bool named_format = !spec.formats.empty();
      const bool missing_op = named_op && !offers(&op, nullptr) && format == &kFp32;
      const bool missing_format = named_format && !offers(nullptr, format) && offers(&op, nullptr);
      const runner::Declined* declined = declined_format(implementation.capabilities(), op, *format);
      const bool lost = !offers(&op, format) && !named_format &&
                        ((declined != nullptr && !declined->excused) || required.contains({&op, format}));
      if (!offers(&op, format) && !(named_op && named_format) && !missing_op && !missing_format && !lost &&
          !required.contains({&op, format}))
        continue;
      Result& subject = subjects.emplace_back(subject_of(implementation, spec, op, *format));
      if (lost) subject.unavailable += "\n--dtype names the formats that it is meant for.";
    }
  }
  if (subjects.empty()) subjects.push_back(blank_result(implementation, spec));
  return subjects;
}

Explanation explain_call(Kernel& kernel, const Batch& batch, const Spec& spec, int repeats) {
  Explanation explanation = properties::explain(kernel, batch, spec.criteria, repeats);
  // In a search, torch.compile reuses code that it made for another shape, and that may round in other places.
  const bool has_other_code = kernel.signature().compiles_each_variant && !batch.op->is_on_matrices() &&
                              !batch.earlier && batch.oddity == Oddity::none;
  if (has_other_code && explanation.result.findings.empty() && kernel.restart()) {
    const auto [first, second] = kernel.signature().other_shapes(batch);
    kernel.run(kernel.signature().blank_batch(first));
    Batch later = batch;
    later.earlier = second;
    Explanation other = properties::explain(kernel, later, spec.criteria, 1);
    if (!other.result.findings.empty()) explanation = std::move(other);
  }
  if (spec.command != "explain" && !batch.op->is_on_matrices()) return explanation;
  // What the search's calls print would bury the output of the one that was asked for.
  std::atomic<bool>* show_output = spec.launch.show_output;
  if (show_output != nullptr) *show_output = false;
  properties::explain_causes(kernel, spec.criteria, explanation.result.findings);
  if (show_output != nullptr) *show_output = true;
  return explanation;
}

Explanation replay_into(Result& subject, runner::Implementation& implementation, const Spec& spec, Batch batch,
                        int lane) {
  if (subject.signature && subject.signature->derivative != batch.derivative)
    subject = derivative_subject(subject, implementation, batch.derivative);
  if (!subject.signature || !subject.unavailable.empty()) return {.batch = batch};
  Signature& signature = *subject.signature;
  subject.unavailable = fit_to_witness(signature, implementation.is_users(), spec, batch);
  if (!subject.unavailable.empty()) return {.batch = batch};
  const int repeats = batch.call_logits() > kMaxBatchLogits ? 1 : properties::kReplays;
  Explanation explanation = explain_call(*implementation.kernel(signature, lane), batch, spec, repeats);
  subject.merge(explanation.result);
  return explanation;
}

properties::RunOptions run_options(const Spec& spec) {
  return {spec.criteria, spec.shard, spec.mpfr_only, spec.threads};
}

}  // namespace ulpgate::engine
