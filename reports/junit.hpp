// Results as JUnit XML.
#pragma once

#include <string>
#include <vector>

#include "ulpgate/result.hpp"

namespace ulpgate::reports {

std::string junit_report(const std::vector<Result>& results);

}  // namespace ulpgate::reports
