#include <fmt/format.h>

#include <optional>

#include "properties/schedule.hpp"
#include "reports/wording.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/progress.hpp"
#include "src/cli/subjects.hpp"
#include "src/inputs/saved_logits.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::cli {
namespace {

Result run_check(Kernel& kernel, const properties::Source& source, const Arguments& arguments,
                 const std::string& label) {
  Progress progress(label, false);
  properties::RunOptions options = run_options(arguments);
  options.measures_impact = !arguments.inputs.empty();
  options.progress = [&](std::uint64_t number) {
    progress.show(static_cast<double>(number) / static_cast<double>(source.size()));
  };
  return properties::run(kernel, source, options);
}

}  // namespace

ExitStatus check(const Arguments& arguments) {
  Publisher publisher(arguments);
  std::optional<inputs::SavedLogits> saved;
  if (!arguments.inputs.empty()) {
    saved.emplace(arguments.inputs, arguments.targets, arguments.options, arguments.launch.opening.classes);
    if (arguments.ops.empty() && saved->has_second_rows()) {
      throw InputError(arguments.targets + ": it may hold labels or teacher logits. Say which with --op.");
    }
    for (const Op* op : arguments.ops) saved->require_fit(*op);
  }

  const auto implementations = load_implementations(arguments);
  std::vector<std::vector<Result>> subjects;
  for (const auto& implementation : implementations)
    require_declared_op(*implementation, subjects.emplace_back(subjects_of(*implementation, arguments)));
  for (std::size_t number = 0; const auto& implementation : implementations) {
    // A format that was asked for by name is reported as unavailable instead.
    for (const std::string& remark :
         arguments.formats.empty() ? implementation->offer().remarks : std::vector<std::string>()) {
      publisher.text(reports::printable(fmt::format("LEFT OUT  {}  {}", implementation->name(), remark)) + "\n\n");
    }
    for (Result& result : subjects[number++]) {
      if (saved) {
        result.plan.file = arguments.inputs;
      } else {
        result.plan.effort = properties::kEffortNames.at(static_cast<std::size_t>(arguments.effort));
        result.plan.seed = arguments.seed.value_or(0);
        result.plan.huge = arguments.huge;
      }
      if (result.signature && result.unavailable.empty()) {
        if (saved && !saved->fits(*result.signature->op)) continue;
        if (arguments.huge) {
          Batch huge;
          properties::expand(properties::Schedule::huge_recipe(*result.signature), *result.signature, huge);
          result.cut_short = lack_of_memory(*implementation, *result.signature, huge);
        }
        const properties::Schedule schedule(*result.signature, result.plan.seed, arguments.effort,
                                            implementation->offer().most_rows,
                                            arguments.huge && result.cut_short.empty());
        const properties::Source& source = saved ? static_cast<const properties::Source&>(*saved) : schedule;
        result.merge(
            run_check(*implementation->kernel(*result.signature), source, arguments, reports::subject_of(result)));
      }
      publisher.add(std::move(result));
    }
    implementation->rest();
  }
  return publisher.finish();
}

}  // namespace ulpgate::cli
