#include "properties/generate/shapes.hpp"

#include <algorithm>

namespace ulpgate::properties {
namespace {

constexpr std::size_t kEveryRowCountTo = 130;

}  // namespace

std::vector<Extent> every_row_count() {
  std::vector<Extent> shapes;
  for (std::size_t rows = 1; rows <= kEveryRowCountTo; ++rows) shapes.push_back({rows, 5 + rows % 4});
  return shapes;
}

std::vector<Extent> shapes_around_tiles() {
  std::vector<Extent> shapes;
  for (std::size_t rows = 256; rows <= 8192; rows *= 2)
    shapes.insert(shapes.end(), {{rows - 1, 5}, {rows, 6}, {rows + 1, 7}});
  for (const std::size_t rows : {192, 384, 768, 1000, 1536, 3000}) shapes.push_back({rows, 10});
  for (const std::size_t rows : {8, 16, 32, 64, 128, 256, 1024}) {
    for (const std::size_t classes : {16, 64, 128, 256, 1024, 4096}) {
      if (rows * classes <= 131072) shapes.push_back({rows, classes});
    }
  }
  for (const std::size_t tile : {32, 128})
    shapes.insert(shapes.end(),
                  {{tile - 1, 2 * tile}, {tile + 1, 2 * tile}, {2 * tile, tile - 1}, {2 * tile, tile + 1}});
  return shapes;
}

std::vector<Extent> wide_shapes() {
  return {{3, 256000}, {4, 131072}, {8, 128256}, {16, 32768}, {33, 50257}, {64, 8192}, {128, 32000}, {1025, 1024}};
}

std::vector<Extent> shapes_for_other_paths() {
  std::vector<Extent> shapes = shapes_around_tiles();
  std::erase_if(shapes, [](Extent shape) { return shape.logits() > 16384; });
  shapes.insert(shapes.end(), {{4096, 6}, {4097, 7}, {128, 1024}, {33, 50257}});
  return shapes;
}

std::vector<Extent> few_shapes() { return {{32, 128}, {128, 64}, {3, 128256}, {33, 50257}, {64, 32000}}; }

std::vector<Extent> large_shapes(const Format& format) {
  // A framework makes several arrays like the logits, and all must fit in a few gigabytes.
  const Extent largest = format.bytes > 4 ? Extent{1100, 30522} : Extent{2050, 32000};
  return {{16383, 5},   {16384, 16},  {32769, 7},   {65536, 8}, {4096, 1024},
          {17, 262144}, {32, 151936}, {257, 50257}, largest};
}

Extent drawn_shape(Random& random, std::size_t most_logits) {
  const auto classes = static_cast<std::size_t>(random.log_uniform(100, 270000));
  const auto most_rows = static_cast<double>(std::clamp<std::size_t>(most_logits / classes, 3, 8192));
  return {static_cast<std::size_t>(random.log_uniform(3, most_rows + 1)), classes};
}

Extent huge_shape(const Signature& signature) {
  const std::size_t classes = signature.fitted({1, 50257}).classes;
  // So many that the last rows start past 2^31, and a multiple of 6 for the sake of several axes.
  return {((std::size_t{1} << 31U) / classes / 6 + 2) * 6, classes};
}

}  // namespace ulpgate::properties
