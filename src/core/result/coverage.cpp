#include "src/core/result/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace ulpgate {
namespace {

constexpr std::size_t kMostShapesListed = 8;

auto short_first(const std::string& text) { return std::tuple(text.size(), std::string_view(text)); }

}  // namespace

bool Coverage::Item::operator<(const Item& other) const {
  return std::tuple(aspect, short_first(name)) < std::tuple(other.aspect, short_first(other.name));
}

void Coverage::merge(const Coverage& other) {
  for (const auto most : {&Coverage::most_rows, &Coverage::most_classes, &Coverage::most_logits})
    this->*most = std::max(this->*most, other.*most);
  judged.insert(other.judged.begin(), other.judged.end());
  for (const auto& [item, refusal] : other.declined) {
    Refusal& kept = declined.try_emplace(item, refusal).first->second;
    if (std::tuple(refusal.excused, short_first(refusal.reason)) < std::tuple(kept.excused, short_first(kept.reason)))
      kept = refusal;
  }
  std::size_t shapes = 0;
  std::erase_if(declined,
                [&](const auto& entry) { return entry.first.aspect == Aspect::shape && ++shapes > kMostShapesListed; });
}

std::string Coverage::gap() const {
  for (const auto& [item, refusal] : declined) {
    if (refusal.excused) continue;
    if (item.name == kNotEmulated) return refusal.reason;
    const std::string_view remedy =
        item.aspect == Aspect::option
            ? "--vary names the options that it is meant for."
            : "--max-rows, --max-classes, --classes or --depth declares the shapes that are meant.";
    return fmt::format("it declines {}: {}\n{}", item.name, refusal.reason, remedy);
  }
  return "";
}

}  // namespace ulpgate
