// The checks that ulpgate.toml or pyproject.toml lists. docs/ci.md is the manual.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "src/cli/arguments.hpp"

namespace ulpgate::cli {

struct WholeRun {
  std::vector<Arguments> checks;  ///< what is for the whole run is the same in all
  std::set<std::string> implementations;
};

/// What was typed, if it names an implementation. Otherwise each check of the file, with the typed flags over its
/// keys; that moves to the file's folder, which its paths start from. Throws InputError.
WholeRun whole_run(const Arguments& typed);

}  // namespace ulpgate::cli
