// Tells which region of the inputs a failure lies in.
#pragma once

#include <compare>

#include "oracles/measure.hpp"
#include "ulpgate/reach.hpp"

namespace ulpgate::properties {

/// What sets a row apart from the others of its batch.
struct RowClass {
  enum class Outlook : std::uint8_t { unsure, confident, target_behind, near_teacher };
  enum class Offset : std::uint8_t { none, some, far };

  Outlook outlook = Outlook::unsure;
  Offset offset = Offset::none;
  bool masked = false;

  auto operator<=>(const RowClass&) const = default;
};

RowClass class_of(const Batch& batch, std::size_t row, const oracles::RowError& error);

/// For a failure of one row.
Region region_of(const Batch& batch, const RowClass& row, Kind kind);

/// For a failure of the whole call.
Region region_of(const Batch& batch);

}  // namespace ulpgate::properties
