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

Schedule::Schedule(const Signature& signature, std::uint64_t seed, Effort effort, std::size_t most_rows)
    : reduction_(signature.reduction),
      most_rows_(most_rows),
      stratum_(signature.compiles_each_shape ? kDeepRounds : 1),
      first_turn_(seed % stratum_),
      seed_(mix(mix(seed, signature.op->name), signature.format->name)) {
  for (const std::size_t classes : {2, 3, 4, 2, 3, 4, 9, 33, 129, 1025, 1}) {
    for (const Family& family : kFamilies) opening_.push_back({&family, rows_for(classes), classes});
  }
  for (const std::string_view name : {"flat", "ordinary"}) {
    opening_.push_back({&*std::ranges::find(kFamilies, name, &Family::name), kManyRows, 2});
  }

  for (std::size_t classes = 1; classes <= kEveryWidthTo; ++classes) widths_.push_back(classes);
  for (std::size_t power = 256; power <= kWidestPower; power *= 2) {
    widths_.insert(widths_.end(), {power - 1, power, power + 1});
  }
  widths_.insert(widths_.end(), kVocabularies.begin(), kVocabularies.end());
  std::ranges::sort(widths_);
  widths_.resize(widths_.size() + kWidthsBetween);

  const std::array<std::uint64_t, 3> passes{2, kFamilies.size(), kDeepRounds * kFamilies.size()};
  size_ = opening_.size() + passes.at(static_cast<std::size_t>(effort)) * widths_.size();
}

Recipe Schedule::outline(std::uint64_t number) const {
  if (number < opening_.size()) return opening_[number];
  const std::uint64_t pass = (number - opening_.size()) / widths_.size();
  const std::uint64_t round = pass / kFamilies.size();
  const std::uint64_t first = (number - opening_.size()) % widths_.size() / stratum_ * stratum_;
  const std::uint64_t place = std::min(first + (first_turn_ + round) % stratum_, widths_.size() - 1);
  std::size_t classes = widths_[place];
  if (classes == 0) {
    Random random(mix(mix(seed_, round), place));
    classes = static_cast<std::size_t>(random.log_uniform(kEveryWidthTo + 1, 70000));
  }
  return {&kFamilies[pass % kFamilies.size()], rows_for(classes), classes};
}

Recipe Schedule::recipe(std::uint64_t number) const {
  Recipe shape = outline(number);
  shape.rows = std::min(shape.rows, most_rows_);
  return recipes_like(shape)(rc::Random(mix(seed_, number)), rc::kNominalSize).value();
}

void Schedule::fill(std::uint64_t number, Batch& batch) const { expand(recipe(number), reduction_, batch); }

std::string Schedule::group(std::uint64_t number) const { return std::string(outline(number).family->name); }

int Schedule::repeats(std::uint64_t number) const { return outline(number).family->rows == Rows::identical ? 3 : 1; }

}  // namespace ulpgate::properties
