#include "properties/schedule.hpp"

#include <rapidcheck.h>

#include <algorithm>

namespace ulpgate::properties {
namespace {

constexpr std::size_t kEveryWidthTo = 130;
constexpr std::size_t kWidestPower = 262144;
constexpr std::array<std::size_t, 8> kVocabularies{1000, 1271, 30522, 32000, 50257, 128256, 151936, 256000};
constexpr std::size_t kWidthsBetween = 16;  // drawn anew for each round
constexpr std::size_t kManyRows = 66000;    // past what a 16-bit sum or count can hold
constexpr std::uint64_t kDeepRounds = 10;

std::size_t rows_for(std::size_t classes) {
  const std::size_t logits = classes <= kEveryWidthTo ? 8192 : 32768;
  // An odd count leaves a tail to kernels that take several rows at once.
  return classes <= logits / 2 ? (logits / classes) | 1U : 2;
}

const Family& family_named(std::string_view name) { return *std::ranges::find(kFamilies, name, &Family::name); }

const Family& any_family(Random& random) { return kFamilies[random.below(kFamilies.size())]; }

std::uint64_t mix(std::uint64_t seed, std::uint64_t more) { return Random(Random(seed).bits() ^ more).bits(); }

std::uint64_t mix(std::uint64_t seed, std::string_view name) {
  for (const char letter : name) seed = mix(seed, static_cast<std::uint64_t>(letter));
  return seed;
}

rc::Gen<Recipe> recipes_like(const Recipe& outline) {
  namespace gen = rc::gen;
  // Without loss scales, underflow would hide the collapse of an fp16 kernel that computes in fp32.
  return gen::build(gen::just(outline), gen::set(&Recipe::seed, gen::arbitrary<std::uint64_t>()),
                    gen::set(&Recipe::spread, gen::element(0.1, 1.0, 1.0, 2.0, 4.0, 4.0, 10.0, 30.0)),
                    gen::set(&Recipe::loss_scale, gen::element(1.0, 1.0, 1.0, 1024.0, 1024.0, 0.125)));
}

}  // namespace

Schedule::Schedule(const Signature& signature, std::uint64_t seed, Effort effort, std::size_t most_rows, bool huge)
    : signature_(signature),
      option_sets_(option_sets(signature)),
      layouts_(layouts_of(signature)),
      passes_(kFamilies.size() + (signature.compiles_each_shape || (option_sets_.empty() && layouts_.empty()) ? 0 : 1)),
      huge_(huge),
      most_rows_(most_rows),
      stratum_(signature.compiles_each_shape ? kDeepRounds : 1),
      first_turn_(seed % stratum_),
      seed_(mix(mix(seed, signature.op->name), signature.format->name)) {
  for (const std::size_t classes : {2, 3, 4, 2, 3, 4, 9, 33, 129, 1025, 1}) {
    for (const Family& family : kFamilies) opening_.push_back(shaped(family, classes));
  }
  for (const std::string_view name : {"flat", "ordinary"}) opening_.push_back(many_rows(family_named(name)));
  open_with_options();
  open_with_layouts();

  for (std::size_t classes = 1; classes <= kEveryWidthTo; ++classes) widths_.push_back(classes);
  for (std::size_t power = 256; power <= kWidestPower; power *= 2) {
    widths_.insert(widths_.end(), {power - 1, power, power + 1});
  }
  widths_.insert(widths_.end(), kVocabularies.begin(), kVocabularies.end());
  std::ranges::sort(widths_);
  widths_.resize(widths_.size() + kWidthsBetween);

  const std::array<std::uint64_t, 3> passes{2, passes_, kDeepRounds * passes_};
  size_ = opening_.size() + passes.at(static_cast<std::size_t>(effort)) * widths_.size() + (huge ? 1 : 0);
}

Recipe Schedule::huge_recipe(const Signature& signature) {
  const std::size_t classes = signature.classes > 0 ? signature.classes : 50257;
  // So many that the last rows start past 2^31, and a multiple of 6 for the sake of several axes.
  const std::size_t tiles = ((std::size_t{1} << 31U) / classes / 6 + 2) * 6;
  return {.family = &family_named("spikes"), .classes = classes, .variation = {.layout = {.tiles = tiles}}};
}

Recipe Schedule::shaped(const Family& family, std::size_t classes) const {
  if (signature_.classes > 0) classes = signature_.classes;
  std::size_t rows = rows_for(classes);
  // Each axis of rows should be longer than 1.
  for (std::size_t axis = 1, factor = 3; axis < signature_.axes.of_rows() && rows >= 2 * factor; ++axis, factor *= 3)
    rows -= rows % factor;
  return {&family, rows, classes};
}

Recipe Schedule::many_rows(const Family& family) const {
  Recipe recipe = shaped(family, 2);
  recipe.rows = std::min(kManyRows, kMaxBatchLogits / recipe.classes);
  return recipe;
}

void Schedule::open_with_options() {
  Random random(mix(seed_, "options"));
  std::vector<OptionSet> sets = option_sets_;
  const bool compiles = signature_.compiles_each_shape;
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
      const Family& family = turn == 0 ? family_named("ordinary") : any_family(random);
      Recipe& recipe = opening_.emplace_back(shaped(family, widths[compiles ? 0 : turn % widths.size()]));
      recipe.rows = std::min<std::size_t>(recipe.rows, 243);
      recipe.variation = {set, compiles ? values : random.bits()};
    }
  }
  if (!signature_.varied.has(Option::reduction)) return;
  for (const Reduction reduction : (signature_.reductions & Set{Reduction::sum, Reduction::mean}).members()) {
    const OptionSet counted = signature_.varied & OptionSet{Option::ignore_index, Option::weight};
    if (reduction != signature_.options.reduction())
      opening_.emplace_back(many_rows(family_named("flat"))).variation.reduction = reduction;
    if (reduction == Reduction::mean && !counted.empty())
      opening_.emplace_back(many_rows(family_named("ordinary"))).variation = {counted, random.bits(), reduction};
  }
}

