// The writers of reproducers. An empty text says that the language cannot show the finding.
#pragma once

#include "reports/reproducer/case.hpp"

namespace ulpgate::reports::reproducer {

std::string c_program(const Case& found);
std::string python_program(const Case& found);

}  // namespace ulpgate::reports::reproducer
