#include "src/runner/staging/staged_tensor.hpp"

#include <algorithm>
#include <cstring>

#include "src/support/cloned.hpp"

namespace ulpgate::runner {
namespace {

constexpr std::size_t kAlignment = 64;

template <class Word>
std::size_t count_of(const std::byte* data, std::size_t count, std::uint64_t pattern) {
  const auto* words = reinterpret_cast<const Word*>(data);
  return static_cast<std::size_t>(std::count(words, words + count, static_cast<Word>(pattern)));
}

/// How many items consist of nothing but `word`.
ULPGATE_CLONED std::size_t count_filled(const std::byte* data, std::size_t count, std::size_t item_bytes,
                                        std::uint16_t word) {
  const std::uint64_t pattern = word * 0x0001000100010001ULL;
  if (item_bytes == 2) return count_of<std::uint16_t>(data, count, pattern);
  return item_bytes == 4 ? count_of<std::uint32_t>(data, count, pattern)
                         : count_of<std::uint64_t>(data, count, pattern);
}

ULPGATE_CLONED void fill_words(std::byte* data, std::size_t bytes, std::uint16_t word) {
  std::fill_n(reinterpret_cast<std::uint16_t*>(data), bytes / 2, word);
}

/// Infinite if only one of them has a NaN somewhere.
double distance_between(std::span<const double> a, std::span<const double> b) {
  double distance = 0;
  for (std::size_t k = 0; k < a.size(); ++k)
    distance += a[k] == b[k] || (std::isnan(a[k]) && std::isnan(b[k])) ? 0 : std::abs(a[k] - b[k]);
  return std::isnan(distance) ? kInfinity : distance;
}

template <class Integer>
void store_as(std::span<const double> numbers, std::byte* to) {
  std::ranges::transform(numbers, reinterpret_cast<Integer*>(to), [](double x) { return static_cast<Integer>(x); });
}

struct IndexType {
  int code;
  std::size_t bytes;
  void (*store)(std::span<const double>, std::byte*);
};

const IndexType& index_type_of(const Batch& batch) {
  static constexpr IndexType kOfMasks{ULPGATE_BOOL, 1, store_as<std::uint8_t>};
  if (batch.op->is_attention()) return kOfMasks;
  static constexpr std::array kTypes{IndexType{ULPGATE_INT64, 8, store_as<std::int64_t>},
                                     IndexType{ULPGATE_INT32, 4, store_as<std::int32_t>},
                                     IndexType{ULPGATE_UINT8, 1, store_as<std::uint8_t>}};
  return kTypes.at(static_cast<std::size_t>(batch.layout.target_type));
}

}  // namespace

StagedTensor::StagedTensor(const TensorPlan& plan, const Batch& batch)
    : batch_(&batch),
      format_(plan.format),
      numbers_(plan.numbers),
      item_(format_ != nullptr ? format_->bytes : index_type_of(batch).bytes),
      width_(std::max<std::size_t>(plan.classes, 1)),
      count_(std::max<std::size_t>(plan.rows, 1) * width_),
      rows_(plan.call_rows(batch)),
      misaligned_(plan.view == View::offset),
      geometry_(plan.geometry(batch)) {
  placement_.name = plan.name;
  placement_.rank = geometry_.shape().size();
  std::ranges::copy(geometry_.shape(), placement_.shape.begin());
  std::ranges::copy(geometry_.strides(), placement_.strides.begin());
  for (std::size_t axis = 0; axis < plan.order.size(); ++axis) {
    placement_.shape.at(axis) = static_cast<std::int64_t>(geometry_.shape()[plan.order[axis]]);
    placement_.strides.at(axis) = static_cast<std::int64_t>(geometry_.strides()[plan.order[axis]]);
  }
  placement_.is_output = plan.is_output();
  if (batch.op->is_on_matrices() ? !plan.lengths.empty() : plan.classes > 0)
    placement_.class_axis = batch.op->is_on_matrices() ? 0 : static_cast<int>(geometry_.class_axis());
  placement_.format = format_ != nullptr ? format_->code : index_type_of(batch).code;
  placement_.bytes = (geometry_.extent() * item_ + 1) / 2 * 2;  // a canary has two
  if (batch.oddity == Oddity::no_rows && plan.rows > 0) {
    placement_.shape[geometry_.class_axis() == 0 ? 1 : 0] = 0;
    rows_ = 0;
  }
}

std::size_t StagedTensor::settle(std::size_t offset) {
  placement_.offset = (offset + kGuardBytes + kAlignment - 1) / kAlignment * kAlignment + (misaligned_ ? item_ : 0);
  return placement_.offset + placement_.bytes + kGuardBytes;
}

void StagedTensor::encode(std::span<const double> numbers, std::byte* to) const {
  if (format_ != nullptr) return format_->store(numbers, to);
  index_type_of(*batch_).store(numbers, to);
}

void StagedTensor::write_guards(std::byte* memory) const {
  fill_words(memory + placement_.offset - kGuardBytes, kGuardBytes, kCanary);
  fill_words(memory + placement_.offset + placement_.bytes, kGuardBytes, kCanary);
}

void StagedTensor::write(std::byte* memory, std::uint16_t blank) const {
  std::byte* data = memory + placement_.offset;
  write_guards(memory);
  if (numbers_.empty()) return fill_words(data, placement_.bytes, blank);
  const std::size_t row_bytes = width_ * item_;
  if (geometry_.is_plain()) {
    encode(numbers_, data);
    for (std::size_t row = count_ / width_; row < rows_; ++row)
      std::memcpy(data + row * row_bytes, data + source_of(row) * row_bytes, row_bytes);
    return;
  }
  fill_words(data, placement_.bytes, kCanary);
  std::vector<std::byte> packed(count_ * item_);
  encode(numbers_, packed.data());
  for (std::size_t row = 0; row < rows_; ++row) {
    std::byte* start = data + geometry_.start_of(row) * item_;
    const std::byte* from = &packed[source_of(row) * row_bytes];
    for (std::size_t k = 0; k < width_; ++k)
      std::memcpy(start + k * geometry_.class_stride() * item_, from + k * item_, item_);
  }
}

const std::byte* StagedTensor::row_at(const std::byte* memory, std::size_t row, std::vector<std::byte>& buffer) const {
  const std::byte* start = memory + placement_.offset + geometry_.start_of(row) * item_;
  if (geometry_.class_stride() == 1) return start;
  buffer.resize(width_ * item_);
  for (std::size_t k = 0; k < width_; ++k)
    std::memcpy(&buffer[k * item_], start + k * geometry_.class_stride() * item_, item_);
  return buffer.data();
}

const char* StagedTensor::overrun(const std::byte* memory) const {
  const std::byte* data = memory + placement_.offset;
  const auto intact = [&](const std::byte* guard) {
    return count_filled(guard, kGuardBytes / 2, 2, kCanary) == kGuardBytes / 2;
  };
  if (!intact(data + placement_.bytes)) return "past the end of";
  // A long overrun reaches the next tensor's front guard too, but is reported first, at its source.
  if (!intact(data - kGuardBytes)) return "before the start of";
  const std::size_t gaps = geometry_.gaps();
  return gaps > 0 && count_filled(data, geometry_.extent(), item_, kCanary) < gaps ? "between the elements of"
                                                                                   : nullptr;
}

bool StagedTensor::is_unchanged(const std::byte* memory) const {
  thread_local std::vector<std::byte> original;
  original.resize(count_ * item_);
  encode(numbers_, original.data());
  const std::size_t stretch = geometry_.is_plain() && !is_tiled() ? count_ : width_;
  std::vector<std::byte> buffer;
  bool same = true;
  for (std::size_t row = 0; same && row < rows_; row += stretch / width_)
    same = std::memcmp(row_at(memory, row, buffer), &original[source_of(row) * width_ * item_], stretch * item_) == 0;
  if (count_ > kMaxBatchLogits) std::vector<std::byte>().swap(original);
  return same;
}

std::pair<std::size_t, std::size_t> StagedTensor::blanks(const std::byte* memory, std::uint16_t blank) const {
  const std::byte* data = memory + placement_.offset;
  const std::size_t count = count_filled(data, elements(), item_, blank);
  std::size_t first = 0;
  while (count > 0 && count_filled(data + first * item_, 1, item_, blank) == 0) ++first;
  return {count, first};
}

void StagedTensor::read(const std::byte* memory, std::vector<double>& numbers, std::vector<double>& others) const {
  numbers.resize(rows_ > 0 ? count_ : 0);
  others.clear();
  if (numbers.empty()) return;
  if (geometry_.is_plain() && !is_tiled()) return format_->load(memory + placement_.offset, numbers);
  const std::size_t own_rows = count_ / width_;
  std::vector<std::byte> buffer;
  for (std::size_t r = 0; r < own_rows; ++r) format_->load(row_at(memory, r, buffer), row_of(numbers, own_rows, r));

  std::vector<std::byte> first_buffer;
  std::vector<double> copy(width_);
  std::vector<double> furthest(own_rows);
  for (std::size_t row = own_rows; row < rows_; ++row) {
    const std::size_t r = source_of(row);
    const std::byte* bits = row_at(memory, row, buffer);
    if (std::memcmp(bits, row_at(memory, r, first_buffer), width_ * item_) == 0) continue;
    format_->load(bits, copy);
    const double distance = distance_between(copy, row_of(numbers, own_rows, r));
    if (distance <= furthest[r]) continue;
    furthest[r] = distance;
    if (others.empty()) others = numbers;
    std::ranges::copy(copy, row_of(others, own_rows, r).begin());
  }
}

}  // namespace ulpgate::runner
