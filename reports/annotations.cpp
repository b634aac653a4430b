#include "reports/annotations.hpp"

namespace ulpgate::reports {

std::string annotations_report(const std::vector<Result>& /*results*/) { return ""; }

}  // namespace ulpgate::reports
