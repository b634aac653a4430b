#include "src/runner/process/shared_memory.hpp"

#include <sys/mman.h>

namespace ulpgate::runner {

SharedMemory::SharedMemory()
    : SharedMemory(Descriptor(checked(memfd_create("ulpgate", MFD_CLOEXEC), "memfd_create"))) {}

SharedMemory::SharedMemory(Descriptor file) : file_(std::move(file)) {
  checked(ftruncate(file_.get(), kBytes), "sizing shared memory");
  void* mapped = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "mapping shared memory");
  data_ = static_cast<std::byte*>(mapped);
}

SharedMemory::~SharedMemory() { munmap(data_, mapped_); }

void SharedMemory::reserve(std::size_t bytes) {
  if (bytes > kBytes) checked(ftruncate(file_.get(), static_cast<off_t>(bytes)), "sizing shared memory");
  if (bytes > mapped_) {
    void* moved = mremap(data_, mapped_, bytes, MREMAP_MAYMOVE);
    checked(moved == MAP_FAILED ? -1 : 0, "mapping shared memory");
    data_ = static_cast<std::byte*>(moved);
    mapped_ = bytes;
  }
  // One call maps many pages far faster than a fault for each. Before Linux 5.14 it fails, and they are faulted in.
  constexpr int kPopulateForWriting = 23;
  if (bytes > populated_) madvise(data_, populated_ = bytes, kPopulateForWriting);
}

void SharedMemory::trim() {
  if (populated_ <= kBytes) return;
  checked(ftruncate(file_.get(), kBytes), "sizing shared memory");
  populated_ = kBytes;
}

}  // namespace ulpgate::runner
