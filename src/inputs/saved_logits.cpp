#include "src/inputs/saved_logits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ulpgate/error.hpp"

namespace ulpgate::inputs {
namespace {

constexpr std::uint64_t kBatchLogits = 32768;

}  // namespace

SavedLogits::SavedLogits(const std::string& logits, const std::string& targets, const Options& options,
                         std::size_t classes)
    : logits_(logits),
      options_(options),
      classes_(logits_.shape().empty() ? 1 : logits_.shape().back()),
      rows_(logits_.size() / classes_),
      batch_rows_(std::max<std::uint64_t>(1, kBatchLogits / classes_)) {
  if (logits_.shape().empty()) throw InputError(logits + ": it holds one number, not rows of logits");
  if (classes_ > kMaxClasses) {
    throw InputError(
        fmt::format("{}: its last axis has {} classes, and the limit is {}", logits, classes_, kMaxClasses));
  }
  if (classes != 0 && classes != classes_)
    throw InputError(fmt::format("{}: its last axis has {} classes, and {} were declared", logits, classes_, classes));
  if (targets.empty()) return;
  const NpyArray& array = targets_.emplace(targets);
  has_indices_ = has_shape(array, 1) && (array.holds_integers() || classes_ > 1);
  if (!has_indices_ && !has_shape(array, classes_)) {
    throw InputError(
        fmt::format("{}: shape ({}) does not fit logits of shape ({}): give a class index for each of the {} "
                    "rows, or labels or teacher logits in the same shape",
                    targets, fmt::join(array.shape(), ", "), fmt::join(logits_.shape(), ", "), rows_));
  }
  // A bad target is better told now than after the rows before it.
  for (std::uint64_t row = 0; has_indices_ && row < rows_; row += kBatchLogits) {
    static_cast<void>(read_indices(row, std::min(kBatchLogits, rows_ - row)));
  }
}

void SavedLogits::take_as_one_batch() {
  if (logits_.size() > kMaxBatchLogits)
    throw InputError(fmt::format("{}: a total is of at most {} logits", logits_.path(), kMaxBatchLogits));
  batch_rows_ = rows_;
}

/// Axes in another order would pair rows with the wrong targets, so only the same axes will do, or flat rows.
bool SavedLogits::has_shape(const NpyArray& array, std::uint64_t last_axis) const {
  const auto squeezed = [](std::vector<std::uint64_t> shape) {
    std::erase(shape, 1);
    return shape;
  };
  std::vector<std::uint64_t> shape = logits_.shape();
  shape.back() = last_axis;
  return squeezed(array.shape()) == squeezed(shape) || squeezed(array.shape()) == squeezed({rows_, last_axis});
}

void SavedLogits::require_value_shape(const Op& op, const NpyArray& array) const {
  if (has_shape(array, op.shape == Shape::per_class ? classes_ : 1)) return;
  throw InputError(fmt::format("{}: shape ({}) is not that of the value of {} for logits of shape ({})", array.path(),
                               fmt::join(array.shape(), ", "), op.name, fmt::join(logits_.shape(), ", ")));
}

bool SavedLogits::fits(const Op& op) const {
  return !targets_ || (has_indices_ ? op.second != Second::teacher : op.has_second_row());
}

void SavedLogits::require_fit(const Op& op) const {
  if (fits(op) || !targets_) return;
  throw InputError(fmt::format("{}: it holds {}, which {} does not take", targets_->path(),
                               has_indices_ ? "class indices" : "a number for each class", op.name));
}

std::vector<double> SavedLogits::read_indices(std::uint64_t first_row, std::size_t rows) const {
  std::vector<double> indices(rows);
  const NpyArray& array = targets_.value();
  array.read(first_row, indices);
  for (std::size_t r = 0; r < rows; ++r) {
    const double index = indices[r];
    if (index >= 0 && index < static_cast<double>(classes_) && index == std::trunc(index)) continue;
    if (options_.has(Option::ignore_index) && index == options_[Option::ignore_index]) continue;
    throw InputError(fmt::format(
        "{}: target {} of row {} is out of range: {} classes are 0 to {}{}", array.path(), index, first_row + r,
        classes_, classes_ - 1,
        index == -100 || index == -1 ? fmt::format(". For padding, add --set ignore_index={}", index) : ""));
  }
  return indices;
}

void SavedLogits::fill(std::uint64_t number, Batch& batch) const {
  const std::uint64_t first_row = number * batch_rows_;
  batch.resize(std::min(batch_rows_, rows_ - first_row), classes_);
  logits_.read(first_row * classes_, batch.logits);
  batch.format->round(batch.logits);
  const bool per_class = batch.op->shape == Shape::per_class;
  const bool one_hot_labels = batch.op->second == Second::labels && !has_second_rows();
  std::ranges::fill(batch.upstream, per_class ? 0 : 1);
  if (has_second_rows()) {
    targets_.value().read(first_row * classes_, batch.second);
  } else if (batch.op->second == Second::teacher) {
    batch.second = batch.logits;
  } else {
    std::ranges::fill(batch.second, 0);
  }

  const std::vector<double> indices = has_indices_ ? read_indices(first_row, batch.rows) : std::vector<double>();
  for (std::size_t r = 0; r < batch.rows; ++r) {
    const auto row = row_of(batch.logits, batch.rows, r);
    const bool ignored = has_indices_ && indices[r] == options_[Option::ignore_index];
    const auto target = has_indices_ && !ignored
                            ? static_cast<std::size_t>(indices[r])
                            : static_cast<std::size_t>(std::ranges::max_element(row) - row.begin());
    if (!batch.targets.empty())
      batch.targets[r] = static_cast<std::int64_t>(ignored ? indices[r] : static_cast<double>(target));
    if (one_hot_labels) batch.second[r * classes_ + target] = 1;
    if (per_class) batch.upstream[r * classes_ + target] = 1;
  }
  batch.format->round(batch.second);
  if (batch.op->second != Second::labels || one_hot_labels) return;
  try {
    batch.validate();
  } catch (const InputError& error) {
    throw InputError(targets_.value().path() + ": " + error.what());
  }
}

std::string SavedLogits::group(std::uint64_t /*number*/) const { return logits_.path(); }

std::string SavedLogits::origin(std::uint64_t number, std::size_t row) const {
  return fmt::format("row {} of {}", number * batch_rows_ + row, logits_.path());
}

}  // namespace ulpgate::inputs
