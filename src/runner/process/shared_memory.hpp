// The memory that a worker's tensors live in. It has no name, so nothing is left behind however a run ends.
#pragma once

#include <cstddef>

#include "src/support/descriptor.hpp"

namespace ulpgate::runner {

class SharedMemory {
 public:
  /// Room for any call but a huge one. Only the pages that are used take memory.
  static constexpr std::size_t kBytes = std::size_t{256} << 20U;

  SharedMemory();
  explicit SharedMemory(Descriptor file);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// May move the data.
  void reserve(std::size_t bytes);
  /// Frees the pages that a huge call took.
  void trim();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
  std::byte* data_ = nullptr;
  std::size_t mapped_ = kBytes;
  std::size_t populated_ = 0;
};

}  // namespace ulpgate::runner
