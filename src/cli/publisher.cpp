#include "src/cli/publisher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/json.hpp"
#include "reports/text.hpp"
#include "src/cli/files.hpp"

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

}  // namespace

ExitStatus exit_status(const std::vector<Result>& results) {
  const auto any = [&](Status status) { return std::ranges::count(results, status, &Result::status) != 0; };
  if (any(Status::fail)) return kFindings;
  return any(Status::unavailable) ? kUnchecked : kPassed;
}

Publisher::Publisher(const Arguments& arguments) : arguments_(arguments) {
  if (!arguments.witnesses.empty()) make_folder(arguments.witnesses);
  if (arguments.json.empty() || arguments.json == "-") return;
  require_writable(arguments.json);
  std::vector<std::string> inputs = arguments.files;
  inputs.insert(inputs.end(), {arguments.inputs, arguments.targets});
  for (const std::string& name : arguments.implementations) inputs.push_back(name.substr(0, name.rfind(':')));
  for (const std::string& input : inputs) {
    std::error_code missing;
    if (fs::equivalent(input, arguments.json, missing)) throw InputError("--json would replace the input " + input);
  }
}

void Publisher::text(const std::string& text) const {
  if (arguments_.json != "-") print(text);
}

void Publisher::json(const std::string& json) const {
  if (arguments_.json == "-") {
    print(json);
  } else if (!arguments_.json.empty()) {
    write_file(arguments_.json, json);
  }
}

/// A file's name ends in a hash of its content, so that no run replaces another's witness.
void Publisher::write_witnesses(const Result& result) const {
  const std::string name = file_name_for(result.implementation);
  for (const Finding& finding : result.findings) {
    const std::string json = reports::witness_json(result, finding);
    const std::string file =
        fmt::format("{}-{}-{}-{}-{}-{:08x}.json", name, finding.witness.op->name, finding.witness.format->name,
                    info(finding.kind).name, kOutputNames[finding.output],
                    static_cast<std::uint32_t>(std::hash<std::string>()(json)));
    write_file(fs::path(arguments_.witnesses) / file, json);
  }
}

void Publisher::add(Result result) {
  text(reports::result_text(result) + "\n");
  if (!arguments_.witnesses.empty()) write_witnesses(result);
  results_.push_back(std::move(result));
}

ExitStatus Publisher::finish() {
  json(reports::results_json(results_));
  text(reports::summary_text(results_));
  return exit_status(results_);
}

}  // namespace ulpgate::cli
