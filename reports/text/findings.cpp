#include "reports/text/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/text/advice.hpp"
#include "reports/text/wording.hpp"

namespace ulpgate::reports {

Group group_of(Kind kind) {
  if (kind == Kind::convention) return Group::convention;
  constexpr std::array kByLevel{Group::bug, Group::shortfall, Group::limit};
  return kByLevel.at(static_cast<std::size_t>(info(kind).level));
}

std::vector<const Finding*> unknown_findings(const Result& result) {
  std::vector<const Finding*> findings;
  for (const bool gating : {true, false}) {
    for (const Finding& finding : result.findings) {
      if (finding.baseline_status != BaselineStatus::known && result.gates(finding) == gating)
        findings.push_back(&finding);
    }
  }
  return findings;
}

std::string label_of(const Finding& finding) {
  const std::string_view kind = info(finding.kind).name;
  return finding.kind == Kind::crash
             ? std::string(kind)
             : fmt::format("{} ({})", kind, name_of(finding.output, finding.witness.derivative));
}

std::string_view mark_of(const Result& result, const Finding& finding) {
  if (finding.baseline_status != BaselineStatus::known && !result.gates(finding)) return "allowed";
  return kBaselineStatusNames.at(static_cast<std::size_t>(finding.baseline_status));
}

std::string known_text(const Result& result) {
  std::vector<std::string> names;
  for (const Finding& finding : result.findings) {
    if (finding.baseline_status == BaselineStatus::known) names.push_back(label_of(finding));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string gating_text(const Result& result) {
  std::vector<std::string> names;
  bool all_new = true;
  for (const Finding& finding : result.findings) {
    if (!result.gates(finding)) continue;
    names.push_back(label_of(finding));
    all_new = all_new && finding.baseline_status == BaselineStatus::fresh;
  }
  return fmt::format("{}{}", all_new && !names.empty() ? "new: " : "", fmt::join(names, ", "));
}

std::string element_name(const Finding& finding) {
  const Batch& witness = finding.witness;
  if (witness.op->is_on_matrices()) {
    const auto [shape, at] = finding.place_in_tensor();
    return element_name(printable(finding.tensor), shape, at);
  }
  std::string place(name_of(finding.output, witness.derivative));
  if (finding.output == kGradient || (witness.op->shape == Shape::per_class && !witness.options.reduces()))
    place += fmt::format("[{}]", finding.column);
  if (witness.rows > 1 && (finding.output == kGradient || !witness.options.reduces()))
    place += fmt::format(" of row {}", finding.row);
  return place;
}

Figures figures_of(const Result& result, const Finding& finding) {
  if (!finding.element || !result.signature) return {};
  const Element& element = *finding.element;
  const Signature& signature = *result.signature;
  const Format* own = finding.tensor == "lse" ? signature.lse_format : signature.output_format[finding.output];
  const Format& format = own != nullptr ? *own : kFp64;
  const double over = info(finding.kind).level == Level::textbook ? element.over_textbook : element.over_strict;
  return {format.shortest(element.got), abridged(element.exact, std::max(6, format.precision * 3 / 10 + 2)),
          std::isfinite(element.ulps) ? rough(element.ulps) : "", std::isfinite(over) && over > 1 ? rough(over) : ""};
}

Diagnosis diagnosis_of(const Finding& finding) {
  // The advice on these kinds speaks of classes.
  if (finding.witness.op->is_elementwise() && finding.kind == Kind::collapse) {
    return {"collapse", "a confident prediction's small result is lost",
            "Add log1p(exp(-|x|)) last, and use -sigmoid(-x) in place of sigmoid(x) - 1."};
  }
  if (finding.witness.op->is_elementwise() && finding.kind == Kind::cancellation) {
    return {"cancellation", "noise remains as the two log-probabilities near each other",
            "Use expm1(d) - d, and its series where d is small."};
  }
  if (finding.witness.op->is_attention() && finding.kind == Kind::collapse) {
    return {"collapse", "the small gradient of a confident query's top key is lost",
            "Take the top score's gradient as minus the sum of the others', as ulpgate/fixed_matrices.hpp does."};
  }
  return finding.diagnosis;
}

std::string cause_text(const Finding& finding, const std::optional<Threshold>& onset) {
  constexpr std::array kFrom{"an offset of about", "a gap of about", "a width of"};
  const Diagnosis diagnosis = diagnosis_of(finding);
  std::string text = diagnosis.cause.empty() ? std::string(info(finding.kind).meaning) : diagnosis.text;
  if (!onset) return text;
  return fmt::format("{}; it fails from {} {}", text, kFrom.at(static_cast<std::size_t>(onset->axis)),
                     rough(onset->least));
}

std::string fix_text(const Finding& finding) {
  const Diagnosis diagnosis = diagnosis_of(finding);
  return diagnosis.cause.empty() ? std::string(advice_on(finding).fix) : diagnosis.fix;
}

std::string evidence_text(const Result& result, const Finding& finding) {
  const std::string_view mark = mark_of(result, finding);
  std::string text =
      fmt::format("{}{}\n", mark.empty() ? "" : fmt::format("({}) ", mark), cause_text(finding, finding.onset));
  if (!finding.news.empty()) text += finding.news + "\n";
  text += describe(finding.witness) + "\n";
  if (const Figures figures = figures_of(result, finding); !figures.got.empty()) {
    text += fmt::format("{}  got {}  exact {}", element_name(finding), figures.got, figures.exact);
    if (!figures.ulps.empty()) text += fmt::format("  {} ULP", figures.ulps);
    if (!figures.over_allowance.empty()) text += fmt::format(", {} times the allowance", figures.over_allowance);
    text += "\n";
  }
  if (!finding.detail.empty()) text += finding.detail + "\n";
  if (!result.plan.file.empty() && !finding.origin.empty())
    text += fmt::format("shrunk from {}\n", printable(finding.origin));
  return text;
}

bool offers_command(const Result& result) {
  return result.plan.command != "explain" && result.plan.command != "replay";
}

std::string replacement_text(const Result& result) {
  const auto is_numerical = [](const Finding* finding) { return finding->element.has_value(); };
  if (result.replacement.empty() || std::ranges::none_of(unknown_findings(result), is_numerical)) return "";
  return fmt::format("call {}, which passes strict", result.replacement);
}

}  // namespace ulpgate::reports
