#include "reports/markdown.hpp"

namespace ulpgate::reports {

std::string markdown_report(const std::vector<Result>& /*results*/) { return ""; }

}  // namespace ulpgate::reports
