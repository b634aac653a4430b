// The layouts that cost an implementation a slow restart, as a misaligned address does on a GPU.
#pragma once

#include <fmt/format.h>

#include <set>
#include <string>

#include "src/core/call/batch.hpp"

namespace ulpgate::properties {

/// Each is left out from then on, and does not count towards ending the run: plain calls return, and matter most.
class FatalLayouts {
 public:
  /// Empty for a plain call.
  static std::string name_of(const Batch& batch) {
    return fmt::format("{}", fmt::join(batch.layout.parts(*batch.op), ", "));
  }

  void add(const std::string& name) { names_.insert(name); }
  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }

  /// Empty if there are none.
  [[nodiscard]] std::string text() const {
    if (names_.empty()) return "";
    return fmt::format("after a crash, the rest of these layouts were left out: {}", fmt::join(names_, "; "));
  }

 private:
  std::set<std::string> names_;
};

}  // namespace ulpgate::properties
