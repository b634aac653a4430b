// Makes the recipes of a check: shapes, options, layouts and sequences of calls.
#pragma once

#include <string_view>
#include <vector>

#include "properties/generate/recipe.hpp"

namespace ulpgate::properties {

inline constexpr std::size_t kEveryWidthTo = 130;

/// Code that can afford fewer in a batch gets few other shapes too.
inline constexpr std::size_t kFewRows = 32;

std::uint64_t mix(std::uint64_t seed, std::uint64_t more);
std::uint64_t mix(std::uint64_t seed, std::string_view name);

const Family& any_family(const Op& op, Random& random);

/// Fits recipes to what a kernel takes. Their seeds are drawn later.
class Planner {
 public:
  /// `most_rows` is for code that takes milliseconds for a row. It holds for all but a few shapes.
  Planner(Signature signature, std::uint64_t seed, std::size_t most_rows);

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const std::vector<OptionSet>& option_sets() const { return option_sets_; }
  [[nodiscard]] const std::vector<Layout>& layouts() const { return layouts_; }

  /// Every domain has "ordinary", "flat", "tails" and "spikes".
  [[nodiscard]] const Family& family_named(std::string_view name) const;

  /// A width always has the same number of rows, since some frameworks compile for each shape.
  [[nodiscard]] Recipe of_width(const Family& family, std::size_t classes, std::size_t most_rows = SIZE_MAX) const;
  /// A mild call. A large one is tiled from a few rows.
  [[nodiscard]] Recipe of_shape(Extent shape) const;

  /// Every family at a few short widths, so that most witnesses start small. Then options, layouts, calls and shapes.
  [[nodiscard]] std::vector<Recipe> opening() const;
  [[nodiscard]] std::vector<Recipe> large_calls() const;
  /// Calls of a shape that the user runs, given as the lengths of its axes.
  [[nodiscard]] std::vector<Recipe> of_users_shape(std::vector<std::size_t> lengths) const;

 private:
  using Recipes = std::vector<Recipe>;

  [[nodiscard]] bool affords_few_rows() const { return most_rows_ < kFewRows; }
  [[nodiscard]] bool spares_shapes() const { return signature_.compiles() || affords_few_rows(); }
  [[nodiscard]] Recipe many_rows(std::string_view family) const;
  /// The ways to call it that may take another path through its code.
  [[nodiscard]] std::vector<Variation> other_paths() const;
  /// With an ignore_index, if it can have one, for these rows.
  [[nodiscard]] Variation ignoring(Ignored rows, double index = -100) const;

  void add_options(Recipes& recipes) const;
  void add_extreme_options(Recipes& recipes) const;
  void add_ignored_rows(Recipes& recipes) const;
  void add_layouts(Recipes& recipes) const;
  void add_inference(Recipes& recipes) const;
  void add_sequences(Recipes& recipes) const;
  void add_shapes(const std::vector<Extent>& shapes, const Variation& variation, Recipes& recipes) const;
  void add_tiles_of_its_width(const std::vector<std::size_t>& counts, std::size_t most_logits, Recipes& recipes) const;
  void add_oddities(Recipes& recipes) const;

  Signature signature_;
  std::uint64_t seed_;
  std::size_t most_rows_;
  std::vector<OptionSet> option_sets_;
  std::vector<Layout> layouts_;
};

}  // namespace ulpgate::properties
