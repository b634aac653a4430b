#include "ulpgate/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "ulpgate/error.hpp"

namespace ulpgate {

Axes Axes::parse(std::string_view names) {
  std::vector<std::string> words(1);
  for (const char letter : names) {
    if (letter == ',') words.emplace_back();
    if (std::string_view(", []").find(letter) == std::string_view::npos) words.back() += letter;
  }
  if (std::ranges::count(words, "classes") != 1 || std::ranges::count(words, "") != 0 || words.size() < 2 ||
      words.size() > kMost) {
    throw InputError(
        fmt::format("the axes must be 2 to {} names of which one is 'classes', as in batch,time,classes "
                    "or batch,classes,height,width; not '{:.80}'",
                    kMost, names));
  }
  const auto before = static_cast<std::size_t>(std::ranges::find(words, "classes") - words.begin());
  return {before, words.size() - 1 - before};
}

std::string Axes::text() const {
  constexpr std::array<std::string_view, kMost - 1> kNames{"batch", "depth", "height", "width"};
  std::vector<std::string_view> names{kNames[0]};
  names.insert(names.end(), kNames.end() - (of_rows() - 1), kNames.end());
  if (of_rows() == 2) names.back() = "time";
  names.insert(names.begin() + static_cast<std::ptrdiff_t>(before), "classes");
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace ulpgate
