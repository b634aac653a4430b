#include "fuzz/mutator.hpp"

#include <algorithm>

#include "fuzz/edits.hpp"
#include "properties/recipe.hpp"

namespace ulpgate::fuzz {
namespace {

/// As in the input families: a loss scale of 1,024 times a few.
constexpr double kLargestUpstream = 4096;
/// Most families write distinct numbers, of which an entry holds only so many.
constexpr std::size_t kWidestSeed = 1030;

}  // namespace

void Mutator::tidy(Batch& batch) const {
  for (double& x : batch.upstream) x = std::clamp(x, -kLargestUpstream, kLargestUpstream);
  if (signature_.reduction != Reduction::none) std::ranges::fill(batch.upstream, double{batch.upstream[0]});
  batch.round();
}

void Mutator::seed(const ShapeLimits& limits, Batch& batch) const {
  const std::size_t classes = draw_width(random_, std::min(limits.classes, kWidestSeed));
  const std::size_t most_rows = std::min(limits.logits, kWidestSeed) / classes;
  const properties::Recipe recipe{&properties::kFamilies[random_.below(properties::kFamilies.size())],
                                  std::min(random_.pick<std::size_t>({1, 1, 2, 3}), most_rows),
                                  classes,
                                  random_.bits(),
                                  random_.pick({0.1, 1.0, 4.0, 30.0}),
                                  random_.pick({1.0, 1.0, 1024.0})};
  batch.op = signature_.op;
  batch.format = signature_.format;
  properties::expand(recipe, signature_.reduction, batch);
  tidy(batch);
}

void Mutator::mutate(const ShapeLimits& limits, Batch& batch) const {
  for (int count = random_.pick({1, 1, 1, 1, 2, 3}); count > 0; --count) {
    Editing editing{random_, limits, batch, random_.below(batch.rows)};
    kEdits[random_.below(kEdits.size())](editing);
    tidy(batch);
  }
}

void Mutator::cross(const ShapeLimits& limits, const Batch& other, Batch& batch) const {
  Editing editing{random_, limits, batch, random_.below(batch.rows)};
  edits::cross(editing, other);
  tidy(batch);
}

}  // namespace ulpgate::fuzz
