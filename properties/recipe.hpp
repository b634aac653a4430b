// A few numbers that expand to a batch.
#pragma once

#include <cstdint>

#include "properties/family.hpp"
#include "properties/variation.hpp"

namespace ulpgate::properties {

struct Recipe {
  const Family* family = kFamilies.data();
  std::size_t rows = 1;
  std::size_t classes = 1;
  std::uint64_t seed = 0;
  double spread = 1;
  double loss_scale = 1;  ///< of the upstream gradients
  Variation variation;
};

void expand(const Recipe& recipe, const Signature& signature, Batch& batch);

}  // namespace ulpgate::properties
