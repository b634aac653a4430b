// Reads a stored array a part at a time, in memory that does not depend on its size.
#pragma once

#include "src/inputs/stored.hpp"

namespace ulpgate::inputs {

/// Every error is an InputError that names the file.
class Array {
 public:
  /// An array that is compressed, or whose rows do not lie together, is first copied to a scratch file.
  explicit Array(Stored stored);

  [[nodiscard]] const std::string& name() const { return stored_.name; }
  [[nodiscard]] const Extents& shape() const { return stored_.shape; }

  /// Reads from number `first` on, counted in row-major order. May be called from several threads.
  void read(std::uint64_t first, std::span<double> values) const;

 private:
  Stored stored_;
};

}  // namespace ulpgate::inputs
