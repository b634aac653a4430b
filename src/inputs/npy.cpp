#include "src/inputs/npy.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ulpgate/error.hpp"

namespace ulpgate::inputs {
namespace {

constexpr std::uint64_t kMostElements = std::uint64_t{1} << 40U;
constexpr std::uint64_t kLongestHeader = 65536;

/// What follows 'key': in the header, which is a Python dict.
std::string_view entry(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return {};
  return header.substr(std::min(header.find_first_not_of(' ', colon + 1), header.size()));
}

}  // namespace

NpyArray::NpyArray(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (file_.get() < 0 || fstat(file_.get(), &status) < 0) fail(std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) fail("it is not an ordinary file");
  const auto file_size = static_cast<std::uint64_t>(status.st_size);
  parse_header(read_header(file_size));
  if (size_ == 0) fail(fmt::format("the array is empty: its shape is ({})", fmt::join(shape_, ", ")));
  if (file_size - data_offset_ < size_ * item_bytes_) {
    fail(fmt::format("the file is cut short: shape ({}) needs {} bytes of data, and there are {}",
                     fmt::join(shape_, ", "), size_ * item_bytes_, file_size - data_offset_));
  }
}

void NpyArray::fail(const std::string& reason) const { throw InputError(path_ + ": " + reason); }

std::string NpyArray::read_header(std::uint64_t file_size) {
  if (file_size == 0) fail("the file is empty");
  std::string start(std::min<std::uint64_t>(file_size, 12), '\0');
  read_bytes(0, start);
  if (!start.starts_with(std::string_view("\x93NUMPY").substr(0, start.size()))) {
    fail("it is not a .npy file. Write one with numpy.save(path, array).");
  }
  if (start.size() < 12) fail("the file is cut short, in its header");
  if (start[6] < 1 || start[6] > 3) fail(fmt::format("version {} of the .npy format is unknown", int{start[6]}));
  const std::size_t length_bytes = start[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  if (length > kLongestHeader)
    fail(fmt::format("its header claims {} bytes, and the limit is {}", length, kLongestHeader));
  data_offset_ = 8 + length_bytes + length;
  if (data_offset_ > file_size) fail("the file is cut short, in its header");
  std::string header(length, '\0');
  read_bytes(8 + length_bytes, header);
  return header;
}

void NpyArray::parse_header(const std::string& header) {
  const std::string_view type = entry(header, "descr");
  const std::string_view order = entry(header, "fortran_order");
  std::string_view shape = entry(header, "shape");
  if (type.empty() || order.empty() || !shape.starts_with('(')) fail("its header is damaged");
  parse_type(std::string(type.substr(1, std::min<std::size_t>(type.find(type[0], 1) - 1, 20))));
  column_major_ = order.starts_with("True");
  while (true) {
    shape.remove_prefix(std::min(shape.find_first_not_of("(, L"), shape.size()));
    if (shape.starts_with(')')) return;
    std::uint64_t extent = 0;
    const auto [end, error] = std::from_chars(shape.data(), shape.data() + shape.size(), extent);
    if (error == std::errc::invalid_argument) fail("its header is damaged");
    if (error != std::errc() || __builtin_mul_overflow(size_, extent, &size_) || size_ > kMostElements) {
      fail("the array is too large: the limit is 2^40 numbers");
    }
    shape_.push_back(extent);
    shape.remove_prefix(static_cast<std::size_t>(end - shape.data()));
  }
}

void NpyArray::parse_type(const std::string& type) {
  if (type == "|O") fail("it holds pickled Python objects, which are not read. Save a plain array of numbers.");
  constexpr std::array<std::string_view, 11> kTypes{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"};
  const bool known = type.find_first_of("<>|=") == 0 && std::ranges::count(kTypes, type.substr(1)) != 0;
  if (!known) {
    fail(fmt::format(
        "its type '{}' is no plain float or integer. Save array.astype('float32'), which holds bf16 exactly.", type));
  }
  big_endian_ = type[0] == '>';
  is_signed_ = type[1] == 'i';
  item_bytes_ = static_cast<std::size_t>(type[2] - '0');
  if (type[1] == 'f') format_ = &format_named(fmt::format("float{}", 8 * item_bytes_));
}

void NpyArray::read_bytes(std::uint64_t offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (size <= 0) fail(size == 0 ? "the file shrank while it was read" : std::generic_category().message(errno));
    bytes = bytes.subspan(static_cast<std::size_t>(size));
    offset += static_cast<std::uint64_t>(size);
  }
}

/// Reads in the file's order through a window, so that neighbours in the file share a system call.
void NpyArray::gather_column_major(std::uint64_t first, std::span<char> bytes) const {
  constexpr std::uint64_t kWindowItems = 512;
  std::vector<std::pair<std::uint64_t, std::size_t>> wanted(bytes.size() / item_bytes_);
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    std::uint64_t rest = first + at;
    std::uint64_t place = 0;
    for (auto extent = shape_.rbegin(); extent != shape_.rend(); rest /= *extent++)
      place = place * *extent + rest % *extent;
    wanted[at] = {place, at};
  }
  std::ranges::sort(wanted);
  std::vector<char> window;
  std::uint64_t window_first = 0;
  for (const auto& [place, at] : wanted) {
    if ((place - window_first) * item_bytes_ >= window.size()) {
      window_first = place;
      window.resize(std::min(kWindowItems, size_ - place) * item_bytes_);
      read_bytes(data_offset_ + place * item_bytes_, window);
    }
    std::memcpy(&bytes[at * item_bytes_], &window[(place - window_first) * item_bytes_], item_bytes_);
  }
}

void NpyArray::read(std::uint64_t first, std::span<double> values) const {
  thread_local std::vector<char> bytes;
  bytes.resize(values.size() * item_bytes_);
  if (column_major_) {
    gather_column_major(first, bytes);
  } else {
    read_bytes(data_offset_ + first * item_bytes_, bytes);
  }
  for (std::size_t at = 0; big_endian_ && at < bytes.size(); at += item_bytes_) {
    std::ranges::reverse(std::span(bytes).subspan(at, item_bytes_));
  }
  if (format_ != nullptr) {
    format_->load(bytes.data(), values);
    return;
  }
  const std::size_t spare_bits = 64 - 8 * item_bytes_;
  for (std::size_t at = 0; at < values.size(); ++at) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at * item_bytes_], item_bytes_);
    values[at] = is_signed_ ? static_cast<double>(static_cast<std::int64_t>(bits << spare_bits) >> spare_bits)
                            : static_cast<double>(bits);
  }
}

}  // namespace ulpgate::inputs
