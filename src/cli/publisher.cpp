#include "src/cli/publisher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/annotations.hpp"
#include "reports/formats.hpp"
#include "reports/json.hpp"
#include "reports/reproducer.hpp"
#include "reports/text.hpp"
#include "src/cli/files.hpp"

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  if (a.empty() || fs::is_other(a, missing)) return false;
  return fs::equivalent(a, b, missing) ||
         fs::weakly_canonical(fs::absolute(a), missing) == fs::weakly_canonical(fs::absolute(b), missing);
}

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
  for (const std::string& folder : {arguments.witnesses, arguments.reproducers}) {
    if (!folder.empty()) make_folder(folder);
  }
  std::map<std::string, std::string> outputs = arguments.reports;
  if (!arguments.json.empty() && arguments.json != "-") outputs["json"] = arguments.json;
  std::vector<std::string> taken = arguments.files;
  taken.insert(taken.end(), {arguments.inputs, arguments.targets, arguments.baseline, arguments.configuration});
  for (const std::string& name : arguments.implementations) taken.push_back(name.substr(0, name.rfind(':')));
  const std::size_t inputs = taken.size();
  for (const auto& [flag, output] : outputs) {
    require_writable(output);
    for (std::size_t k = 0; k < taken.size(); ++k) {
      if (!is_same_file(taken[k], output)) continue;
      throw InputError(
          fmt::format("--{} would replace {} {}", flag, k < inputs ? "the input" : "another report in", taken[k]));
    }
    taken.push_back(output);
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
    const std::string file = fmt::format(
        "{}-{}-{}-{}-{}-{:08x}", name, finding.witness.op->name, finding.witness.format->name, info(finding.kind).name,
        kOutputNames[finding.output], static_cast<std::uint32_t>(std::hash<std::string>()(json)));
    if (!arguments_.witnesses.empty()) write_file(fs::path(arguments_.witnesses) / (file + ".json"), json);
    if (arguments_.reproducers.empty()) continue;
    const reports::Reproducer program = reports::reproducer_for(result, finding);
    if (!program.source.empty())
      write_file(fs::path(arguments_.reproducers) / (file + program.extension), program.source);
  }
}

void Publisher::add(Result result) {
  text(reports::result_text(result) + "\n");
  if (!arguments_.witnesses.empty() || !arguments_.reproducers.empty()) write_witnesses(result);
  results_.push_back(std::move(result));
}

ExitStatus Publisher::finish() {
  json(reports::results_json(results_));
  for (const auto& [name, file] : arguments_.reports)
    write_file(file, find_named("report", name, reports::kFileReports).write(results_));
  if (arguments_.annotates)
    std::fputs(reports::annotations_report(results_).c_str(), arguments_.json == "-" ? stderr : stdout);
  text(reports::summary_text(results_));
  return exit_status(results_);
}

}  // namespace ulpgate::cli
