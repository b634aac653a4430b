#include "reports/text/facts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/text/impact.hpp"
#include "reports/text/wording.hpp"

namespace ulpgate::reports {
namespace {

void state(Facts& facts, std::string_view label, std::string text) {
  if (!text.empty()) facts.push_back({label, std::move(text)});
}

void detail(Facts& facts, std::string_view label, std::string text) {
  if (!text.empty()) facts.push_back({label, std::move(text), true});
}

void state_statistics(Facts& facts, const Result& result) {
  for (const Output output : kOutputs) {
    const Statistics& statistics = result.statistics[output];
    const Histogram& histogram = statistics.histogram;
    if (histogram.total() == 0) continue;
    const auto percentile = [&](double share) {
      return rough(std::min(histogram.percentile(share), std::max(statistics.maximum[kUlps].value, 0.5)));
    };
    std::string text = histogram.conditioned_ulps > 0
                           ? fmt::format("largest error {} conditioned ULP\n", rough(histogram.conditioned_ulps))
                           : "";
    text +=
        fmt::format("error over allowance: {} textbook, {} strict.  Raw ULP: half within {}, 99% within {}, largest {}",
                    rough(statistics.maximum[kOverTextbook].value), rough(statistics.maximum[kOverStrict].value),
                    percentile(0.5), percentile(0.99), rough(statistics.maximum[kUlps].value));
    if (result.plan.command == "sweep" && statistics.worst_row)
      text += "\nlargest at " + describe(*statistics.worst_row);
    const bool is_further = result.signature && result.signature->derivative != Derivative::none;
    detail(facts, is_further ? "derivative" : kOutputNames[output], text);
  }
}

void state_probes(Facts& facts, const Probes& probes) {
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
    detail(facts, "cliff", line);
  } else if (!margins.empty()) {
    detail(facts, "cliff", "none: the top class's gradient lives until it underflows");
  }
  if (probes.noise_floor && !probes.gap_curve.empty()) {
    const std::string floor = *probes.noise_floor > 0 ? rough(*probes.noise_floor) : "none";
    detail(facts, "noise floor",
           fmt::format("{}; at student = teacher the gradient reaches {}", floor, rough(probes.gap_curve.back().got)));
  }
}

std::string reduction_phrase(const Signature& signature) {
  const Options& options = signature.options;
  if (options.reduction() == Reduction::sum) return "sum over rows";
  if (options.reduction() == Reduction::batchmean || options.text(Option::mean_over) == "rows") return "mean over rows";
  if (signature.op->is_elementwise()) return "mean over all elements";
  if (signature.op->mean_counts_classes && !options.has(Option::mean_over))
    return "mean over rows and classes. That is PyTorch's 'mean'; the divergence itself is 'batchmean'";
  if (options.has(Option::weight) && signature.op->takes(Role::target) && !options.has(Option::mean_over))
    return "weighted mean over rows";
  return options.has(Option::ignore_index) ? "mean over the rows that are not ignored" : "mean over rows";
}

void state_options(Facts& facts, const Signature& signature, const Plan& plan) {
  if (signature.options.reduces())
    state(facts, "note", "it returns one number, judged as the " + reduction_phrase(signature));
  const OptionSet conventions = signature.options.present() & OptionSet{Option::mean_over, Option::softcap_masks};
  state(facts, "conventions", describe(signature.options, conventions));
  if (plan.effort.empty() && plan.command != "fuzz") return;
  std::vector<std::string_view> varied;
  for (const Option option : signature.varied.members()) varied.push_back(info(option).name);
  constexpr std::array kPhrases{"alignment",         "strides",           "in place",    "backward twice",
                                "without gradients", "interleaved calls", "target types"};
  for (const Ability ability : (signature.abilities - Set{Ability::no_rows, Ability::stray_targets}).members())
    varied.emplace_back(kPhrases.at(static_cast<std::size_t>(ability)));
  if (plan.huge) varied.emplace_back("over 2^31 logits");
  detail(facts, "varied", fmt::format("{}", fmt::join(varied, ", ")));
}

void state_coverage(Facts& facts, const Result& result) {
  std::string line =
      fmt::format("{} logits in {:.1f} s", rough(static_cast<double>(result.logits_checked)), result.timings.seconds);
  if (const auto& coverage = result.coverage; coverage && result.plan.command == "check") {
    line += fmt::format(", in calls of up to {}, {} classes and {} logits", counted(coverage->most_rows, "row"),
                        coverage->most_classes, rough(static_cast<double>(coverage->most_logits)));
  }
  if (!result.plan.effort.empty()) line += fmt::format(", effort {}, seed {}", result.plan.effort, result.plan.seed);
  if (!result.version.empty()) line += ", version " + result.version;
  if (result.device != "cpu") line += ", on " + result.device;
  if (result.device == "cpu" && !result.processor.empty()) line += ", on " + result.processor;
  detail(facts, "checked", line);
  if (!result.search) return;
  const Search& search = *result.search;
  state(facts, "search",
        fmt::format("{} calls in {:.1f} s, seed {}", rough(static_cast<double>(search.calls)), search.seconds,
                    result.plan.seed));
  state(facts, "corpus",
        fmt::format("{} entries loaded, {} kept, in {}", search.entries_loaded, search.entries_kept,
                    printable(search.corpus)));
}

std::string policies_text(const Probes& probes) {
  const std::map<std::string, std::string> cases{
      {"all_ignored", "the mean of rows that are all ignored"}, {"all_masked", "[-inf, -inf]"},
      {"ignored_masked_row", "an ignored row of -inf"},         {"infinite_logit", "[inf, 0]"},
      {"no_visible_key", "a query that sees no key"},           {"no_rows", "a call of no rows"},
      {"target_out_of_range", "a target out of range"},         {"labels_not_normalised", "[0, 0] with labels [1, 1]"}};
  std::string lines;
  for (const auto& [name, gives] : probes.policies)
    lines += fmt::format("{} gives {}\n", cases.contains(name) ? cases.at(name) : name, gives);
  return lines;
}

}  // namespace

