#include "reports/text/causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "reports/text/findings.hpp"
#include "reports/text/wording.hpp"

namespace ulpgate::reports {
namespace {

/// What the findings of one cause share.
std::string key_of(const Result& result, const Finding& finding) {
  if (!finding.diagnosis.cause.empty()) return finding.diagnosis.cause;
  // The sum is wrong because the top class's entry is.
  const bool follows =
      finding.kind == Kind::zero_sum && std::ranges::count(result.findings, Kind::collapse, &Finding::kind) != 0;
  return fmt::format("{}{}", info(follows ? Kind::collapse : finding.kind).name, fmt::join(finding.reach.causes, ""));
}

auto precedence(const Result* result, const Finding* finding) {
  // A lost gradient says more than a lost value.
  return std::tuple(!result->gates(*finding), finding->kind == Kind::option && !finding->tensor.empty(),
                    realism_of(finding->witness), finding->witness.format != &kFp32, finding->kind == Kind::zero_sum,
                    finding->witness.call_logits() > kShortRow, finding->kind,
                    (finding->output == kGradient) != (finding->kind == Kind::collapse));
}

}  // namespace

std::string Cause::text() const {
  const auto& cliffs = result->probes.cliffs;
  if (finding->kind == Kind::collapse && !cliffs.empty() && cliffs.front().margin) {
    return fmt::format("{}; from a margin of {:.2f} the gradient is lost altogether", cause_text(*finding, {}),
                       cliffs.front().margin.value_or(0));
  }
  std::optional<Threshold> least = finding->onset;
  for (const auto& [of, other] : all) {
    if (least && of == result && other->onset && other->onset->axis == least->axis)
      least->least = std::min(least->least, other->onset->least);
  }
  return cause_text(*finding, least);
}

std::string Cause::extent(bool with_formats) const {
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> formats;
  for (const Output output : kOutputs) {
    const auto shows = [&](const auto& x) { return x.second->output == output && x.second->kind != Kind::crash; };
    if (std::ranges::any_of(all, shows)) outputs.push_back(name_of(output, finding->witness.derivative));
  }
  for (const Format* format : kFormats) {
    const auto shows = [&](const auto& x) { return x.second->witness.format == format; };
    if (with_formats && std::ranges::any_of(all, shows)) formats.push_back(format->name);
  }
  return fmt::format("{}{}{}", fmt::join(outputs, " and "),
                     formats.empty()   ? ""
                     : outputs.empty() ? "in "
                                       : ", in ",
                     fmt::join(formats, ", "));
}

std::vector<Cause> causes_of(std::span<const Result* const> results) {
  std::map<std::pair<std::string_view, std::string>, Cause> by_key;
  for (const Result* result : results) {
    for (const Finding& finding : result->findings) {
      Cause& cause = by_key[{mark_of(*result, finding), key_of(*result, finding)}];
      cause.all.emplace_back(result, &finding);
      if (cause.finding == nullptr || precedence(result, &finding) < precedence(cause.result, cause.finding))
        std::tie(cause.result, cause.finding) = cause.all.back();
    }
  }
  std::vector<Cause> causes;
  causes.reserve(by_key.size());
  for (auto& entry : by_key) causes.push_back(std::move(entry.second));
  std::ranges::stable_sort(causes, {}, [](const Cause& x) {
    return std::tuple(!x.result->gates(*x.finding), x.finding->place(), x.finding->kind);
  });
  return causes;
}

std::vector<Cause> unknown_causes_of(std::span<const Result* const> results) {
  std::vector<Cause> causes = causes_of(results);
  std::erase_if(causes, [](const Cause& x) { return x.finding->baseline_status == BaselineStatus::known; });
  return causes;
}

std::string formats_of(std::span<const Result* const> results) {
  std::vector<std::string_view> formats;
  for (const Result* result : results) {
    if (result->signature) formats.push_back(result->signature->format->name);
  }
  return fmt::format("{}", fmt::join(formats, ", "));
}

std::vector<std::vector<const Result*>> across_formats(std::span<const Result> results) {
  std::vector<std::vector<const Result*>> groups;
  for (const Result& result : results) {
    const auto takes_it = [&](const std::vector<const Result*>& group) {
      const Result& first = *group.front();
      const auto has_format = [&](const Result* x) { return x->signature->format == result.signature->format; };
      return result.signature && first.signature && first.signature->op == result.signature->op &&
             first.implementation == result.implementation && first.status() == result.status() &&
             result.status() != Status::unavailable && first.plan == result.plan &&
             variant_of(first) == variant_of(result) && std::ranges::none_of(group, has_format);
    };
    const auto group = std::ranges::find_if(groups, takes_it);
    (group != groups.end() ? *group : groups.emplace_back()).push_back(&result);
  }
  return groups;
}

}  // namespace ulpgate::reports
