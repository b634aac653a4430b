#include "properties/impact.hpp"

namespace ulpgate::properties {

std::optional<Impact> impact_of(const Signature& /*signature*/, const Batch& /*batch*/, const Outputs& /*outputs*/) {
  return {};
}

}  // namespace ulpgate::properties