Facts notes_on(const Result& result) {
  Facts facts;
  const auto note = [&](bool applies, const std::string& line) { state(facts, "note", applies ? line : ""); };
  note(result.signature && result.signature->stablemax,
       "StableMax is not softmax: it is judged against its own exact definition");
  note(result.is_emulated() && result.unavailable.empty(),
       "it was emulated on the CPU. That cannot show a GPU's own rounding, its limit on registers, races between "
       "streams, or speed");
  const Derivative derivative = result.signature ? result.signature->derivative : Derivative::none;
  note(result.signature && !result.signature->has(kGradient) && derivative == Derivative::none,
       "it has no gradient, so only its value was checked");
  note(result.signature && result.signature->overwrites_inputs, "it overwrites its inputs");
  note(result.signature && result.signature->compiles_each_shape && !result.plan.effort.empty() &&
           result.plan.effort != "deep",
       "it compiles for each shape, so one width in ten was tried. Ten seeds in a row, or effort deep, try them all");
  if (result.signature) state_options(facts, *result.signature, result.plan);
  for (const Output output : kOutputs) {
    const Format* wider = result.signature ? result.signature->output_format[output] : nullptr;
    if (wider == nullptr || derivative != Derivative::none || wider == result.signature->format) continue;
    if (result.signature->scope.compute != nullptr) continue;
    note(true, fmt::format("its {} is {}, but it is allowed {} arithmetic. --compute {} holds it to more",
                           kOutputNames[output], wider->name, result.signature->format->name, wider->name));
  }
  note(!result.repeatable, "repeated calls gave different bits");
  note(!result.cut_short.empty(), result.cut_short);
  note(
      !result.plan.file.empty() && result.logits_outside_rule > 0,
      fmt::format("{} logits were not checked: in this format their rows are all -inf, hold +inf or span more than the "
                  "largest number",
                  result.logits_outside_rule));
  note(!result.coverage && result.logits_unsupported > 0, "it declines " + result.unsupported);
  const Coverage coverage = result.coverage.value_or(Coverage());
  std::array<std::string, 2> declined;
  for (const auto& [item, refusal] : coverage.declined)
    declined.at(refusal.excused ? 1 : 0) += fmt::format("{}: {}\n", item.name, refusal.reason);
  state(facts, "declined", declined[0]);
  detail(facts, "declined", declined[1]);
  state(facts, "not checked", fmt::format("{}", fmt::join(result.lapses, "\n")));
  return facts;
}

Facts brief_facts_of(std::span<const Result* const> results) {
  Facts facts;
  Result all;
  std::vector<std::string> errors;
  for (const Result* result : results) {
    for (Fact& fact : facts_of(*result)) {
      const auto is_stated = [&](const Fact& x) { return x.label == fact.label && x.text == fact.text; };
      if (fact.is_detail || std::ranges::any_of(facts, is_stated)) continue;
      const bool is_of_format = results.size() > 1 && (fact.label == "your rows" || fact.label == "equilibrium");
      facts.push_back(
          {fact.label, is_of_format ? fmt::format("{}: {}", result->signature->format->name, fact.text) : fact.text});
    }
    all.merge({.logits_checked = result->logits_checked, .coverage = result->coverage, .timings = result->timings});
    if (result->conditioned_ulp() > 0)
      errors.push_back(fmt::format("{} in {}", rough(result->conditioned_ulp()), result->signature->format->name));
  }
  if (!errors.empty()) state(facts, "largest error", fmt::format("{} (conditioned ULP)", fmt::join(errors, ", ")));
  const Result& first = *results.front();
  std::tie(all.plan, all.version, all.device) = std::tie(first.plan, first.version, first.device);
  state_coverage(facts, all);
  return facts;
}

Facts facts_of(const Result& result) {
  if (result.status() == Status::unavailable) {
    Facts facts{{"reason", result.unchecked()}};
    state(facts, "read", printable(result.read));
    return facts;
  }
  if (result.plan.command == "replay") return {{"witness", printable(result.plan.file)}};
  Facts facts;
  state_probes(facts, result.probes);
  state(facts, "read", printable(result.read));
  state(facts, "your rows", impact_text(result));
  state(facts, "equilibrium", equilibrium_text(result));
  state_statistics(facts, result);
  detail(facts, "policy", policies_text(result.probes));
  std::ranges::move(notes_on(result), std::back_inserter(facts));
  state_coverage(facts, result);
  return facts;
}

}  // namespace ulpgate::reports
