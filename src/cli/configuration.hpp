// The checks that ulpgate.toml or pyproject.toml lists. docs/ci.md is the manual.
#pragma once

#include <vector>

#include "src/cli/arguments.hpp"

namespace ulpgate::cli {

/// The arguments of each check, with the typed flags over the file's keys. What is for the whole run is the same in
/// all. Moves to the file's folder, which its paths start from. Throws InputError.
std::vector<Arguments> configured_checks(const Arguments& typed);

}  // namespace ulpgate::cli
