#include "src/runner/staged_tensor.hpp"

#include <algorithm>
#include <cstring>

#include "ulpgate/cloned.hpp"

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

void fill_words(std::byte* data, std::size_t bytes, std::uint16_t word) {
  std::fill_n(reinterpret_cast<std::uint16_t*>(data), bytes / 2, word);
}

}  // namespace

StagedTensor::StagedTensor(const Format* format, std::span<const double> numbers, Contents contents,
                           const Layout& layout, View view)
    : format_(format),
      numbers_(numbers),
      item_(format != nullptr ? format->bytes : sizeof(std::int64_t)),
      width_(std::max<std::size_t>(contents.classes, 1)),
      count_(std::max<std::size_t>(contents.rows, 1) * width_),
      tiles_(contents.rows > 0 ? layout.tiles : 1),
      misaligned_(view == View::offset) {
  const auto repeats_after = [&](std::size_t period) {
    return std::memcmp(numbers.data(), numbers.data() + period, (count_ - period) * sizeof(double)) == 0;
  };
  contents.equal_rows = view == View::expanded && repeats_after(width_);
  contents.equal_classes = contents.equal_rows && repeats_after(1);
  contents.rows *= tiles_;
  geometry_ = Geometry(layout.axes, view, contents);
  placement_.rank = geometry_.shape().size();
  std::ranges::copy(geometry_.shape(), placement_.shape.begin());
  std::ranges::copy(geometry_.strides(), placement_.strides.begin());
  placement_.format = format != nullptr ? format->code : ULPGATE_INT64;
  placement_.bytes = geometry_.extent() * item_;
}

std::size_t StagedTensor::settle(std::size_t offset) {
  placement_.offset = (offset + kGuardBytes + kAlignment - 1) / kAlignment * kAlignment + (misaligned_ ? item_ : 0);
  return placement_.offset + placement_.bytes + kGuardBytes;
}

void StagedTensor::encode(std::span<const double> numbers, std::byte* to) const {
  if (format_ != nullptr) return format_->store(numbers, to);
  std::ranges::transform(numbers, reinterpret_cast<std::int64_t*>(to),
                         [](double x) { return static_cast<std::int64_t>(x); });
}

void StagedTensor::write(std::byte* memory, std::uint16_t blank) const {
  std::byte* data = memory + placement_.offset;
  fill_words(data - kGuardBytes, kGuardBytes, kCanary);
  fill_words(data + placement_.bytes, kGuardBytes, kCanary);
  if (numbers_.empty()) return fill_words(data, placement_.bytes, blank);
  if (geometry_.is_plain()) {
    encode(numbers_, data);
    for (std::size_t tile = 1; tile < tiles_; ++tile) std::memcpy(data + tile * count_ * item_, data, count_ * item_);
    return;
  }
  fill_words(data, placement_.bytes, kCanary);
  std::vector<std::byte> packed(count_ * item_);
  encode(numbers_, packed.data());
  for (std::size_t row = 0; row < elements() / width_; ++row) {
    std::byte* start = data + geometry_.start_of(row) * item_;
    const std::byte* from = &packed[row * width_ % count_ * item_];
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
  const std::size_t stretch = geometry_.is_plain() ? count_ : width_;
  std::vector<std::byte> buffer;
  for (std::size_t at = 0; at < elements(); at += stretch) {
    if (std::memcmp(row_at(memory, at / width_, buffer), &original[at % count_ * item_], stretch * item_) != 0)
      return false;
  }
  return true;
}

std::pair<std::size_t, std::size_t> StagedTensor::blanks(const std::byte* memory, std::uint16_t blank) const {
  const std::byte* data = memory + placement_.offset;
  const std::size_t count = count_filled(data, elements(), item_, blank);
  std::size_t first = 0;
  while (count > 0 && count_filled(data + first * item_, 1, item_, blank) == 0) ++first;
  return {count, first};
}

void StagedTensor::read(const std::byte* memory, std::vector<double>& numbers) const {
  numbers.resize(count_);
  if (count_ == 0) return;
  if (geometry_.is_plain() && tiles_ == 1) return format_->load(memory + placement_.offset, numbers);
  const std::size_t rows = count_ / width_;
  std::vector<std::byte> buffer;
  std::vector<double> copy(width_);
  for (std::size_t r = 0; r < rows; ++r) {
    const auto chosen = row_of(numbers, rows, r);
    format_->load(row_at(memory, r, buffer), chosen);
    const std::vector<double> first(chosen.begin(), chosen.end());
    double furthest = 0;
    for (std::size_t tile = 1; tile < tiles_; ++tile) {
      format_->load(row_at(memory, tile * rows + r, buffer), copy);
      if (copy == first) continue;
      double distance = 0;
      for (std::size_t k = 0; k < width_; ++k) distance += copy[k] == first[k] ? 0 : std::abs(copy[k] - first[k]);
      if (distance <= furthest) continue;
      furthest = std::isnan(distance) ? kInfinity : distance;
      std::ranges::copy(copy, chosen.begin());
    }
  }
}

}  // namespace ulpgate::runner
