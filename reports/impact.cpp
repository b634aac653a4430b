#include "reports/impact.hpp"

namespace ulpgate::reports {

std::string impact_text(const Result& /*result*/) { return ""; }

std::string equilibrium_text(const Result& /*result*/) { return ""; }

}  // namespace ulpgate::reports
