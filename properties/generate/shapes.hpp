// The shapes of calls, for faults that hang on the number of rows or on rows x classes.
#pragma once

#include <vector>

#include "properties/generate/random.hpp"
#include "src/core/call/batch.hpp"
#include "src/core/call/signature.hpp"

namespace ulpgate::properties {

/// Every number of short rows, up to past a tile of 128.
std::vector<Extent> every_row_count();

/// Rows and classes at the multiples of a tile, and beside them.
std::vector<Extent> shapes_around_tiles();

/// From a few rows to over a hundred, at real vocabulary sizes.
std::vector<Extent> wide_shapes();

/// A sample of those, for each other reduction and for inference.
std::vector<Extent> shapes_for_other_paths();

/// One of each sort, for code that pays seconds for each shape.
std::vector<Extent> few_shapes();

/// Up to thousands of rows at real vocabulary sizes. The last holds over 2^25 logits.
std::vector<Extent> large_shapes(const Format& format);

/// Anywhere in the plane, with up to this many logits.
Extent drawn_shape(Random& random, std::size_t most_logits);

Extent huge_shape(const Signature& signature);

}  // namespace ulpgate::properties
