#include "properties/generate/schedule.hpp"

#include <rapidcheck.h>

#include <algorithm>

#include "properties/generate/shapes.hpp"

namespace ulpgate::properties {
namespace {

constexpr std::size_t kWidestPower = 262144;
constexpr std::array<std::size_t, 8> kVocabularies{1000, 1271, 30522, 32000, 50257, 128256, 151936, 256000};
constexpr std::size_t kWidthsBetween = 16;  // drawn anew for each round
constexpr std::uint64_t kQuickPasses = 2;
constexpr std::uint64_t kDeepRounds = 10;
constexpr std::size_t kDeepShapes = 40;

rc::Gen<Recipe> recipes_like(const Recipe& outline) {
  namespace gen = rc::gen;
  const auto seed = gen::set(&Recipe::seed, gen::arbitrary<std::uint64_t>());
  if (outline.mild) return gen::build(gen::just(outline), seed);
  // Without loss scales, underflow would hide the collapse of an fp16 kernel that computes in fp32.
  return gen::build(gen::just(outline), seed,
                    gen::set(&Recipe::spread, gen::element(0.1, 1.0, 1.0, 2.0, 4.0, 4.0, 10.0, 30.0)),
                    gen::set(&Recipe::loss_scale, gen::element(1.0, 1.0, 1.0, 1024.0, 1024.0, 0.125)));
}

}  // namespace

Schedule::Schedule(const Signature& signature, std::uint64_t seed, Effort effort, std::size_t most_rows,
                   const Extras& extras)
    : seed_(mix(mix(seed, signature.op->name), signature.format->name)),
      planner_(signature, seed_, most_rows),
      passes_(families_of(*signature.op).size() +
              (signature.compiles() || (planner_.option_sets().empty() && planner_.layouts().empty()) ? 0 : 1)),
      stratum_(signature.compiles_each_shape ? kDeepRounds : 1),
      first_turn_(seed % stratum_),
      opening_(planner_.opening()) {
  for (std::size_t classes = 1; classes <= kEveryWidthTo; ++classes) widths_.push_back(classes);
  for (std::size_t power = 256; power <= kWidestPower; power *= 2) {
    widths_.insert(widths_.end(), {power - 1, power, power + 1});
  }
  widths_.insert(widths_.end(), kVocabularies.begin(), kVocabularies.end());
  std::ranges::sort(widths_);
  widths_.resize(widths_.size() + kWidthsBetween);

  if (effort != Effort::quick) large_ = planner_.large_calls();
  Random random(mix(seed_, "deep"));
  for (std::size_t count = 0; effort == Effort::deep && signature.classes == 0 && count < kDeepShapes; ++count)
    closing_.push_back(planner_.of_shape(drawn_shape(random, kMaxSavedLogits)));
  for (const auto& lengths : extras.shapes)
    std::ranges::copy(planner_.of_users_shape(lengths), std::back_inserter(closing_));
  if (const auto [rows, classes] = huge_shape(signature); extras.huge)
    closing_.push_back({.family = &planner_.family_named("spikes"), .classes = classes, .tiled_rows = rows});

  const std::array<std::uint64_t, 3> passes{kQuickPasses, passes_, kDeepRounds * passes_};
  size_ =
      opening_.size() + passes.at(static_cast<std::size_t>(effort)) * widths_.size() + large_.size() + closing_.size();
}

Recipe Schedule::outline(std::uint64_t number) const {
  if (number >= size_ - closing_.size()) return closing_[number - (size_ - closing_.size())];
  if (number < opening_.size()) return opening_[number];
  number -= opening_.size();
  const std::uint64_t of_quick = kQuickPasses * widths_.size();
  if (number < of_quick) return in_passes(number);
  return number - of_quick < large_.size() ? large_[number - of_quick] : in_passes(number - large_.size());
}

Recipe Schedule::in_passes(std::uint64_t number) const {
  const std::uint64_t pass = number / widths_.size();
  const std::uint64_t round = pass / passes_;
  const std::uint64_t first = number % widths_.size() / stratum_ * stratum_;
  const std::uint64_t place = std::min(first + (first_turn_ + round) % stratum_, widths_.size() - 1);
  std::size_t classes = widths_[place];
  if (classes == 0) {
    Random random(mix(mix(seed_, round), place));
    classes = static_cast<std::size_t>(random.log_uniform(kEveryWidthTo + 1, 70000));
  }
  const Op& op = *planner_.signature().op;
  if (pass % passes_ < families_of(op).size()) return planner_.of_width(families_of(op)[pass % passes_], classes);

  Random random(mix(mix(seed_, "varied"), number));
  Recipe recipe = planner_.of_width(any_family(op, random), classes);
  const std::vector<OptionSet>& sets = planner_.option_sets();
  const std::vector<Layout>& layouts = planner_.layouts();
  if (!sets.empty()) recipe.variation = {sets[random.below(sets.size())], random.bits()};
  if (!layouts.empty() && (sets.empty() || random.one_in(2)))
    recipe.variation.layout = layouts[random.below(layouts.size())];
  return recipe;
}

Recipe Schedule::recipe(std::uint64_t number) const {
  return recipes_like(outline(number))(rc::Random(mix(seed_, number)), rc::kNominalSize).value();
}

void Schedule::fill(std::uint64_t number, Batch& batch) const {
  expand(recipe(number), planner_.signature(), batch);
  if (!batch.is_tiled() || batch.rows > 1) return;
  // The one row must count.
  std::ranges::fill(batch.targets, batch.options.ignores(0) ? 1 : 0);
  batch.upstream[0] = 1;
  batch.mend_for_options();
}

std::string Schedule::group(std::uint64_t number) const { return std::string(outline(number).family->name); }

int Schedule::repeats(std::uint64_t number) const { return outline(number).family->rows == Rows::identical ? 3 : 1; }

bool Schedule::is_large(std::uint64_t number) const { return outline(number).call_logits() > 4 * kMaxBatchLogits; }

}  // namespace ulpgate::properties
