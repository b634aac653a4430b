// Results as a Markdown summary.
#include "reports/formats/markdown.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "reports/formats/file_reports.hpp"
#include "reports/text/advice.hpp"
#include "reports/text/causes.hpp"
#include "reports/text/commands.hpp"
#include "reports/text/findings.hpp"
#include "reports/text/impact.hpp"
#include "reports/text/unicode.hpp"
#include "reports/text/verdicts.hpp"
#include "reports/text/wording.hpp"

namespace ulpgate::reports {
namespace {

/// GitHub drops a step's whole summary if that is over 1 MiB. The rest is room for the closing lines.
constexpr std::size_t kMostSummaryBytes = 1'000'000;
constexpr std::size_t kMostBlockBytes = 8000;

// Users' text always goes between backticks, where no markup, link, mention or emoji is read.

std::string backticks_around(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

std::string code_span(std::string_view name) {
  const std::string text = document_name(name);
  if (text.empty()) return "";
  const bool needs_room = text.find_first_of("` ") != std::string::npos;  // a reader strips one space at each end
  return fmt::format("{0}{1}{2}{1}{0}", backticks_around(text, 1), needs_room ? " " : "", text);
}

std::string code_block(std::string_view lines) {
  const std::string text = document_text(lines, kMostBlockBytes);
  if (text.empty()) return "";
  return fmt::format("{0}text\n{1}{2}{0}\n\n", backticks_around(text, 3), text, text.ends_with('\n') ? "" : "\n");
}

/// Our own lines of text, as a paragraph that keeps its breaks.
std::string paragraph(std::string lines) {
  if (lines.empty()) return "";
  lines.pop_back();
  return boost::replace_all_copy(lines, "\n", "  \n") + "\n\n";
}

std::string table_row(const Result& result) {
  const bool checked = result.status() != Status::unavailable;
  const bool strict = checked && result.plan.criteria.level == Level::strict;
  const std::string name = code_span(result.implementation) + " " + code_span(variant_of(result));
  return fmt::format("| {0}{1}{0}{2} | {3} | {4} | {5} | {6} | {7} |\n", result.status() == Status::pass ? "" : "**",
                     status_word(result), findings_at(result, Level::limit) > 0 ? " over --max-ulp" : "",
                     boost::replace_all_copy(name, "|", "\\|"), result.signature ? result.signature->op->name : "",
                     result.signature ? result.signature->format->name : "",
                     checked ? verdict_at(result, Level::textbook) : "",
                     strict ? verdict_at(result, Level::strict) : "");
}

std::string cause_section(const Cause& cause) {
  const auto& [result, finding] = std::tie(*cause.result, *cause.finding);
  std::string evidence = evidence_text(result, finding);
  if (offers_command(result)) evidence += "again: " + command_for(result, finding);
  const Advice& advice = advice_on(finding);
  const std::string text = fmt::format("**{}**: {} on {} inputs ({}). In {}:\n\n{}", advice.title,
                                       info(finding.kind).name, name_of(realism_of(finding.witness)),
                                       cause.extent(true), finding.witness.format->name, code_block(evidence));
  if (!diagnosis_of(finding).cause.empty()) return text + "Fix:\n\n" + code_block(fix_text(finding));
  return fmt::format("{}What it means: {}\n\nFix: {}\n\n{}", text, advice.cause, advice.fix,
                     code_block(advice.formulas));
}

/// Empty if the table has said all. The first of a group of formats has the causes of all.
std::string result_section(const Result& result, std::span<const Result* const> group) {
  std::string text;
  const auto add_block = [&](std::string_view label, const std::string& lines) {
    if (!lines.empty()) text += fmt::format("{}:\n\n{}", label, code_block(lines));
  };
  if (result.status() == Status::unavailable) add_block("It could not be checked", result.unchecked());
  const std::vector<Cause> causes = unknown_causes_of(group);
  for (const Cause& cause : causes) text += cause_section(cause);
  if (!causes.empty()) {
    add_block("Hint", result.hint);
    add_block("Replacement", replacement_text(result));
  }
  if (const std::string known = known_text(result); !known.empty())
    text += fmt::format("Still there, and known: {}\n\n", known);
  add_block("Gone, and so mended", fmt::format("{}", fmt::join(result.mended, "\n")));
  add_block("Your rows", impact_text(result));
  add_block("Where margins settle", equilibrium_text(result));
  if (text.empty()) return "";
  const std::string what =
      result.signature ? fmt::format(" {} {}", result.signature->op->name,
                                     causes.empty() ? std::string(result.signature->format->name) : formats_of(group))
                       : "";
  return fmt::format("### {} {}{} {}\n\n{}", status_word(result), code_span(result.implementation), what,
                     code_span(variant_of(result)), text);
}

}  // namespace

std::string markdown_report(const std::vector<Result>& results) { return markdown_after(0, results); }

std::string markdown_after(std::size_t earlier_bytes, const std::vector<Result>& results) {
  const std::size_t room = kMostSummaryBytes - std::min(earlier_bytes, kMostSummaryBytes);
  std::string text = "## ulpgate\n\n" + paragraph(counts_text(results)) + paragraph(guidance_text(results)) +
                     "| Status | Implementation | Op | Format | Level textbook | Level strict |\n"
                     "|---|---|---|---|---|---|\n";
  const auto add_each = [&](auto part_for, std::string_view noun, std::size_t most_bytes) {
    std::ptrdiff_t left_out = 0;
    for (const Result* result : gravest_first(results)) {
      const std::string part = part_for(*result);
      if (!part.empty() && (left_out > 0 || text.size() + part.size() > most_bytes)) ++left_out;
      if (left_out == 0) text += part;
    }
    text += "\n";
    if (left_out > 0)
      text += fmt::format("Left out, to keep this summary under 1 MiB: {}.\n\n", counted(left_out, noun));
  };
  add_each(table_row, "more row", room / 2);
  std::map<const Result*, std::vector<const Result*>> groups;
  for (const std::vector<const Result*>& group : across_formats(results)) groups[group.front()] = group;
  add_each([&](const Result& result) { return result_section(result, groups[&result]); }, "more section", room);
  return text;
}

}  // namespace ulpgate::reports
