#include "properties/place.hpp"

#include <algorithm>

namespace ulpgate::properties {
namespace {

constexpr double kFarOffset = 128;

/// Few rows are this wide. Those that lose a small result are fewer still, and count with the narrower ones.
bool is_set_apart_by_width(const Batch& batch, Kind kind) {
  return batch.classes > 8192 && info(kind).level == Level::textbook;
}

std::string width_band(const Batch& batch) { return batch.classes <= 130 ? "up to 130 classes" : "over 130 classes"; }

}  // namespace

RowClass class_of(const Batch& batch, std::size_t row, const oracles::RowError& error) {
  RowClass found;
  const auto logits = row_of(batch.logits, batch.rows, row);
  const auto teacher = batch.op->second == Second::teacher ? row_of(batch.second, batch.rows, row) : logits.first(0);
  double top = -kInfinity;
  for (const auto side : {teacher, logits}) {
    top = -kInfinity;
    for (const double z : side) {
      top = std::max(top, z);
      found.masked = found.masked || z == -kInfinity;
    }
    if (std::abs(top) >= 2 && std::isfinite(top))
      found.offset =
          std::max(found.offset, std::abs(top) < kFarOffset ? RowClass::Offset::some : RowClass::Offset::far);
  }
  const bool has_target = !batch.targets.empty() && !batch.is_ignored(row);
  if (error.gap_scale < 1) {
    found.outlook = RowClass::Outlook::near_teacher;
  } else if (has_target && logits[static_cast<std::size_t>(batch.targets[row])] < top) {
    found.outlook = RowClass::Outlook::target_behind;
  } else if (error.confident) {
    found.outlook = RowClass::Outlook::confident;
  }
  return found;
}

Region region_of(const Batch& batch, const RowClass& row, Kind kind) {
  constexpr std::array kOutlooks{"unsure", "confident", "target behind", "near the teacher"};
  Region region{width_band(batch) + ", " + kOutlooks.at(static_cast<std::size_t>(row.outlook))};
  if (is_set_apart_by_width(batch, kind)) region.place = "over 8192 classes";
  if (row.masked) region.traits.insert("masked");
  if (row.offset == RowClass::Offset::far) region.traits.insert("offset");
  return region;
}

Region region_of(const Batch& batch) { return {width_band(batch) + ", all together"}; }

}  // namespace ulpgate::properties
