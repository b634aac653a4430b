#include "src/cli/clashes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/corpus/corpus.hpp"
#include "src/engine/campaign.hpp"
#include "src/inputs/readers.hpp"
#include "src/runner/catalogue.hpp"
#include "src/runner/process/machine.hpp"
#include "src/support/files.hpp"

namespace ulpgate::cli {
namespace {

namespace fs = std::filesystem;

struct Destination {
  std::string writer;  ///< "--json"
  fs::path path;
  bool appends = false;
};

std::vector<Destination> destinations_of(const Arguments& a) {
  std::vector<Destination> all{{"standard output", "/proc/self/fd/1", true},
                               {"standard error", "/proc/self/fd/2", true}};
  if (a.updates_baseline && !a.baseline.empty()) all.push_back({"--baseline", a.baseline});
  if (!a.state.empty()) all.push_back({"--state", a.state});
  if (!a.json.empty() && a.json != "-") all.push_back({"--json", a.json, is_stream(a.json)});
  for (const auto& [name, path] : a.reports) all.push_back({"--" + name, path, is_stream(path)});
  return all;
}

/// As far as the name tells. A cluster's workers load the code, so here that is all there is to go by.
std::vector<std::string> files_named_by(const std::string& implementation) {
  const std::size_t colon = implementation.rfind(':');
  if (colon == std::string::npos) return {implementation};
  const std::string place = implementation.substr(0, colon);
  std::string module = place;
  std::ranges::replace(module, '.', '/');
  return {implementation, place, module + ".py", module + "/__init__.py"};
}

std::vector<std::string> files_read_by(const Arguments& a) {
  std::vector<std::string> files{inputs::file_of(a.inputs),
                                 inputs::file_of(a.targets),
                                 a.configuration,
                                 a.call,
                                 a.updates_baseline ? "" : a.baseline,
                                 runner::program()};
  const auto add = [&](const auto& more) { files.insert(files.end(), more.begin(), more.end()); };
  for (const std::string& path : a.files) add(json_files_in(path));
  for (const std::string& name : a.implementations) add(files_named_by(name));
  std::error_code unknown;
  if (a.command == "fuzz" && fs::is_directory(corpus_folder(a), unknown)) add(fuzz::entries_in(corpus_folder(a)));
  return files;
}

void require_spared(const std::vector<std::string>& files, const Destination& output) {
  std::error_code unknown;
  if (!fs::is_regular_file(output.path, unknown)) return;
  for (const std::string& file : files) {
    if (!fs::equivalent(file, output.path, unknown)) continue;
    throw InputError(
        fmt::format("{} would {} the input {}", output.writer, output.appends ? "add to" : "replace", file));
  }
}

void require_apart(std::span<const Destination> others, const Destination& output) {
  for (const Destination& other : others) {
    if ((other.appends && output.appends) || !is_same_file(other.path, output.path)) continue;
    throw InputError(
        fmt::format("{} would replace {}, which {} writes too", output.writer, output.path.string(), other.writer));
  }
}

void require_no_folder(const Arguments& a, const Destination& output) {
  const fs::path file = real_path(output.path);
  for (const auto& [flag, folder] : {std::pair("--witnesses", fs::path(a.witnesses)),
                                     {"--reproducers", a.reproducers},
                                     {"--corpus", a.command == "fuzz" ? corpus_folder(a) : ""}}) {
    if (folder.empty() || !is_within(real_path(folder), file)) continue;
    throw InputError(fmt::format("{} names {}, which {} needs as a folder", output.writer, output.path.string(), flag));
  }
}

}  // namespace

void refuse_clashes(const Arguments& arguments, const std::vector<std::string>& code) {
  const std::vector<std::string> read = files_read_by(arguments);
  const std::vector<Destination> outputs = destinations_of(arguments);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    require_spared(read, outputs[k]);
    require_spared(code, outputs[k]);
    require_apart(std::span(outputs).first(k), outputs[k]);
    require_no_folder(arguments, outputs[k]);
  }
}

void refuse_clash_with(const Arguments& arguments, const std::string& flag, const fs::path& file) {
  require_spared(files_read_by(arguments), {flag, file});
  require_apart(destinations_of(arguments), {flag, file});
}

}  // namespace ulpgate::cli
