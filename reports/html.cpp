#include "reports/html.hpp"

namespace ulpgate::reports {

std::string html_report(const std::vector<Result>& /*results*/) { return ""; }

}  // namespace ulpgate::reports
