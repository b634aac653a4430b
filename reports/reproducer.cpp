#include "reports/reproducer.hpp"

namespace ulpgate::reports {

Reproducer reproducer_for(const Result& /*result*/, const Finding& /*finding*/) { return {}; }

}  // namespace ulpgate::reports
