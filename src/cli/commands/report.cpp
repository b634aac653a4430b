#include "reports/json.hpp"
#include "reports/merge.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/files.hpp"

namespace ulpgate::cli {

ExitStatus report(const Arguments& arguments) {
  Publisher publisher(arguments);
  std::vector<reports::StoredResult> stored;
  for (const std::string& file : arguments.files) {
    for (Result& result : parse_file(file, reports::parse_results)) stored.push_back({std::move(result), file});
  }
  for (Result& result : reports::merge_shards(stored)) {
    if (arguments.adam_eps > 0) result.plan.adam_eps = arguments.adam_eps;
    publisher.add(std::move(result));
  }
  return publisher.finish();
}

}  // namespace ulpgate::cli
