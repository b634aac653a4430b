#include "reports/junit.hpp"

namespace ulpgate::reports {

std::string junit_report(const std::vector<Result>& /*results*/) { return ""; }

}  // namespace ulpgate::reports
