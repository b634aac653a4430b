// Reads an array from NumPy's .npy format, a part at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "src/runner/descriptor.hpp"
#include "ulpgate/format.hpp"

namespace ulpgate::inputs {

/// Floats and integers, in either byte order and memory order. Every error is an InputError that names the file.
class NpyArray {
 public:
  explicit NpyArray(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::vector<std::uint64_t>& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool holds_integers() const { return format_ == nullptr; }

  /// Reads from element `first` on, counted in row-major order. May be called from several threads.
  void read(std::uint64_t first, std::span<double> values) const;

 private:
  [[noreturn]] void fail(const std::string& reason) const;
  std::string read_header(std::uint64_t file_size);
  void parse_header(const std::string& header);
  void parse_type(const std::string& type);
  void read_bytes(std::uint64_t offset, std::span<char> bytes) const;
  void gather_column_major(std::uint64_t first, std::span<char> bytes) const;

  std::string path_;
  runner::Descriptor file_;
  std::uint64_t data_offset_ = 0;
  std::vector<std::uint64_t> shape_;
  std::uint64_t size_ = 1;
  const Format* format_ = nullptr;
  std::size_t item_bytes_ = 0;
  bool is_signed_ = false;
  bool big_endian_ = false;
  bool column_major_ = false;
};

}  // namespace ulpgate::inputs
