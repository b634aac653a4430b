#include "src/runner/shared_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <string>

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
  if (bytes <= kBytes) return;
  checked(ftruncate(file_.get(), static_cast<off_t>(bytes)), "sizing shared memory");
  if (bytes <= mapped_) return;
  void* moved = mremap(data_, mapped_, bytes, MREMAP_MAYMOVE);
  checked(moved == MAP_FAILED ? -1 : 0, "mapping shared memory");
  data_ = static_cast<std::byte*>(moved);
  mapped_ = bytes;
}

void SharedMemory::trim() const {
  if (mapped_ > kBytes) checked(ftruncate(file_.get(), kBytes), "sizing shared memory");
}

std::size_t available_memory() {
  const auto number_in = [](const char* path, const std::string& key) {
    std::ifstream file(path);
    for (std::string word; !key.empty() && file >> word && word != key;) continue;
    std::size_t number = 0;
    return file >> number ? number : 0;
  };
  const std::size_t system = number_in("/proc/meminfo", "MemAvailable:") * 1024;
  const std::size_t limit = number_in("/sys/fs/cgroup/memory.max", "");
  const std::size_t used = number_in("/sys/fs/cgroup/memory.stat", "anon");
  return limit > 0 ? std::min(system, limit - std::min(used, limit)) : system;
}

}  // namespace ulpgate::runner
