#include "ulpgate/reach.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

namespace ulpgate {
namespace {

constexpr std::string_view kBeforeTrait = " + ";
constexpr double kHighestGrade = 65536;
/// From seed to seed, a region's largest error differs by up to these factors.
constexpr double kLuck = 8;
constexpr double kLuckInUnusualRows = 128;
/// Code that is over its allowance somewhere may be a little over it elsewhere, on some seeds.
constexpr double kBorderline = 2;

/// The highest grade among the regions that cover this one, or 0.
double grade_over(const Reach& reach, const Region& region) {
  double highest = 0;
  for (const auto& [name, grade] : reach)
    highest = Region::named(name).covers(region) ? std::max(highest, grade) : highest;
  return highest;
}

std::string times(double grade) { return fmt::format("{} {}", grade < kHighestGrade ? "about" : "at least", grade); }

}  // namespace

Region Region::named(const std::string& name) {
  std::size_t end = name.find(kBeforeTrait);
  Region region{name.substr(0, end)};
  while (end != std::string::npos) {
    const std::size_t start = end + kBeforeTrait.size();
    end = name.find(kBeforeTrait, start);
    region.traits.insert(name.substr(start, end - start));
  }
  return region;
}

std::string Region::name() const {
  std::string text = place;
  for (const std::string& trait : traits) (text += kBeforeTrait) += trait;
  return text;
}

bool Region::covers(const Region& other) const {
  return traits.empty() ? place == other.place : std::ranges::includes(other.traits, traits);
}

double grade_of(double severity) {
  return severity < kHighestGrade ? binade(std::max(severity, 1.0) * std::numbers::sqrt2) : kHighestGrade;
}

void widen(Reach& reach, const Reach& more) {
  for (const auto& [region, grade] : more) reach[region] = std::max(reach[region], grade);
}

Reach essence_of(const Reach& reach) {
  Reach kept = reach;
  for (const auto& [name, grade] : reach) {
    kept.erase(name);
    if (grade_over(kept, Region::named(name)) < grade) kept[name] = grade;
  }
  return kept;
}

std::string KnownFaults::news(Kind kind, Output output, const Reach& seen) const {
  const auto own = reaches.find({kind, output});
  const bool has_faults_like_it = std::ranges::any_of(
      reaches, [&](const auto& entry) { return info(entry.first.first).level == info(kind).level; });
  if (own == reaches.end()) {
    const auto is_clear = [](const auto& entry) { return entry.second > kBorderline; };
    return !has_faults_like_it || std::ranges::any_of(seen, is_clear) ? "the baseline has no such finding" : "";
  }
  std::string news;
  double most = 1;
  for (const auto& [region, grade] : essence_of(seen)) {
    const Region where = Region::named(region);
    const double before = grade_over(own->second, where);
    const double luck = where.traits.empty() ? kLuck : kLuckInUnusualRows;
    const double excess = grade / (before > 0 ? luck * before : kBorderline);
    if (excess <= most) continue;
    most = excess;
    news = before > 0 ? fmt::format("{} times the allowance, where the baseline has {}, in rows of {}", times(grade),
                                    times(before), region)
                      : "the baseline does not have it in rows of " + region;
  }
  return news;
}

}  // namespace ulpgate
