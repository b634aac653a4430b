#include "properties/generate/planner.hpp"

#include <algorithm>

#include "properties/generate/shapes.hpp"

namespace ulpgate::properties {
namespace {

constexpr std::size_t kManyRows = 66000;  // past what a 16-bit sum or count can hold
constexpr std::size_t kMostDistinctLogits = 8192;

std::size_t rows_for(std::size_t classes) {
  const std::size_t logits = classes <= kEveryWidthTo ? 8192 : 32768;
  // An odd count leaves a tail to kernels that take several rows at once.
  return classes <= logits / 2 ? (logits / classes) | 1U : 2;
}

}  // namespace

std::uint64_t mix(std::uint64_t seed, std::uint64_t more) { return Random(Random(seed).bits() ^ more).bits(); }

std::uint64_t mix(std::uint64_t seed, std::string_view name) {
  for (const char letter : name) seed = mix(seed, static_cast<std::uint64_t>(letter));
  return seed;
}

const Family& any_family(const Op& op, Random& random) { return families_of(op)[random.below(families_of(op).size())]; }

const Family& Planner::family_named(std::string_view name) const {
  return *std::ranges::find(families_of(*signature_.op), name, &Family::name);
}

Planner::Planner(Signature signature, std::uint64_t seed, std::size_t most_rows)
    : signature_(std::move(signature)),
      seed_(seed),
      most_rows_(most_rows),
      option_sets_(properties::option_sets(signature_)),
      layouts_(layouts_of(signature_)) {}

Recipe Planner::of_width(const Family& family, std::size_t classes, std::size_t most_rows) const {
  classes = signature_.fitted({1, classes}).classes;
  std::size_t rows = rows_for(classes);
  // Each axis of rows should be longer than 1.
  for (std::size_t axis = 1, factor = 3; axis < signature_.axes.of_rows() && rows >= 2 * factor; ++axis, factor *= 3)
    rows -= rows % factor;
  return {&family, signature_.fitted({std::min({rows, most_rows, most_rows_}), classes}).rows, classes};
}

Recipe Planner::of_shape(Extent shape) const {
  const auto [rows, classes] = signature_.fitted(shape);
  const std::size_t distinct = std::max<std::size_t>((kMostDistinctLogits / classes) | 1U, classes < 65536 ? 5 : 3);
  return {.family = &family_named("ordinary"),
          .rows = std::min(rows, distinct),
          .classes = classes,
          .mild = true,
          .tiled_rows = rows > distinct ? rows : 0};
}

Recipe Planner::many_rows(std::string_view family) const {
  Recipe recipe = of_width(family_named(family), 2);
  const std::size_t rows = affords_few_rows() ? most_rows_ : kManyRows;
  recipe.rows = signature_.fitted({std::min(rows, kMaxBatchLogits / recipe.classes), 2}).rows;
  return recipe;
}

Variation Planner::ignoring(Ignored rows, double index) const {
  Variation variation{.ignored = rows};
  if (signature_.varied.has(Option::ignore_index)) variation.chosen = {Option::ignore_index, index};
  return variation;
}

std::vector<Variation> Planner::other_paths() const {
  std::vector<Variation> paths;
  for (const Reduction reduction : (signature_.reductions - Set{signature_.options.reduction()}).members()) {
    if (signature_.varied.has(Option::reduction))
      paths.emplace_back(ignoring(Ignored::every_third)).reduction = reduction;
  }
  if (signature_.varied.has(Option::ignore_index) && signature_.options.reduces())
    paths.push_back(ignoring(Ignored::every_third));
  if (!(signature_.varied - OptionSet{Option::reduction, Option::ignore_index}).empty())
    paths.push_back({.options = signature_.varied, .seed = mix(seed_, "paths"), .ignored = Ignored::every_third});
  if (signature_.abilities.has(Ability::no_gradient))
    paths.push_back({.layout = {.no_gradient = true}, .ignored = Ignored::every_third});
  return paths;
}

std::vector<Recipe> Planner::opening() const {
  Recipes recipes;
  for (const std::size_t classes : {2, 3, 4, 2, 3, 4, 9, 33, 129, 1025, 1}) {
    for (const Family& family : families_of(*signature_.op)) recipes.push_back(of_width(family, classes));
  }
  // Flat rows are there for a total in 16 bits.
  if (signature_.options.reduces() || affords_few_rows() || most_rows_ >= kMaxBatchLogits)
    recipes.push_back(many_rows("flat"));
  recipes.push_back(many_rows("ordinary"));
  add_options(recipes);
  add_extreme_options(recipes);
  add_ignored_rows(recipes);
  add_layouts(recipes);
  add_inference(recipes);
  add_sequences(recipes);

  const Variation plain{.ignored = Ignored::every_third};
  if (spares_shapes()) {
    add_shapes(few_shapes(), plain, recipes);
  } else {
    for (const auto& shapes : {every_row_count(), shapes_around_tiles(), wide_shapes()})
      add_shapes(shapes, plain, recipes);
    for (const Variation& path : other_paths()) add_shapes(shapes_for_other_paths(), path, recipes);
  }
  add_tiles_of_its_width({32, 33, 64, 128, 129}, 4 * kMaxBatchLogits, recipes);
  add_oddities(recipes);
  return recipes;
}

std::vector<Recipe> Planner::large_calls() const {
  Recipes recipes;
  std::vector<Extent> shapes = large_shapes(*signature_.format);
  Random random(mix(seed_, "shapes"));
  if (spares_shapes()) shapes = {{1024, 1024}, shapes.back()};
  for (std::size_t count = spares_shapes() ? 1 : 8; count > 0; --count)
    shapes.insert(shapes.begin(), drawn_shape(random, kMaxBatchLogits));
  add_shapes(shapes, {.ignored = Ignored::every_third}, recipes);
  for (const Variation& path : spares_shapes() ? std::vector<Variation>() : other_paths()) {
    add_shapes(every_row_count(), path, recipes);
    add_shapes(shapes_around_tiles(), path, recipes);
    add_shapes({{4, 131072}, {64, 32000}}, path, recipes);
  }
  add_tiles_of_its_width({128, 256, 1024}, 2 * kMaxSavedLogits, recipes);
  return recipes;
}

std::vector<Recipe> Planner::of_users_shape(std::vector<std::size_t> lengths) const {
  Recipe plain = of_shape(signature_.axes.extent_of(lengths));
  plain.variation.ignored = Ignored::every_third;
  if (lengths.size() > 2) {
    lengths.erase(lengths.begin() + static_cast<std::ptrdiff_t>(signature_.axes.before));
    plain.row_axes = lengths;
  }
  Recipes recipes{plain};
  recipes.emplace_back(plain).family = &family_named("spikes");
  recipes.emplace_back(plain).family = &family_named(signature_.op->is_elementwise() ? "tails" : "masks");
  for (const Variation& path : other_paths()) recipes.emplace_back(plain).variation = path;
  return recipes;
}

void Planner::add_options(Recipes& recipes) const {
  Random random(mix(seed_, "options"));
  std::vector<OptionSet> sets = option_sets_;
  const bool compiles = signature_.compiles();
  if (compiles) {
    // Each set of values is compiled, so a few sets that hold every option must do.
    sets.clear();
    for (OptionSet left = signature_.varied - OptionSet{Option::temperature_squared}; !left.empty();) {
      const OptionSet set = option_sets_[random.below(option_sets_.size())];
      if ((set & left).members().size() < std::min<std::size_t>(2, left.members().size())) continue;
      sets.push_back(set);
      left = left - set;
    }
  }
  const std::size_t turns = sets.empty() ? 0 : std::max<std::size_t>(4, (compiles ? 48 : 96) / sets.size());
  for (const OptionSet set : sets) {
    const std::uint64_t values = random.bits();
    for (std::size_t turn = 0; turn < turns; ++turn) {
      const std::array<std::size_t, 4> widths{5, 3 + random.below(kEveryWidthTo - 2), 3, 1030 + random.below(4000)};
      // An ordinary batch has no row that leaves its total undefined.
      const Family& family = turn == 0 ? family_named("ordinary") : any_family(*signature_.op, random);
      recipes.emplace_back(of_width(family, widths[compiles ? 0 : turn % widths.size()], 243)).variation = {
          set, compiles ? values : random.bits()};
    }
  }
  if (!signature_.varied.has(Option::reduction)) return;
  for (const Reduction reduction : (signature_.reductions & Set{Reduction::sum, Reduction::mean}).members()) {
    const OptionSet counted = signature_.varied & OptionSet{Option::ignore_index, Option::weight};
    if (reduction != signature_.options.reduction())
      recipes.emplace_back(many_rows("flat")).variation.reduction = reduction;
    if (reduction == Reduction::mean && !counted.empty())
      recipes.emplace_back(many_rows("ordinary")).variation = {counted, random.bits(), reduction};
  }
}

void Planner::add_extreme_options(Recipes& recipes) const {
  // A compiler gets only the values that mean another loss.
  const OptionSet options = signature_.compiles() ? signature_.varied & OptionSet{Option::beta} : signature_.varied;
  for (const Option option : options.members()) {
    for (const double value : extreme_values(option, *signature_.format)) {
      Recipe& recipe = recipes.emplace_back(of_width(family_named("ordinary"), 5, 27));
      recipe.mild = true;
      recipe.variation = {.chosen = {{option, value}}, .ignored = Ignored::every_third};
    }
  }
}

void Planner::add_ignored_rows(Recipes& recipes) const {
  if (!signature_.takes(Oddity::ignored_mask)) return;
  const bool varies = signature_.varied.has(Option::reduction);
  Set<Reduction> reductions = varies ? signature_.reductions : Set{signature_.options.reduction()};
  if (varies && signature_.compiles()) reductions = reductions & Set{Reduction::mean};
  for (const Reduction reduction : reductions.members()) {
    Recipe recipe = of_width(family_named("ordinary"), 5, 243);
    recipe.mild = true;
    recipe.variation = ignoring(Ignored::all);
    recipe.variation.reduction = reduction;
    recipes.push_back(recipe);
    const OptionSet others = signature_.varied & OptionSet{Option::label_smoothing, Option::weight, Option::z_loss};
    for (const Option option : signature_.compiles() ? std::vector<Option>() : others.members())
      recipes.emplace_back(recipe).variation.options = {option};
  }
}

void Planner::add_layouts(Recipes& recipes) const {
  for (const Layout& layout : layouts_) {
    if (layout.no_gradient) continue;
    for (const std::size_t classes : {5, 64, 1030}) {
      if (signature_.compiles_each_shape && classes < 1030) continue;
      Recipe recipe = of_width(family_named(classes > 5 ? "spikes" : "ordinary"), classes, 27);
      recipe.variation.layout = layout;
      // So that a layout is judged on every seed, whatever values the code fails on.
      if (classes == 5 || signature_.compiles_each_shape) recipe.mild = true;
      // A total has one upstream gradient, and no view of that shows anything.
      if (signature_.varied.has(Option::reduction) && signature_.reductions.has(Reduction::none) && classes > 5)
        recipe.variation.reduction = Reduction::none;
      recipes.push_back(recipe);
      if (layout.target_type == TargetType::int64) continue;
      recipe.family = &family_named("ordinary");
      recipe.mild = true;
      recipe.variation = ignoring(Ignored::every_third, layout.target_type == TargetType::uint8 ? 255 : -100);
      recipe.variation.layout = layout;
      recipes.push_back(recipe);
    }
  }
}

/// Without gradients, code may take another path altogether.
void Planner::add_inference(Recipes& recipes) const {
  if (!signature_.abilities.has(Ability::no_gradient)) return;
  Recipes calls;
  for (const Family& family : families_of(*signature_.op)) calls.push_back(of_width(family, 9, 243));
  if (!signature_.compiles()) {
    for (const std::size_t classes : {2, 33, 128, 1025, 4096, 32000}) {
      for (const std::string_view family : {"tails", "spikes"})
        calls.push_back(of_width(family_named(family), classes, 27));
    }
  }
  Random random(mix(seed_, "inference"));
  if (signature_.compiles() && !signature_.varied.empty())
    calls.emplace_back(of_width(family_named("spikes"), 9, 243)).variation = {signature_.varied, random.bits()};
  for (const Option option : signature_.compiles() ? std::vector<Option>() : signature_.varied.members()) {
    for (const std::string_view family : {"ordinary", "spikes"}) {
      calls.emplace_back(of_width(family_named(family), 9, 27)).variation = {
          .options = {option}, .seed = random.bits(), .ignored = Ignored::every_third};
    }
  }
  for (Recipe& call : calls) call.variation.layout.no_gradient = true;
  recipes.insert(recipes.end(), calls.begin(), calls.end());
}

/// One size in two shapes, for a plan or a buffer that is kept by the number of elements.
void Planner::add_sequences(Recipes& recipes) const {
  if (spares_shapes()) return;
  for (const auto& [first, second] :
       {std::pair<Extent, Extent>{{2, 3}, {3, 2}}, {{7, 4}, {4, 7}}, {{2, 1536}, {48, 64}}}) {
    if (signature_.fitted(first) == first && signature_.fitted(second) == second)
      recipes.emplace_back(of_shape(second)).earlier = first;
  }
}

void Planner::add_shapes(const std::vector<Extent>& shapes, const Variation& variation, Recipes& recipes) const {
  for (Extent shape : shapes) {
    // With another width, a call that is there for its size keeps that, and one that is there for its rows stays small.
    const std::size_t classes = signature_.fitted(shape).classes;
    if (classes > shape.classes && shape.logits() < kMaxBatchLogits / 4 && shape.rows * classes > kMaxBatchLogits / 2)
      continue;
    if (classes > shape.classes && shape.logits() >= kMaxBatchLogits / 4)
      shape.rows = (shape.logits() + classes - 1) / classes;
    recipes.emplace_back(of_shape(shape)).variation = variation;
  }
}

/// At a fixed width that is large, add_shapes keeps few of its numbers of rows.
void Planner::add_tiles_of_its_width(const std::vector<std::size_t>& counts, std::size_t most_logits,
                                     Recipes& recipes) const {
  for (const std::size_t rows : signature_.classes == 0 || spares_shapes() ? std::vector<std::size_t>() : counts) {
    const std::size_t logits = rows * signature_.classes;
    if (logits > kMaxBatchLogits / 2 && (logits <= most_logits || rows == counts.front()))
      recipes.emplace_back(of_shape({rows, signature_.classes})).variation.ignored = Ignored::every_third;
  }
}

void Planner::add_oddities(Recipes& recipes) const {
  for (const Oddity oddity : {Oddity::no_rows, Oddity::ignored_mask, Oddity::stray_target}) {
    if (!signature_.takes(oddity) || signature_.compiles_each_variant) continue;
    for (const std::size_t classes : {128, 1030, 32000}) {
      if (!signature_.compiles() || classes == 1030) recipes.emplace_back(of_shape({3, classes})).oddity = oddity;
    }
  }
}

}  // namespace ulpgate::properties
