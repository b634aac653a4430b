#include "src/cli/subjects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "properties/identity.hpp"
#include "reports/wording.hpp"
#include "src/runner/catalogue.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::cli {
namespace {

Result blank_result(const runner::Implementation& implementation, const Arguments& arguments) {
  const runner::Offer& offer = implementation.offer();
  Result result{.implementation = implementation.name(), .version = offer.version, .device = offer.device};
  const runner::Opening& opening = implementation.opening();
  for (const auto& [flag, value] : {std::pair("--framework", opening.framework),
                                    {"--reduction", opening.reduction},
                                    {"--device", opening.device},
                                    {"--isa", opening.isa}}) {
    if (!value.empty()) result.flags.insert(result.flags.end(), {flag, value});
  }
  result.plan = {.command = arguments.command, .criteria = arguments.criteria};
  result.shard = arguments.shard;
  result.in_process = opening.in_process;
  result.unavailable = offer.unavailable;
  return result;
}

std::string why_missing(const runner::Offer& offer, const Op& op, const Format& format) {
  std::set<std::string_view> ops;
  std::vector<std::string_view> formats;
  for (const Signature& signature : offer.signatures) {
    ops.insert(signature.op->name);
    if (signature.op == &op) formats.push_back(signature.format->name);
  }
  for (const std::string& remark : offer.remarks) {
    const std::string start = fmt::format("{} {}: ", op.name, format.name);
    if (remark.starts_with(start)) return remark.substr(start.size());
  }
  if (formats.empty()) return fmt::format("it has no {}, only {}", op.name, fmt::join(ops, ", "));
  return fmt::format("it has {} only in {}", op.name, fmt::join(formats, ", "));
}

template <class T>
bool wanted(const std::vector<T>& asked, T item) {
  return asked.empty() || std::ranges::count(asked, item) != 0;
}

std::string advice_on(const properties::Mistake& mistake, const Signature& declared, bool in_process) {
  if (!mistake.reading) {
    return "Nothing else known fits either. Its first argument must be raw logits, not labels or probabilities, with "
           "the classes along the last axis, and it must have no temperature, smoothing or weights.";
  }
  const auto& [op, reduction, exchanged, altered] = *mistake.reading;
  const std::string_view reduced = kReductionNames.at(static_cast<std::size_t>(reduction));
  std::vector<std::string> flags;
  if (op != declared.op) flags.push_back(reports::option_text(in_process, "op", op->name));
  if (reduction != declared.reduction) flags.push_back(reports::option_text(in_process, "reduction", reduced));
  std::string advice =
      fmt::format("It matches {}{}", reduction == Reduction::none ? "" : fmt::format("the {} of ", reduced), op->name);
  if (exchanged) advice += ", with the teacher as the first argument and the student as the second";
  if (!altered.empty()) advice += fmt::format(", {}", altered);
  if (!flags.empty()) advice += fmt::format(". Use {}", fmt::join(flags, in_process ? ", " : " "));
  return advice + (exchanged || !altered.empty() ? ". Wrap it in a function that undoes this." : ".");
}

}  // namespace

void require_one_op_and_format(const Arguments& arguments) {
  if (arguments.ops.size() != 1 || arguments.formats.size() != 1)
    throw InputError(arguments.command + " needs one --op and one --dtype");
}

void require_declared_op(runner::Implementation& implementation) {
  const runner::Offer& offer = implementation.offer();
  const bool is_users_function = implementation.interpreted() && (implementation.opening().in_process ||
                                                                  implementation.name().find(':') != std::string::npos);
  if (!is_users_function || offer.untried || offer.signatures.empty()) return;
  // The first is the widest that was asked for. What goes wrong only in a narrower one is a fault.
  const Signature& declared = offer.signatures.front();
  const auto mistake = properties::mistaken_identity(*implementation.kernel(declared));
  if (!mistake) return;
  throw InputError(fmt::format("{} does not compute {}: on ordinary logits it gives {:.4g} where {:.4g} is right.\n{}",
                               implementation.name(), declared.op->name, mistake->got, mistake->exact,
                               advice_on(*mistake, declared, implementation.opening().in_process)));
}

std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Arguments& arguments) {
  runner::Launch choices = arguments.launch;
  for (const Op* op : arguments.ops) choices.opening.ops.emplace_back(op->name);
  for (const Format* format : arguments.formats) choices.opening.dtypes.emplace_back(format->name);
  std::vector<runner::Launch> launches;
  launches.reserve(arguments.implementations.size());
  for (const std::string& name : arguments.implementations) launches.push_back(runner::locate(name, choices));
  const runner::Opening& opening = choices.opening;
  const bool python_flags = !opening.framework.empty() || !opening.reduction.empty() || !opening.device.empty();
  if (python_flags && std::ranges::none_of(launches, &runner::Launch::interpreted)) {
    throw InputError("--framework, --reduction and --device are for Python functions. A plugin declares its own.");
  }
  std::vector<std::unique_ptr<runner::Implementation>> loaded;
  loaded.reserve(launches.size());
  for (runner::Launch& launch : launches) {
    loaded.push_back(
        std::make_unique<runner::Implementation>(arguments.implementations[loaded.size()], std::move(launch)));
  }
  return loaded;
}

Result subject_of(const runner::Implementation& implementation, const Arguments& arguments, const Op& op,
                  const Format& format) {
  const runner::Offer& offer = implementation.offer();
  Result result = blank_result(implementation, arguments);
  const auto found =
      std::ranges::find_if(offer.signatures, [&](const Signature& s) { return s.op == &op && s.format == &format; });
  result.signature = found != offer.signatures.end() ? *found : Signature::plain(op, format);
  if (found == offer.signatures.end() && result.unavailable.empty()) {
    const std::string& isa = implementation.opening().isa;
    result.unavailable = (isa.empty() ? "" : fmt::format("with --isa {}, ", isa)) + why_missing(offer, op, format);
  }
  if (const auto named = offer.replacements.find(std::string(op.name)); named != offer.replacements.end())
    result.replacement = named->second;
  return result;
}

std::vector<Result> subjects_of(const runner::Implementation& implementation, const Arguments& arguments) {
  const std::vector<Signature>& offered = implementation.offer().signatures;
  const auto offers = [&](const Op* op, const Format* format) {
    return std::ranges::any_of(offered, [&](const Signature& s) {
      return (op == nullptr || s.op == op) && (format == nullptr || s.format == format);
    });
  };
  std::vector<Result> subjects;
  for (const Op& op : kOps) {
    for (const Format* format : kFormats) {
      if (!wanted(arguments.ops, &op) || !wanted(arguments.formats, format)) continue;
      // What was named but is missing is reported once, not for everything that it might be paired with.
      const bool named_op = !arguments.ops.empty();
      const bool named_format = !arguments.formats.empty();
      const bool missing_op = named_op && !offers(&op, nullptr) && format == &kFp32;
      const bool missing_format = named_format && !offers(nullptr, format) && offers(&op, nullptr);
      if (offers(&op, format) || (named_op && named_format) || missing_op || missing_format) {
        subjects.push_back(subject_of(implementation, arguments, op, *format));
      }
    }
  }
  if (subjects.empty()) subjects.push_back(blank_result(implementation, arguments));
  return subjects;
}

properties::RunOptions run_options(const Arguments& arguments) {
  return {arguments.criteria, arguments.shard, arguments.mpfr_only, arguments.threads};
}

}  // namespace ulpgate::cli
