#include "reports/formats/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "reports/text/causes.hpp"
#include "reports/text/commands.hpp"
#include "reports/text/facts.hpp"
#include "reports/text/findings.hpp"
#include "reports/text/verdicts.hpp"
#include "reports/text/wording.hpp"
#include "src/core/call/operands.hpp"

namespace ulpgate::reports {
namespace {

constexpr std::size_t kLabelWidth = 14;

/// A label, and text whose every line stands beside it.
std::string labelled(std::string_view label, std::string_view text) {
  std::string lines;
  for (std::size_t start = 0; start < text.size(); label = "") {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    std::string line = fmt::format("  {:{}}{}\n", label, kLabelWidth, printable(text.substr(start, end - start)));
    // In a log of GitHub Actions, a line that starts with "::" is a command.
    if (const std::size_t first = line.find_first_not_of(' '); line.compare(first, 2, "::") == 0)
      line.replace(first, 1, "\\x3a");
    lines += line;
    start = end + 1;
  }
  return lines;
}

std::string facts_text(const Facts& facts) {
  std::string text;
  for (const Fact& fact : facts) text += labelled(fact.label, fact.text);
  return text;
}

std::string headline(const Result& result, std::string_view formats = "") {
  std::string line = fmt::format("{}  {}", status_word(result), subject_of(result, formats));
  if (result.shard.count > 1) line += fmt::format("  shard {}/{}", result.shard.index, result.shard.count);
  if (result.status() == Status::unavailable) return line + "\n";
  line = fmt::format("{:50}  textbook: {}", line, verdict_at(result, Level::textbook));
  if (result.plan.criteria.level == Level::strict) line += "   strict: " + verdict_at(result, Level::strict);
  return line + (findings_at(result, Level::limit) > 0 ? "   over --max-ulp\n" : "\n");
}

std::string finding_text(const Result& result, const Finding& finding, bool with_advice) {
  const KindInfo& kind = info(finding.kind);
  std::string text = evidence_text(result, finding);
  if (with_advice) text += fmt::format("fix: {} (docs/findings.md#{})\n", fix_text(finding), kind.name);
  if (offers_command(result)) text += "again: " + command_for(result, finding);
  return labelled(kind.name, text);
}

std::string findings_text(const Result& result) {
  std::string text;
  Kinds advised;
  for (const Finding* finding : unknown_findings(result)) {
    text += finding_text(result, *finding, !advised.has(finding->kind));
    advised.add(finding->kind);
  }
  if (!text.empty()) text += labelled("hint", result.hint);
  if (const std::string replacement = replacement_text(result); !replacement.empty())
    text += labelled("replacement", replacement + " (docs/drop-ins.md)");
  text += labelled("known", known_text(result));
  for (const std::string& line : result.mended) text += labelled("mended", line);
  return text;
}

/// The two ends of a long traceback say what happened and where, and so does a sanitizer's summary.
std::string telling_lines(const std::string& text) {
  constexpr std::size_t kLinesAtAnEnd = 4;
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\n"));
  const auto summary = std::ranges::find_if(lines, [](const auto& line) { return line.starts_with("SUMMARY: "); });
  if (summary != lines.end()) return lines.front() + "\n" + *summary;
  if (lines.size() > 2 * kLinesAtAnEnd + 1)
    *lines.erase(lines.begin() + kLinesAtAnEnd, lines.end() - kLinesAtAnEnd - 1) = "...";
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string cause_block(const Cause& cause, bool with_formats) {
  const auto& [result, finding] = std::tie(*cause.result, *cause.finding);
  const std::string_view mark = mark_of(result, finding);
  std::string text = mark.empty() ? "" : fmt::format("({}) ", mark);
  // A cause says more than a kind, which is only how it showed.
  if (const std::string_view kind = info(finding.kind).name;
      finding.diagnosis.cause.empty() || finding.diagnosis.cause == kind)
    text += fmt::format("{}: ", kind);
  text += cause.text();
  if (const std::string extent = cause.extent(with_formats); !extent.empty()) text += fmt::format(" ({})", extent);
  text += "\n" + (finding.news.empty() ? "" : finding.news + "\n");
  text += (with_formats ? fmt::format("{}  ", finding.witness.format->name) : "") + describe(finding.witness);
  if (const Figures figures = figures_of(result, finding); !figures.got.empty())
    text += fmt::format("    {} is {}, should be {}", element_name(finding), figures.got, figures.exact);
  if (!finding.detail.empty() && (finding.diagnosis.cause.empty() || !finding.tensor.empty()))
    text += "\n" + telling_lines(finding.detail);
  if (!result.plan.file.empty() && !finding.origin.empty()) text += "\nshrunk from " + printable(finding.origin);
  text += fmt::format("\nfix: {}\nagain: {}", fix_text(finding), command_for(result, finding));
  return labelled(name_of(realism_of(finding.witness)), text);
}

std::string group_text(const std::vector<const Result*>& results) {
  const Result& first = *results.front();
  if (first.status() == Status::unavailable || !offers_command(first) || first.plan.command == "sweep") {
    std::string text;
    for (const Result* result : results) text += result_text(*result) + "\n";
    return text;
  }
  // One finding stands for each cause.
  Result all = first;
  all.findings.clear();
  std::string blocks;
  for (const Cause& cause : causes_of(results)) {
    all.findings.push_back(*cause.finding);
    if (cause.finding->baseline_status != BaselineStatus::known) blocks += cause_block(cause, results.size() > 1);
  }
  std::string mended;
  for (const Result* result : results) {
    for (const std::string& line : result->mended)
      mended += results.size() > 1 ? fmt::format("{}: {}\n", formats_of({&result, 1}), line) : line + "\n";
  }
  const std::string replacement = replacement_text(all);
  return headline(all, formats_of(results)) + blocks + labelled("hint", blocks.empty() ? "" : first.hint) +
         labelled("replacement", replacement.empty() ? "" : replacement + " (docs/drop-ins.md)") +
         labelled("known", known_text(all)) + labelled("mended", mended) + facts_text(brief_facts_of(results)) + "\n";
}

std::string name_at(const Explanation& explanation, std::span<const MatrixOutput> outputs, Output output,
                    std::size_t at) {
  for (const MatrixOutput& about : outputs) {
    if (about.output() == output && at - about.offset < size_of(about.shape))
      return element_name(about.name, about.shape, at - about.offset);
  }
  const Batch& batch = explanation.batch;
  const bool is_indexed = output == kGradient || (batch.op->shape == Shape::per_class && !batch.options.reduces());
  const std::string_view name = batch.derivative == Derivative::none ? kOutputNames[output] : "derivative";
  return is_indexed ? fmt::format("{}[{}]", name, at) : std::string(name);
}

}  // namespace

std::string brief_text(std::span<const Result> results) {
  std::string text;
  for (const std::vector<const Result*>& group : across_formats(results)) text += group_text(group);
  return text;
}

std::string result_text(const Result& result) {
  const std::string facts = facts_text(facts_of(result));
  const bool facts_first = result.status() == Status::unavailable || result.plan.command == "replay";
  return headline(result) + (facts_first ? facts + findings_text(result) : findings_text(result) + facts);
}

std::string summary_text(const std::vector<Result>& results) { return counts_text(results) + guidance_text(results); }

std::string more_text(const Result& result) {
  return fmt::format("{} shows each output and format, and all the figures.\n",
                     result.in_process ? "verbose=True" : "--verbose");
}

std::string explanation_text(const Explanation& explanation) {
  const Result& result = explanation.result;
  std::string text = fmt::format("{}\n{}\n\n", subject_of(result), describe(explanation.batch));
  const bool has_tensors = explanation.batch.op->is_on_matrices() && result.signature;
  const std::vector<MatrixOutput> outputs =
      has_tensors ? outputs_of(*result.signature, explanation.batch) : std::vector<MatrixOutput>();
  const std::size_t name_width = has_tensors ? 2 * kLabelWidth : kLabelWidth;
  if (!explanation.elements[kValue].empty() || !explanation.elements[kGradient].empty()) {
    text += fmt::format("  {:{}}{:>25}{:>27}{:>11}{:>11}{:>11}\n", "", name_width, "got", "exact", "ULP", "/textbook",
                        "/strict");
  }
  for (const Output output : kOutputs) {
    const std::vector<Element>& elements = explanation.elements[output];
    for (std::size_t k = 0; k < elements.size() && result.signature; ++k) {
      const Element& element = elements[k];
      const Format& format = *result.signature->output_format[output];
      const int digits = std::max(6, format.precision * 3 / 10 + 2);
      const auto cell = [](double x) { return std::isnan(x) ? std::string("-") : rough(x); };
      text += fmt::format("  {:{}}{:>25.{}g} {:>26}{:>11}{:>11}{:>11}\n", name_at(explanation, outputs, output, k),
                          name_width, std::isnan(element.got) ? kNan : element.got, std::min(digits, 17),
                          abridged(element.exact, std::min(digits, 17)), cell(element.ulps),
                          cell(element.over_textbook), cell(element.over_strict));
    }
  }
  text += (text.ends_with("\n\n") ? "" : "\n") + headline(result);
  return text + (result.status() == Status::unavailable ? labelled("reason", result.unchecked())
                                                        : findings_text(result) + facts_text(notes_on(result)));
}

}  // namespace ulpgate::reports
