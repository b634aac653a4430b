// Results as a Markdown summary.
#pragma once

#include <string>
#include <vector>

#include "ulpgate/result.hpp"

namespace ulpgate::reports {

std::string markdown_report(const std::vector<Result>& results);

}  // namespace ulpgate::reports
