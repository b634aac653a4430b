#include "src/inputs/saved_logits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "properties/generate/random.hpp"
#include "src/inputs/readers.hpp"
#include "src/support/error.hpp"
#include "src/support/text.hpp"

namespace ulpgate::inputs {
namespace {

constexpr std::uint64_t kBatchLogits = 32768;

Extents squeezed(Extents shape) {
  std::erase(shape, 1);
  return shape;
}

/// Whether an array has `width` numbers for each row of the logits. Axes in another order would pair rows with the
/// wrong targets, so only the same axes will do, or flat rows on either side.
bool goes_with(const Extents& logits, const Extents& array, std::uint64_t width) {
  const auto product = [](auto first, auto last) { return std::accumulate(first, last, 1UL, std::multiplies{}); };
  const std::uint64_t rows = product(logits.begin(), logits.end() - 1);
  Extents same = logits;
  same.back() = width;
  const bool flattens = logits.size() == 2 && !array.empty() && product(array.begin(), array.end()) == rows * width &&
                        (width == 1 || array.back() == width);
  return squeezed(array) == squeezed(same) || squeezed(array) == squeezed({rows, width}) || flattens;
}

Stored with_axis_last(Stored array, std::size_t axis) {
  for (Extents* axes : {&array.shape, &array.strides}) {
    const auto moved = axes->begin() + static_cast<std::ptrdiff_t>(axis);
    std::rotate(moved, moved + 1, axes->end());
  }
  return array;
}

bool has_declared_axes(const Stored& array, const Axes& axes) {
  return axes.after > 0 && array.shape.size() == axes.of_rows() + 1 && array.columns.empty();
}

/// The declared one, or else the last, unless the targets or the number of classes rule that out.
std::size_t class_axis(const Stored& logits, const std::optional<Stored>& second, const Axes& axes,
                       std::size_t classes) {
  const std::size_t last = logits.shape.size() - 1;
  const auto suits = [&](std::size_t axis) {
    const Extents shape = with_axis_last(logits, axis).shape;
    if (classes != 0 && shape.back() != classes) return false;
    return !second || second->shape == logits.shape || goes_with(shape, second->shape, 1) ||
           goes_with(shape, second->shape, shape.back());
  };
  const bool declared = has_declared_axes(logits, axes);
  if (declared && suits(axes.before)) return axes.before;
  if (!declared && axes.after > 0 && last > 1 && classes == 0 && (!second || second->shape == logits.shape)) {
    throw InputError(fmt::format("{}: its shape is ({}), and --axes names {} axes. Save it with those, or as rows.",
                                 logits.name, fmt::join(logits.shape, ", "), axes.of_rows() + 1));
  }
  if (suits(last)) return last;
  if (declared) return axes.before;
  // PyTorch's (batch, classes, ...), with a class index for each position.
  const bool per_position = last > 1 && second && second->type.format == nullptr && second->shape.size() == last;
  return per_position && suits(1) ? 1 : last;
}

std::string described(const Stored& array) {
  return array.columns.empty() ? array.name : fmt::format("{} ({})", array.name, array.columns);
}

}  // namespace

SavedLogits::SavedLogits(const std::string& logits, const std::string& targets, Options options, std::size_t classes,
                         const Axes& axes, Domain domain)
    : options_(std::move(options)) {
  Stored stored = open_logits(logits, targets);
  if (stored.shape.empty()) throw InputError(stored.name + ": it holds one number, not rows of logits");
  std::optional<Stored> second;
  if (!targets.empty()) second = open_targets(targets, {stored.size() / stored.shape.back(), stored.size()});
  const std::size_t axis = class_axis(stored, second, axes, classes);
  std::string source = described(stored);
  if (axis + 1 < stored.shape.size()) {
    source += fmt::format(" (the classes are axis {} of {})", axis + 1, stored.shape.size());
    if (second && second->shape == stored.shape) second = with_axis_last(*second, axis);
    stored = with_axis_last(stored, axis);
  } else if (second && second->size() == stored.size() && stored.shape.size() == 2 && second->shape != stored.shape &&
             has_declared_axes(*second, axes) && second->shape[axes.before] == stored.shape.back()) {
    second = with_axis_last(*second, axes.before);
  }
  classes_ = stored.shape.back();
  rows_ = stored.size() / classes_;
  batch_rows_ = std::max<std::uint64_t>(1, kBatchLogits / classes_);
  if (classes_ > kMaxClasses)
    throw InputError(fmt::format("{}: it has {} classes, and the limit is {}", stored.name, classes_, kMaxClasses));
  if (classes != 0 && classes != classes_)
    throw InputError(fmt::format("{}: it has {} classes, and {} were declared", stored.name, classes_, classes));
  summary_ =
      fmt::format("{} of {} class{} from {}; ", counted(rows_, "row"), classes_, classes_ == 1 ? "" : "es", source);
  if (!second) summary_ += "no targets, so each row's top class is taken";
  if (second) {
    has_indices_ = goes_with(stored.shape, second->shape, 1) &&
                   ((second->type.format == nullptr && domain == Domain::rows) || classes_ > 1);
    if (!has_indices_ && !goes_with(stored.shape, second->shape, classes_)) {
      throw InputError(
          fmt::format("{}: shape ({}) does not fit logits of shape ({}): give a class index for each of the {} "
                      "rows, or labels or teacher logits in the same shape",
                      described(*second), fmt::join(second->shape, ", "), fmt::join(stored.shape, ", "), rows_));
    }
    summary_ += fmt::format("{} from {}", has_indices_ ? "targets" : "labels or teacher logits", described(*second));
    targets_.emplace(std::move(*second));
  }
  // A bad target is better told now than after the rows before it.
  for (std::uint64_t row = 0; has_indices_ && row < rows_; row += kBatchLogits) {
    static_cast<void>(read_indices(row, std::min(kBatchLogits, rows_ - row)));
  }
  logits_.emplace(std::move(stored));
}

void SavedLogits::take_as_one_batch() {
  if (rows_ * classes_ > kMaxBatchLogits)
    throw InputError(fmt::format("{}: a total is of at most {} logits", logits_->name(), kMaxBatchLogits));
  batch_rows_ = rows_;
}

void SavedLogits::add_whole_calls(Extent limit) {
  if (limit.classes > 0 && classes_ > limit.classes) {
    throw InputError(
        fmt::format("{}: it has {} classes, and --max-classes is {}", logits_->name(), classes_, limit.classes));
  }
  const std::uint64_t most = std::min({rows_, limit.rows > 0 ? limit.rows : rows_, kMaxBatchLogits});
  batch_rows_ = std::min(batch_rows_, most);
  whole_rows_ = std::min(most, kMaxSavedLogits / classes_);
  if (whole_rows_ <= batch_rows_) whole_rows_ = 0;
}

void SavedLogits::require_value_shape(const Op& op, const Array& array) const {
  if (goes_with(logits_->shape(), array.shape(), op.shape == Shape::per_class ? classes_ : 1)) return;
  throw InputError(fmt::format("{}: shape ({}) is not that of the value of {} for logits of shape ({})", array.name(),
                               fmt::join(array.shape(), ", "), op.name, fmt::join(logits_->shape(), ", ")));
}

bool SavedLogits::fits(const Op& op) const {
  return !targets_ || (has_indices_ ? !op.takes(Role::teacher) : op.has_second_row());
}

void SavedLogits::require_fit(const Op& op) const {
  if (fits(op) || !targets_) return;
  throw InputError(fmt::format("{}: it holds {}, which {} does not take{}", targets_->name(),
                               has_indices_ ? "class indices" : "a number for each class", op.name,
                               has_indices_ ? "" : ". FILE:NAME chooses one array or column of a file."));
}

std::vector<double> SavedLogits::read_indices(std::uint64_t first_row, std::size_t rows) const {
  std::vector<double> indices(rows);
  const Array& array = targets_.value();
  array.read(first_row, indices);
  for (std::size_t r = 0; r < rows; ++r) {
    const double index = indices[r];
    if (index >= 0 && index < static_cast<double>(classes_) && index == std::trunc(index)) continue;
    if (options_.has(Option::ignore_index) && index == options_[Option::ignore_index]) continue;
    throw InputError(fmt::format(
        "{}: target {} of row {} is out of range: {} classes are 0 to {}{}", array.name(), index, first_row + r,
        classes_, classes_ - 1,
        index == -100 || index == -1 ? fmt::format(". For padding, add --set ignore_index={}", index) : ""));
  }
  return indices;
}

std::pair<std::uint64_t, std::uint64_t> SavedLogits::parts_of(std::uint64_t number) const {
  if (number < small_calls()) return {};
  const std::uint64_t parts = calls_of(whole_rows_, batch_rows_);
  const std::uint64_t first = (number - small_calls()) * parts;
  return {first, std::min(first + parts, small_calls())};
}

std::pair<std::uint64_t, std::uint64_t> SavedLogits::rows_of(std::uint64_t number) const {
  const bool is_whole = number >= small_calls();
  const std::uint64_t parts = calls_of(stretch(), batch_rows_);
  const std::uint64_t start = (is_whole ? number - small_calls() : number / parts) * stretch();
  const std::uint64_t end = std::min(start + stretch(), rows_);
  const std::uint64_t first = is_whole ? start : start + number % parts * batch_rows_;
  return {first, is_whole ? end - first : std::min(batch_rows_, end - first)};
}

void SavedLogits::fill(std::uint64_t number, Batch& batch) const {
  const auto [first_row, rows] = rows_of(number);
  batch.resize(rows, classes_);
  logits_->read(first_row * classes_, batch.logits);
  batch.format->round(batch.logits);
  const bool per_class = batch.op->gives_distribution();
  const bool one_hot_labels = batch.op->takes(Role::labels) && !has_second_rows();
  std::ranges::fill(batch.upstream, per_class ? 0 : 1);
  if (has_second_rows()) {
    targets_.value().read(first_row * classes_, batch.second);
  } else if (batch.op->takes(Role::teacher)) {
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
  batch.format_of(batch.op->second).round(batch.second);
  std::ranges::fill(batch.direction, 0);
  if (!batch.direction.empty()) properties::Random(first_row).add_bell(batch.direction, 1, batch.direction);
  batch.format->round(batch.direction);
  if (!batch.op->takes(Role::labels) || one_hot_labels) return;
  try {
    batch.validate();
  } catch (const InputError& error) {
    throw InputError(targets_.value().name() + ": " + error.what());
  }
}

std::string SavedLogits::group(std::uint64_t /*number*/) const { return logits_->name(); }

std::string SavedLogits::origin(std::uint64_t number, std::size_t row) const {
  return fmt::format("row {} of {}", rows_of(number).first + row, logits_->name());
}

}  // namespace ulpgate::inputs
