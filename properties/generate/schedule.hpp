// The batches of a check: which family comes at which width, and in what order.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "properties/generate/planner.hpp"
#include "properties/generate/source.hpp"

namespace ulpgate::properties {

/// Each effort's batches are the first of the next one's.
enum class Effort : std::uint8_t { quick, normal, deep };
inline constexpr std::array<std::string_view, 3> kEffortNames{"quick", "normal", "deep"};

/// What a check has beyond the batches of its effort.
struct Extras {
  std::vector<std::vector<std::size_t>> shapes;  ///< the user's own
  bool huge = false;                             ///< one row, tiled past 2^31 logits
};

/// After the planner's opening come rounds, in which each family goes through every width. For frameworks that compile
/// for each shape, neighbouring widths take turns: by seed, and from round to round. Options and layouts have one more
/// pass through the widths in each round. The large calls come where a quick check ends, and the extras last.
class Schedule : public Source {
 public:
  Schedule(const Signature& signature, std::uint64_t seed, Effort effort, std::size_t most_rows = kMaxBatchLogits,
           const Extras& extras = {});

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void fill(std::uint64_t number, Batch& batch) const override;
  [[nodiscard]] std::string group(std::uint64_t number) const override;
  [[nodiscard]] int repeats(std::uint64_t number) const override;
  [[nodiscard]] std::size_t rows_called_alone(const Batch& batch) const override { return batch.classes <= 4 ? 32 : 0; }
  [[nodiscard]] bool is_drawn() const override { return true; }
  [[nodiscard]] bool is_large(std::uint64_t number) const override;

  [[nodiscard]] Recipe recipe(std::uint64_t number) const;

 private:
  /// The family and the shape.
  [[nodiscard]] Recipe outline(std::uint64_t number) const;
  /// `number` counts the batches of the passes alone.
  [[nodiscard]] Recipe in_passes(std::uint64_t number) const;

  std::uint64_t seed_;
  Planner planner_;
  std::uint64_t passes_;   ///< in a round
  std::uint64_t stratum_;  ///< how many neighbouring widths one stands for, in a round
  std::uint64_t first_turn_;
  std::vector<std::size_t> widths_;
  std::vector<Recipe> opening_;
  std::vector<Recipe> large_;
  std::vector<Recipe> closing_;
  std::uint64_t size_;
};

}  // namespace ulpgate::properties