void Schedule::open_with_layouts() {
  for (const Layout& layout : layouts_) {
    for (const std::size_t classes : {5, 64, 1030}) {
      Recipe& recipe = opening_.emplace_back(shaped(family_named(classes > 5 ? "spikes" : "ordinary"), classes));
      recipe.rows = std::min<std::size_t>(recipe.rows, 27);
      recipe.variation.layout = layout;
      // A total has one upstream gradient, and no view of that shows anything.
      if (signature_.varied.has(Option::reduction) && signature_.reductions.has(Reduction::none) && classes > 5)
        recipe.variation.reduction = Reduction::none;
    }
  }
}

Recipe Schedule::outline(std::uint64_t number) const {
  if (huge_ && number + 1 == size_) return huge_recipe(signature_);
  if (number < opening_.size()) return opening_[number];
  const std::uint64_t pass = (number - opening_.size()) / widths_.size();
  const std::uint64_t round = pass / passes_;
  const std::uint64_t first = (number - opening_.size()) % widths_.size() / stratum_ * stratum_;
  const std::uint64_t place = std::min(first + (first_turn_ + round) % stratum_, widths_.size() - 1);
  std::size_t classes = widths_[place];
  if (classes == 0) {
    Random random(mix(mix(seed_, round), place));
    classes = static_cast<std::size_t>(random.log_uniform(kEveryWidthTo + 1, 70000));
  }
  if (pass % passes_ < kFamilies.size()) return shaped(kFamilies[pass % passes_], classes);

  Random random(mix(mix(seed_, "varied"), number));
  Recipe recipe = shaped(any_family(random), classes);
  if (!option_sets_.empty()) recipe.variation = {option_sets_[random.below(option_sets_.size())], random.bits()};
  if (!layouts_.empty() && (option_sets_.empty() || random.one_in(2)))
    recipe.variation.layout = layouts_[random.below(layouts_.size())];
  return recipe;
}

Recipe Schedule::recipe(std::uint64_t number) const {
  Recipe shape = outline(number);
  shape.rows = std::min(shape.rows, most_rows_);
  return recipes_like(shape)(rc::Random(mix(seed_, number)), rc::kNominalSize).value();
}

void Schedule::fill(std::uint64_t number, Batch& batch) const {
  expand(recipe(number), signature_, batch);
  if (batch.layout.tiles == 1) return;
  // The one row must count.
  std::ranges::fill(batch.targets, batch.options.ignores(0) ? 1 : 0);
  batch.upstream[0] = 1;
}

std::string Schedule::group(std::uint64_t number) const { return std::string(outline(number).family->name); }

int Schedule::repeats(std::uint64_t number) const { return outline(number).family->rows == Rows::identical ? 3 : 1; }

}  // namespace ulpgate::properties
