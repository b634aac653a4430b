#include <fmt/format.h>

#include <algorithm>

#include "reports/formats/terminal.hpp"
#include "reports/json/json.hpp"
#include "src/cli/commands.hpp"
#include "src/engine/engine.hpp"
#include "src/engine/subjects.hpp"
#include "src/inputs/numbers.hpp"
#include "src/support/error.hpp"
#include "src/support/files.hpp"

namespace ulpgate::cli {
namespace {

Batch typed_batch(const Arguments& arguments) {
  const Op& op = *arguments.ops.front();
  const Format& format = *arguments.formats.front();
  for (const auto& [input, given] : {std::pair(kTargetInput, arguments.target.has_value()),
                                     {kLabelsInput, arguments.labels.has_value()},
                                     {kTeacherInput, arguments.teacher.has_value()}}) {
    if (given && !op.takes(input.role)) {
      throw InputError(fmt::format("{} takes no --{}{}", op.name, input.name,
                                   op.takes(Role::none) ? "" : fmt::format(", but --{}", op.second.name)));
    }
  }
  if (!op.takes(Role::none) && !arguments.target && !arguments.labels && !arguments.teacher)
    throw InputError(fmt::format("{} needs --{}", op.name, op.second.name));

  Batch batch{&op, &format, 1, 0, inputs::parse_numbers("--logits", arguments.logits, format)};
  batch.classes = batch.logits.size();
  batch.second_format = engine::second_format_of(arguments, op, format);
  if (arguments.target) batch.targets = {*arguments.target};
  if (arguments.labels) batch.second = inputs::parse_numbers("--labels", *arguments.labels, batch.format_of(op.second));
  if (arguments.teacher)
    batch.second = inputs::parse_numbers("--teacher", *arguments.teacher, batch.format_of(op.second));
  if (op.is_on_matrices()) {
    // The engine makes matrices that have these logits.
    batch.upstream = inputs::parse_numbers("--upstream", arguments.upstream.value_or("1"), format);
    if (batch.upstream.size() != 1) throw InputError(fmt::format("--upstream is one number for {}", op.name));
    if (!std::ranges::all_of(batch.logits, [](double z) { return std::isfinite(z); }))
      throw InputError(
          fmt::format("the logits of {} are a product, and must be finite. --call takes any call.", op.name));
    return batch;
  }
  if (arguments.upstream) {
    batch.upstream = inputs::parse_numbers("--upstream", *arguments.upstream, format);
  } else {
    const auto top = static_cast<std::size_t>(std::ranges::max_element(batch.logits) - batch.logits.begin());
    batch.upstream.assign(batch.values_per_row(), op.gives_distribution() ? 0 : 1);
    if (op.gives_distribution()) batch.upstream[top] = 1;
  }
  batch.options = arguments.options;
  batch.validate();
  arguments.scope.narrow(batch);
  batch.direction =
      arguments.direction
          ? inputs::parse_numbers("--direction", *arguments.direction, format)
          : Signature::plain(op, format).for_derivative(Derivative::second).blank_batch(1, batch.classes).direction;
  if (batch.direction.size() != batch.classes)
    throw InputError(fmt::format("direction has length {}, and needs {}", batch.direction.size(), batch.classes));
  return batch;
}

reports::Witness only_witness_in(const std::string& path) {
  const std::vector<reports::Witness> witnesses = parse_file(path, reports::parse_witnesses);
  if (witnesses.size() != 1)
    throw InputError(
        fmt::format("{}: it holds {} calls, not one. --witnesses DIR writes a file for each.", path, witnesses.size()));
  return witnesses.front();
}

}  // namespace

ExitStatus explain(const Arguments& typed) {
  Arguments arguments = typed;
  if (arguments.formats.empty() && arguments.call.empty()) arguments.formats = {&kFp32};
  if (arguments.call.empty() && (arguments.ops.size() != 1 || arguments.formats.size() != 1))
    throw InputError("explain needs one --op and one --dtype");
  const Publisher publisher(arguments);
  const std::vector<Explanation> explanations =
      arguments.call.empty()
          ? engine::explain(arguments, typed_batch(arguments), publisher)
          : std::vector{engine::explain_stored(arguments, only_witness_in(arguments.call), publisher)};
  publisher.json(reports::explanation_json(explanations));
  std::vector<Result> results;
  for (const Explanation& explanation : explanations) {
    publisher.text((results.empty() ? "" : "\n") + reports::explanation_text(explanation));
    results.push_back(explanation.result);
  }
  return exit_status(results);
}

}  // namespace ulpgate::cli
