// Gives PyTorch's tensors the emulation's memory, so that kernels are held to their bounds. The worker compiles it.
#include <c10/core/CPUAllocator.h>

#include "runtime.hpp"

namespace {

void release(void* memory) { ulpgate::emulation::release(memory); }

struct Allocator : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    void* memory = bytes > 0 ? ulpgate::emulation::allocate(bytes, "a tensor", true) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, memory != nullptr || bytes == 0, "out of memory for ", bytes, " bytes");
    return {memory, memory, release, c10::Device(c10::DeviceType::CPU)};
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

extern "C" __attribute__((visibility("default"))) void ulpgate_install_allocator() {
  c10::SetCPUAllocator(new Allocator, UINT8_MAX);
}
