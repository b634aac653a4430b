// The memory that a worker's tensors live in. It has no name, so nothing is left behind however a run ends.
#pragma once

#include <cstddef>

#include "src/runner/descriptor.hpp"

namespace ulpgate::runner {

class SharedMemory {
 public:
  /// Room for the largest call. Only the pages that are used take memory.
  static constexpr std::size_t kBytes = std::size_t{256} << 20U;

  SharedMemory();
  explicit SharedMemory(Descriptor file);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
  std::byte* data_ = nullptr;
};

}  // namespace ulpgate::runner
