// Results as one offline page.
#pragma once

#include <string>
#include <vector>

#include "ulpgate/result.hpp"

namespace ulpgate::reports {

std::string html_report(const std::vector<Result>& results);

}  // namespace ulpgate::reports
