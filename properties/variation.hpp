// The options and layouts that a kernel is tried with, beside its plain call.
#pragma once

#include <optional>
#include <vector>

#include "properties/random.hpp"
#include "ulpgate/batch.hpp"

namespace ulpgate::properties {

struct Variation {
  OptionSet options;                   ///< those that get a value of their own
  std::uint64_t seed = 0;              ///< of the values
  std::optional<Reduction> reduction;  ///< in place of a drawn one
  Layout layout;                       ///< its axes do not count
};

/// Each varied option alone, and then every three together; or all, if there are just two.
std::vector<OptionSet> option_sets(const Signature& signature);

/// Each view of each argument that the kernel takes, of all at once, and its other abilities.
std::vector<Layout> layouts_of(const Signature& signature);

/// The batch must have its shape.
void draw_option(Option option, const Signature& signature, Random& random, Batch& batch);

/// If the batch has an ignore_index, gives it to none, some or most of the targets.
void ignore_some_rows(Random& random, Batch& batch);

/// Also makes the rows of an expanded argument equal.
void lay_out(const Layout& layout, Random& random, Batch& batch);

}  // namespace ulpgate::properties
