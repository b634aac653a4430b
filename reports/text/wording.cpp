#include "reports/text/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "src/core/call/operands.hpp"
#include "src/support/runs.hpp"

namespace ulpgate::reports {
namespace {

template <class T>
std::string brief_list(std::span<const T> values, const Format& format) {
  std::vector<std::string> items;
  std::size_t end = 0;
  each_run(values, [&](T x, std::size_t count) {
    const std::string number = format.shortest(static_cast<double>(x));
    if (count >= kShortestCodedRun) items.push_back(fmt::format("{} ({} times)", number, count));
    if (count < kShortestCodedRun) items.insert(items.end(), count, number);
    end += count;
    return items.size() < kShortRow;
  });
  if (end < values.size()) items.push_back(fmt::format("and {} more", values.size() - end));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string describe_matrices(const Batch& batch) {
  std::vector<std::string> items;
  for (const auto& [name, slot, dims, shape] : operands_of(batch)) {
    const std::vector<double>& numbers = batch.matrices.numbers.at(slot);
    if (slot == kUpstream && batch.targets.size() == 1) items.push_back(fmt::format("target {}", batch.targets[0]));
    if (slot == kUpstream && batch.targets.size() > 1)
      items.push_back("targets " + brief_list<std::int64_t>(batch.targets, kFp64));
    if (slot == kUpstream && std::ranges::count(numbers, 1.0) == std::ssize(numbers)) continue;
    items.push_back(fmt::format("{}{} {}", name, shape.size() > 1 ? " " + shape_text(shape) : "",
                                brief_list<double>(numbers, *batch.format)));
  }
  if (batch.options != Options()) items.push_back("with " + describe(batch.options, batch.options.present()));
  if (!batch.layout.is_plain()) items.push_back(fmt::format("({})", describe(batch.layout, *batch.op)));
  return fmt::format("{}", fmt::join(items, "  "));
}

}  // namespace

std::string subject_of(const Result& result, std::string_view formats) {
  std::string name = printable(result.implementation);
  if (!result.signature) return name;
  const Signature& signature = *result.signature;
  const std::string options = options_in(signature);
  return fmt::format("{}  {}  {}{}", name, signature.op->name, formats.empty() ? signature.format->name : formats,
                     options.empty() ? "" : "  " + options);
}

std::string variant_of(const Result& result) {
  std::vector<std::string> parts{result.signature ? options_in(*result.signature) : "",
                                 result.device == "cpu" ? "" : result.device, result.plan.file};
  if (result.shard.count > 1) parts.push_back(fmt::format("shard {}/{}", result.shard.index, result.shard.count));
  std::erase(parts, "");
  return printable(fmt::format("{}", fmt::join(parts, ", ")));
}

std::string options_in(const Signature& signature) {
  const OptionSet untelling{Option::reduction, Option::mean_over, Option::softcap_masks};
  std::vector<std::string> parts{describe(signature.options, signature.options.present() - untelling)};
  if (signature.second_format != nullptr)
    parts.push_back(fmt::format("teacher-dtype={}", signature.second_format->name));
  if (signature.derivative != Derivative::none)
    parts.push_back(fmt::format("derivative={}", name_of(signature.derivative)));
  if (signature.limit.rows > 0) parts.push_back(fmt::format("max-rows={}", signature.limit.rows));
  if (signature.limit.classes > 0) parts.push_back(fmt::format("max-classes={}", signature.limit.classes));
  const Scope& scope = signature.scope;
  if (scope.max_logit < kInfinity) parts.push_back(fmt::format("max-logit={}", scope.max_logit));
  if (scope.no_masks) parts.emplace_back("no-masks");
  if (scope.depth > 0) parts.push_back(fmt::format("depth={}", scope.depth));
  if (scope.equal_lengths) parts.emplace_back("equal-lengths");
  if (signature.parts > 1) parts.push_back(fmt::format("parts={}", signature.parts));
  if (scope.compute != nullptr) parts.push_back(fmt::format("compute={}", scope.compute->name));
  if (scope.exp_error > 0) parts.push_back(fmt::format("exp-error={}", scope.exp_error));
  if (scope.tanh_error > 0) parts.push_back(fmt::format("tanh-error={}", scope.tanh_error));
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string describe(const Options& options, OptionSet shown) {
  std::vector<std::string> items;
  for (const Option option : shown.members()) {
    const bool narrow = std::ranges::all_of(options.weight, [](double x) { return kFp32.round(x) == x; });
    items.push_back(fmt::format(
        "{}={}", info(option).name,
        option == Option::weight ? brief_list<double>(options.weight, narrow ? kFp32 : kFp64) : options.text(option)));
  }
  return fmt::format("{}", fmt::join(items, " "));
}

std::string describe(const Layout& layout, const Op& op) {
  return fmt::format("{}", fmt::join(layout.parts(op), ", "));
}

bool has_unit_upstream(const Batch& batch) {
  return !batch.op->gives_distribution() && std::ranges::count(batch.upstream, 1.0) == std::ssize(batch.upstream);
}

std::string describe(const Batch& batch) {
  const Format& format = *batch.format;
  if (batch.op->is_on_matrices())
    return (batch.earlier ? "after the same call packed, " : "") + describe_matrices(batch);
  if (batch.oddity == Oddity::no_rows) return fmt::format("no rows of {} classes", batch.classes);
  std::string text;
  if (batch.earlier)
    text = fmt::format("after {} of {} zeros, ", counted(batch.earlier->rows, "row"), batch.earlier->classes);
  if (batch.call_rows() > 1 || batch.classes > kShortRow || batch.earlier) {
    text += fmt::format("{} of {} classes{}: ", counted(batch.call_rows(), "row"), batch.classes,
                        batch.is_tiled() ? fmt::format(", as copies of {}", counted(batch.rows, "row")) : "");
  }
  text += "logits " + brief_list<double>(batch.logits, format);
  if (batch.targets.size() == 1) text += fmt::format("  target {}", batch.targets[0]);
  if (batch.targets.size() > 1) text += "  targets " + brief_list<std::int64_t>(batch.targets, kFp64);
  if (!batch.second.empty())
    text += fmt::format("  {} {}", batch.op->second.name,
                        brief_list<double>(batch.second, batch.format_of(batch.op->second)));
  if (!has_unit_upstream(batch) && batch.derivative != Derivative::forward)
    text += "  upstream " + brief_list<double>(batch.upstream, format);
  if (!batch.direction.empty()) text += "  direction " + brief_list<double>(batch.direction, format);
  if (batch.options != Options()) text += "  with " + describe(batch.options, batch.options.present());
  if (batch.oddity == Oddity::stray_target) text += "  (row 1's target replaced by one past the last class)";
  if (!batch.layout.is_plain()) text += fmt::format("  ({})", describe(batch.layout, *batch.op));
  return text;
}

std::string element_name(std::string_view tensor, const Lengths& shape, std::size_t at) {
  return shape.empty() ? std::string(tensor) : fmt::format("{}[{}]", tensor, fmt::join(index_in(shape, at), ", "));
}

std::string rough(double x) { return x >= 100 && x < 1e6 ? fmt::format("{:.0f}", x) : fmt::format("{:.3g}", x); }

std::string abridged(const std::string& exact, int digits) {
  const std::size_t mark = exact.find('e');
  if (mark == std::string::npos || exact == "undefined") return printable(exact);
  const double value = std::strtod(exact.c_str(), nullptr);
  const double leading = std::strtod(exact.substr(0, mark).c_str(), nullptr);
  if (std::isnormal(value) || leading == 0) return fmt::format("{:.{}g}", value, digits);
  return fmt::format("{:.{}g}{}", leading, digits, printable(exact.substr(mark)));
}

}  // namespace ulpgate::reports
