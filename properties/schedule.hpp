// The batches of a check: which family comes at which width, and in what order.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "properties/recipe.hpp"
#include "properties/source.hpp"

namespace ulpgate::properties {

/// Each effort's batches are the first of the next one's.
enum class Effort : std::uint8_t { quick, normal, deep };
inline constexpr std::array<std::string_view, 3> kEffortNames{"quick", "normal", "deep"};

/// An opening takes every family through a few short widths, so that most witnesses start small. Then come rounds, in
/// which each family goes through every width. A width always has the same number of rows, since some frameworks
/// compile for each shape. For those, neighbouring widths take turns: by seed, and from round to round.
/// Options and layouts have a part of the opening, and one more pass through the widths in each round.
class Schedule : public Source {
 public:
  Schedule(const Signature& signature, std::uint64_t seed, Effort effort, std::size_t most_rows = kMaxBatchLogits,
           bool huge = false);

  /// The last batch of a schedule that is `huge`: one row, tiled past 2^31 logits.
  static Recipe huge_recipe(const Signature& signature);

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void fill(std::uint64_t number, Batch& batch) const override;
  [[nodiscard]] std::string group(std::uint64_t number) const override;
  [[nodiscard]] int repeats(std::uint64_t number) const override;
  [[nodiscard]] std::size_t rows_called_alone(const Batch& batch) const override { return batch.classes <= 4 ? 32 : 0; }

  [[nodiscard]] Recipe recipe(std::uint64_t number) const;

 private:
  /// The family and the shape.
  [[nodiscard]] Recipe outline(std::uint64_t number) const;

  void open_with_options();
  void open_with_layouts();
  [[nodiscard]] Recipe shaped(const Family& family, std::size_t classes) const;
  [[nodiscard]] Recipe many_rows(const Family& family) const;

  Signature signature_;
  std::vector<OptionSet> option_sets_;
  std::vector<Layout> layouts_;
  std::uint64_t passes_;  ///< in a round
  bool huge_;
  std::size_t most_rows_;
  std::uint64_t stratum_;  ///< how many neighbouring widths one stands for, in a round
  std::uint64_t first_turn_;
  std::uint64_t seed_;
  std::vector<Recipe> opening_;
  std::vector<std::size_t> widths_;
  std::uint64_t size_;
};

}  // namespace ulpgate::properties
