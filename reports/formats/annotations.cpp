#include "reports/formats/annotations.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "reports/text/advice.hpp"
#include "reports/text/commands.hpp"
#include "reports/text/findings.hpp"
#include "reports/text/log_text.hpp"
#include "reports/text/unicode.hpp"
#include "reports/text/verdicts.hpp"
#include "reports/text/wording.hpp"

namespace ulpgate::reports {
namespace {

/// GitHub cuts a message after 4,096 characters.
constexpr std::size_t kMostMessageBytes = 4000;

std::string percent_coded(std::string_view text, std::string_view special) {
  std::string coded;
  for (const char letter : document_text(without_inline_commands(text), kMostMessageBytes)) {
    coded += special.find(letter) == std::string_view::npos ? std::string(1, letter)
                                                            : fmt::format("%{:02X}", static_cast<int>(letter));
  }
  return coded;
}

std::string workflow_command(std::string_view name, std::string_view file, std::string_view title,
                             std::string_view message) {
  constexpr std::string_view kInProperty = "%\n:,";
  while (message.ends_with('\n')) message.remove_suffix(1);
  return fmt::format("::{} {}title={}::{}\n", name,
                     file.empty() ? "" : "file=" + percent_coded(file, kInProperty) + ",",
                     percent_coded(title, kInProperty), percent_coded(message, "%\n"));
}

/// A result of the first release has only the name, as in "file.py:function".
std::string source_file(const Result& result) {
  if (!result.source_file.empty()) return result.source_file;
  const std::string file = result.implementation.substr(0, result.implementation.rfind(':'));
  return file.ends_with(".py") ? std::filesystem::path(file).lexically_normal().string() : "";
}

std::string failure_message(const Result& result) {
  std::string text;
  Kinds advised;
  for (const Finding* finding : unknown_findings(result)) {
    if (!result.gates(*finding)) continue;
    text += fmt::format("{}: {}", label_of(*finding), evidence_text(result, *finding));
    if (!advised.has(finding->kind)) {
      const Advice& advice = advice_on(*finding);
      text += fmt::format("Fix: {}\n{}{}", advice.fix, advice.formulas, advice.formulas.empty() ? "" : "\n");
    }
    advised.add(finding->kind);
    if (offers_command(result)) text += fmt::format("again: {}\n", command_for(result, *finding));
    text += "\n";
  }
  if (!result.hint.empty()) text += fmt::format("hint: {}\n", result.hint);
  if (const std::string known = known_text(result); !known.empty()) text += "known: " + known;
  return text;
}

}  // namespace

std::string annotations_report(const std::vector<Result>& results) {
  // GitHub shows the first ten errors and ten notices of a step. So a result gets one of each, and the gravest lead.
  std::string text = workflow_command("notice", "", "ulpgate", counts_text(results) + guidance_text(results));
  for (const Result* result : gravest_first(results)) {
    const auto add = [&](std::string_view name, std::string_view what, std::string_view message) {
      const std::string title = fmt::format("{}  {}", subject_of(*result), what);
      text += workflow_command(name, source_file(*result), document_name(title), message);
    };
    if (result->status() == Status::fail) add("error", gating_text(*result), failure_message(*result));
    if (result->status() == Status::unavailable) add("error", "could not be checked", result->unchecked());
    if (!result->mended.empty()) add("notice", "mended", fmt::format("{}", fmt::join(result->mended, "\n")));
  }
  return text;
}

}  // namespace ulpgate::reports
