// Where among the inputs a kind of failure was seen, and whether that is news. docs/ci.md gives the rule.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "ulpgate/batch.hpp"
#include "ulpgate/kind.hpp"

namespace ulpgate {

/// Regions are coarse, so that every seed tries each of them many times.
struct Region {
  std::string place;             ///< such as "up to 130 classes, confident"
  std::set<std::string> traits;  ///< what is unusual about the call, such as "masked"

  static Region named(const std::string& name);
  [[nodiscard]] std::string name() const;

  /// Whether a fault here explains one there. What is wrong in usual rows is wrong in unusual ones too, and unusual
  /// rows are too few to be told apart by place.
  [[nodiscard]] bool covers(const Region& other) const;
};

/// For each region's name, the largest error over its allowance, as a grade.
using Reach = std::map<std::string, double>;

/// The nearest power of two, up to a limit past which errors differ by the luck of the inputs alone.
double grade_of(double severity);

void widen(Reach& reach, const Reach& more);

/// Without the regions that others cover at no lower grade.
Reach essence_of(const Reach& reach);

/// The findings that a baseline records for one check.
struct KnownFaults {
  std::map<std::pair<Kind, Output>, Reach> reaches;

  /// What is new or clearly worse in `seen`; empty if nothing is.
  [[nodiscard]] std::string news(Kind kind, Output output, const Reach& seen) const;
};

}  // namespace ulpgate
