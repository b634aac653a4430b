// The comment at the top of a reproducer.
#pragma once

#include "reports/reproducer/case.hpp"

namespace ulpgate::reports::reproducer {

/// What is wrong, how the exact value is defined, and that `command` runs the program. Each line starts with `mark`.
std::string preface(const Case& found, std::string_view mark, std::string_view command);

}  // namespace ulpgate::reports::reproducer
