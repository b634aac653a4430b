#include "reports/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/impact.hpp"
#include "reports/wording.hpp"

namespace ulpgate::reports {
namespace {

constexpr std::size_t kLabelWidth = 14;

/// A label, and text whose every line stands beside it.
std::string labelled(std::string_view label, std::string_view text) {
  std::string lines;
  for (std::size_t start = 0; start < text.size(); label = "") {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines += fmt::format("  {:{}}{}\n", label, kLabelWidth, printable(text.substr(start, end - start)));
    start = end + 1;
  }
  return lines;
}

std::string counted(std::ptrdiff_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::ptrdiff_t findings_at(const Result& result, Level level) {
  return std::ranges::count_if(result.findings,
                               [&](const Finding& f) { return result.gates(f) && info(f.kind).level == level; });
}

std::string headline(const Result& result) {
  constexpr std::array kWords{"PASS", "FAIL", "UNAVAILABLE"};
  std::string line = fmt::format("{}  {}", kWords.at(static_cast<std::size_t>(result.status())), subject_of(result));
  if (result.shard.count > 1) line += fmt::format("  shard {}/{}", result.shard.index, result.shard.count);
  if (result.status() == Status::unavailable) return line + "\n";
  const auto verdict = [&](Level level) {
    const auto allowed = [&](const Finding& f) { return info(f.kind).level == level; };
    if (const auto count = findings_at(result, level); count > 0) return counted(count, "finding");
    if (std::ranges::any_of(result.findings, allowed)) return std::string("only allowed findings");
    // Whatever fails textbook fails strict too.
    return std::string(level == Level::strict && findings_at(result, Level::textbook) > 0 ? "nothing more" : "passes");
  };
  line = fmt::format("{:50}  textbook: {}", line, verdict(Level::textbook));
  if (result.plan.criteria.level == Level::strict) line += "   strict: " + verdict(Level::strict);
  return line + (findings_at(result, Level::limit) > 0 ? "   over --max-ulp\n" : "\n");
}

std::string element_line(const Signature& signature, const Finding& finding, const Element& element) {
  const Batch& witness = finding.witness;
  std::string place(kOutputNames[finding.output]);
  if (finding.output == kGradient || witness.op->shape == Shape::per_class)
    place += fmt::format("[{}]", finding.column);
  if (witness.rows > 1 && (finding.output == kGradient || !witness.options.reduces())) {
    place += fmt::format(" of row {}", finding.row);
  }
  const Format& format = signature.has(finding.output) ? *signature.output_format[finding.output] : kFp64;
  std::string line = fmt::format("{}  got {}  exact {}", place, format.shortest(element.got),
                                 abridged(element.exact, std::max(6, format.precision * 3 / 10 + 2)));
  if (std::isfinite(element.ulps)) line += fmt::format("  {} ULP", rough(element.ulps));
  const double over = info(finding.kind).level == Level::textbook ? element.over_textbook : element.over_strict;
  if (std::isfinite(over) && over > 1) line += fmt::format(", {} times the allowance", rough(over));
  return line;
}

std::string finding_text(const Result& result, const Finding& finding, bool with_advice) {
  const KindInfo& kind = info(finding.kind);
  std::string text =
      fmt::format("{}{}\n{}\n", result.gates(finding) ? "" : "(allowed) ", kind.meaning, describe(finding.witness));
  if (finding.element && result.signature) text += element_line(*result.signature, finding, *finding.element) + "\n";
  if (!finding.detail.empty()) text += finding.detail + "\n";
  if (!result.plan.file.empty() && !finding.origin.empty())
    text += fmt::format("shrunk from {}\n", printable(finding.origin));
  if (with_advice) text += fmt::format("likely cause: {}. Fix: docs/findings.md#{}\n", kind.likely_cause, kind.name);
  if (result.plan.command != "explain" && result.plan.command != "replay")
    text += "again: " + command_for(result, finding);
  return labelled(kind.name, text);
}

std::string findings_text(const Result& result) {
  std::string text;
  Kinds advised;
  for (const Finding& finding : result.findings) {
    text += finding_text(result, finding, !advised.has(finding.kind));
    advised.add(finding.kind);
  }
  const auto is_numerical = [](const Finding& finding) { return finding.element.has_value(); };
  if (!result.findings.empty()) text += labelled("hint", result.hint);
  if (std::ranges::any_of(result.findings, is_numerical) && !result.replacement.empty()) {
    text += labelled("replacement", fmt::format("call {}, which passes strict (docs/drop-ins.md)", result.replacement));
  }
  return text;
}

std::string statistics_text(const Result& result) {
  std::string text;
  for (const Output output : kOutputs) {
    const Statistics& statistics = result.statistics[output];
    const Histogram& histogram = statistics.histogram;
    if (histogram.total() == 0) continue;
    const auto percentile = [&](double share) {
      return rough(std::min(histogram.percentile(share), std::max(statistics.maximum[kUlps].value, 0.5)));
    };
    const double ulps = statistics.maximum[kUlps].value;
    const double over_strict = statistics.maximum[kOverStrict].value;
    text += labelled(
        kOutputNames[output],
        fmt::format("error over allowance: {} textbook, {} strict.  ULP: half within {}, 99% within {}, largest {}",
                    rough(statistics.maximum[kOverTextbook].value), rough(over_strict), percentile(0.5),
                    percentile(0.99), rough(ulps)));
    const bool widened = result.signature && result.signature->output_format[output] != result.signature->format;
    if (ulps > 1e4 && over_strict <= 1 && !widened)
      text += labelled("", "(ULP counts are huge where the exact answer cancels or underflows: the allowance decides)");
    if (result.plan.command == "sweep" && statistics.worst_row)
      text += labelled("", "largest at " + describe(*statistics.worst_row));
  }
  return text;
}

std::string probes_text(const Probes& probes) {
  std::string text;
  std::vector<std::string> margins;
  margins.reserve(probes.cliffs.size());
  for (const Cliff& cliff : probes.cliffs)
    margins.push_back(cliff.margin ? fmt::format("{:.2f}", *cliff.margin) : "none");
  if (std::ranges::any_of(probes.cliffs, [](const Cliff& cliff) { return cliff.margin.has_value(); })) {
    std::string line = probes.cliffs[0].margin
                           ? fmt::format("the top class's gradient is lost from margin {} on", margins[0])
                           : "none with 2 classes";
    if (margins.size() > 1) {
      line += fmt::format(" ({} classes, target first, middle, last: {})", probes.cliffs[1].classes,
                          fmt::join(margins.begin() + 1, margins.end(), ", "));
    }
    text += labelled("cliff", line);
  } else if (!margins.empty()) {
    text += labelled("cliff", "none: the top class's gradient lives until it underflows");
  }
  if (probes.noise_floor && !probes.gap_curve.empty()) {
    const std::string floor = *probes.noise_floor > 0 ? rough(*probes.noise_floor) : "none";
    text += labelled("noise floor", fmt::format("{}; at student = teacher the gradient reaches {}", floor,
                                                rough(probes.gap_curve.back().got)));
  }
  return text;
}

std::string reduction_phrase(const Signature& signature) {
  const Options& options = signature.options;
  if (options.reduction() == Reduction::sum) return "sum over rows";
  if (options.reduction() == Reduction::batchmean || options.text(Option::mean_over) == "rows") return "mean over rows";
  if (signature.op->zero_at_teacher && !options.has(Option::mean_over))
    return "mean over rows and classes. That is PyTorch's 'mean'; the divergence itself is 'batchmean'";
  if (options.has(Option::weight) && signature.op->second == Second::target && !options.has(Option::mean_over))
    return "weighted mean over rows";
  return options.has(Option::ignore_index) ? "mean over the rows that are not ignored" : "mean over rows";
}

std::string options_text(const Signature& signature, const Plan& plan) {
  std::string text;
  if (signature.options.reduces())
    text += labelled("note", "it returns one number, judged as the " + reduction_phrase(signature));
  const OptionSet conventions = signature.options.present() & OptionSet{Option::mean_over, Option::softcap_masks};
  text += labelled("conventions", describe(signature.options, conventions));
  if (plan.effort.empty() && plan.command != "fuzz") return text;
  std::vector<std::string_view> varied;
  for (const Option option : signature.varied.members()) varied.push_back(info(option).name);
  constexpr std::array kPhrases{"alignment", "strides", "in place", "backward twice"};
  for (const Ability ability : signature.abilities.members())
    varied.emplace_back(kPhrases.at(static_cast<std::size_t>(ability)));
  if (plan.huge) varied.emplace_back("over 2^31 logits");
  return text + labelled("varied", fmt::format("{}", fmt::join(varied, ", ")));
}

std::string notes_text(const Result& result) {
  std::string text;
  const auto note = [&](bool applies, const std::string& line) { text += applies ? labelled("note", line) : ""; };
  note(result.signature && result.signature->stablemax,
       "StableMax is not softmax: it is judged against its own exact definition");
  note(result.signature && !result.signature->has(kGradient), "it has no gradient, so only its value was checked");
  note(result.signature && result.signature->overwrites_inputs, "it overwrites its inputs");
  note(result.signature && result.signature->compiles_each_shape && !result.plan.effort.empty() &&
           result.plan.effort != "deep",
       "it compiles for each shape, so one width in ten was tried. Ten seeds in a row, or effort deep, try them all");
  if (result.signature) text += options_text(*result.signature, result.plan);
  for (const Output output : kOutputs) {
    const Format* wider = result.signature ? result.signature->output_format[output] : nullptr;
    if (wider == nullptr || wider == result.signature->format) continue;
    note(true, fmt::format("its {} is {}, so ULPs are that format's, while the allowance is still for {} arithmetic",
                           kOutputNames[output], wider->name, result.signature->format->name));
  }
  note(!result.repeatable, "repeated calls gave different bits");
  note(!result.cut_short.empty(), result.cut_short);
  note(
      !result.plan.file.empty() && result.logits_outside_rule > 0,
      fmt::format("{} logits were not checked: in this format their rows are all -inf, hold +inf or span more than the "
                  "largest number",
                  result.logits_outside_rule));
  note(result.logits_unsupported > 0, fmt::format("{} logits were not checked: it declines some shapes, such as {}",
                                                  result.logits_unsupported, result.unsupported));
  return text;
}

std::string coverage_text(const Result& result) {
  std::string line =
      fmt::format("{} logits in {:.1f} s", rough(static_cast<double>(result.logits_checked)), result.timings.seconds);
  if (!result.plan.effort.empty()) line += fmt::format(", effort {}, seed {}", result.plan.effort, result.plan.seed);
  if (!result.version.empty()) line += ", version " + result.version;
  if (result.device != "cpu") line += ", on " + result.device;
  if (!result.search) return labelled("checked", line);
  const Search& search = *result.search;
  return labelled("checked", line) +
         labelled("search", fmt::format("{} calls in {:.1f} s, seed {}", rough(static_cast<double>(search.calls)),
                                        search.seconds, result.plan.seed)) +
         labelled("corpus", fmt::format("{} entries loaded, {} kept, in {}", search.entries_loaded, search.entries_kept,
                                        printable(search.corpus)));
}

std::string policies_text(const Probes& probes) {
  const std::map<std::string, std::string> cases{{"all_ignored", "the mean of rows that are all ignored"},
                                                 {"all_masked", "[-inf, -inf]"},
                                                 {"infinite_logit", "[inf, 0]"},
                                                 {"labels_not_normalised", "[0, 0] with labels [1, 1]"}};
  std::string lines;
  for (const auto& [name, gives] : probes.policies)
    lines += fmt::format("{} gives {}\n", cases.contains(name) ? cases.at(name) : name, gives);
  return labelled("policy", lines);
}

}  // namespace

std::string result_text(const Result& result) {
  const std::string head = headline(result);
  if (result.status() == Status::unavailable)
    return head + labelled("reason", result.unchecked()) + findings_text(result);
  if (result.plan.command == "replay") return head + labelled("witness", result.plan.file) + findings_text(result);
  return head + findings_text(result) + probes_text(result.probes) + labelled("your rows", impact_text(result)) +
         labelled("equilibrium", equilibrium_text(result)) + statistics_text(result) + policies_text(result.probes) +
         notes_text(result) + coverage_text(result);
}

std::string summary_text(const std::vector<Result>& results) {
  const auto count = [&](auto test) { return std::ranges::count_if(results, test); };
  const auto with_status = [&](Status status) { return count([&](const Result& r) { return r.status() == status; }); };
  const auto textbook = count([](const Result& r) { return findings_at(r, Level::textbook) > 0; });
  const auto strict_only =
      count([](const Result& r) { return findings_at(r, Level::textbook) == 0 && findings_at(r, Level::strict) > 0; });
  const auto limit_only = with_status(Status::fail) - textbook - strict_only;
  std::string text = fmt::format("{}: {} passed", counted(std::ssize(results), "check"), with_status(Status::pass));
  const auto in_part = count([](const Result& r) { return r.status() == Status::pass && r.logits_unsupported > 0; });
  if (in_part > 0) text += fmt::format(" ({} with some shapes declined)", in_part);
  if (textbook > 0) text += fmt::format(", {} failed textbook", textbook);
  if (strict_only > 0) text += fmt::format(", {} failed only strict", strict_only);
  if (limit_only > 0) text += fmt::format(", {} failed only --max-ulp", limit_only);
  if (with_status(Status::unavailable) > 0)
    text += fmt::format(", {} could not be checked", with_status(Status::unavailable));
  text += ".\n";
  const auto has_finding = [&](auto test) {
    return count([&](const Result& r) {
             return std::ranges::any_of(r.findings, [&](const Finding& f) { return r.gates(f) && test(f.kind); });
           }) > 0;
  };
  if (has_finding([](Kind kind) { return info(kind).level == Level::textbook && kind != Kind::convention; }))
    text += "A textbook finding is a bug: plain max-subtraction does better.\n";
  if (has_finding([](Kind kind) { return kind == Kind::convention; }))
    text += "Another convention is no bug, if it is meant. Declare it as shown, and run again.\n";
  if (count([](const Result& r) { return findings_at(r, Level::strict) > 0; }) > 0) {
    const bool python = results.front().in_process;
    text += "A strict finding is a small result that is lost, as in most stock libraries.\n";
    text += fmt::format("To gate on bugs alone, use {}. To accept one kind, use {}.\n",
                        option_text(python, "level", "textbook"), option_text(python, "allow", "KIND"));
  }
  return text;
}

std::string explanation_text(const Explanation& explanation) {
  const Result& result = explanation.result;
  std::string text = fmt::format("{}\n{}\n\n", subject_of(result), describe(explanation.batch));
  if (!explanation.elements[kValue].empty()) {
    text += fmt::format("  {:14}{:>25}{:>27}{:>11}{:>11}{:>11}\n", "", "got", "exact", "ULP", "/textbook", "/strict");
  }
  for (const Output output : kOutputs) {
    const std::vector<Element>& elements = explanation.elements[output];
    for (std::size_t k = 0; k < elements.size() && result.signature; ++k) {
      const Element& element = elements[k];
      const Format& format = *result.signature->output_format[output];
      const bool indexed = output == kGradient || explanation.batch.op->shape == Shape::per_class;
      const int digits = std::max(6, format.precision * 3 / 10 + 2);
      const auto cell = [](double x) { return std::isnan(x) ? std::string("-") : rough(x); };
      text += fmt::format("  {:14}{:>25.{}g}{:>27}{:>11}{:>11}{:>11}\n",
                          indexed ? fmt::format("{}[{}]", kOutputNames[output], k) : std::string(kOutputNames[output]),
                          std::isnan(element.got) ? kNan : element.got, std::min(digits, 17),
                          abridged(element.exact, std::min(digits, 17)), cell(element.ulps),
                          cell(element.over_textbook), cell(element.over_strict));
    }
  }
  text += (text.ends_with("\n\n") ? "" : "\n") + headline(result);
  return text + (result.status() == Status::unavailable ? labelled("reason", result.unchecked())
                                                        : findings_text(result) + notes_text(result));
}

}  // namespace ulpgate::reports
