#include "ulpgate/batch.hpp"

#include <fmt/format.h>

#include "ulpgate/error.hpp"

namespace ulpgate {

void Batch::resize(std::size_t new_rows, std::size_t new_classes) {
  rows = new_rows;
  classes = new_classes;
  logits.resize(rows * classes);
  second.resize(op->has_second_row() ? rows * classes : 0);
  targets.resize(op->second == Second::target ? rows : 0);
  upstream.resize(rows * values_per_row());
}

void Batch::round() {
  for (auto* array : {&logits, &second, &upstream}) format->round(*array);
}

Batch Batch::slice(std::size_t first_row, std::size_t count) const {
  const auto cut = [&]<class T>(const std::vector<T>& array) {
    const auto part = row_of(array, rows, first_row);
    return std::vector<T>(part.data(), part.data() + count * part.size());
  };
  return {op, format, count, classes, cut(logits), cut(second), cut(targets), cut(upstream)};
}

void Batch::validate() const {
  const auto require = [](std::string_view what, std::size_t size, std::size_t expected) {
    if (size != expected) throw InputError(fmt::format("{} has length {}, and needs {}", what, size, expected));
  };
  if (rows == 0 || classes == 0) throw InputError("there are no logits");
  require("logits", logits.size(), rows * classes);
  require(name_of(op->second), second.size(), op->has_second_row() ? rows * classes : 0);
  require("target", targets.size(), op->second == Second::target ? rows : 0);
  require("upstream", upstream.size(), rows * values_per_row());
  for (const std::int64_t target : targets) {
    if (target < 0 || static_cast<std::size_t>(target) >= classes) {
      throw InputError(fmt::format("target {} is out of range: {} classes are 0 to {}", target, classes, classes - 1));
    }
  }
  if (op->second == Second::labels) {
    for (const double label : second) {
      const bool probability = label >= 0 && label <= 1;
      if (!probability) throw InputError(fmt::format("label {} is not a probability from 0 to 1", label));
    }
  }
  for (const double x : upstream) {
    if (!std::isfinite(x)) throw InputError(fmt::format("the upstream gradient must be finite in {}", format->name));
  }
}

Batch Signature::blank_batch(std::size_t rows, std::size_t classes) const {
  Batch batch;
  batch.op = op;
  batch.format = format;
  batch.resize(rows, classes);
  std::ranges::fill(batch.upstream, 1);
  return batch;
}

std::size_t Signature::output_size(Output output, const Batch& batch) const {
  if (output == kGradient) return has(kGradient) ? batch.logits.size() : 0;
  return reduction == Reduction::none ? batch.rows * batch.values_per_row() : 1;
}

}  // namespace ulpgate
