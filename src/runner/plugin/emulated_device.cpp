#include "src/runner/plugin/emulated_device.hpp"

#include <dlfcn.h>

#include <set>

namespace ulpgate::runner {

std::optional<EmulatedDevice> EmulatedDevice::of_library(void* library) {
  EmulatedDevice device;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
  };
  find(device.declare_, "ulpgate_emulation_declare");
  find(device.forget_, "ulpgate_emulation_forget");
  find(device.take_fault_, "ulpgate_emulation_take_fault");
  return device.take_fault_ != nullptr ? std::optional(device) : std::nullopt;
}

void EmulatedDevice::declare(const Request& request, const std::byte* memory) const {
  static std::set<std::string> lasting_names;
  for (const Placement& tensor : request.tensors)
    declare_(memory + tensor.offset, tensor.bytes, lasting_names.insert("the " + tensor.name).first->c_str(), 0);
}

Reply EmulatedDevice::finish(const Request& request, const std::byte* memory, Reply reply) const {
  for (const Placement& tensor : request.tensors) forget_(memory + tensor.offset);
  const ulpgate_emulation_fault* fault = take_fault_();
  if (fault == nullptr) return reply;
  const std::string_view kind = fault->kind;
  if (kind == "unsupported") return {.status = ULPGATE_UNSUPPORTED, .message = fault->message, .is_not_emulated = true};
  return {.status = ULPGATE_ERROR, .message = fault->message, .cause = fault->cause, .misuse = std::string(kind)};
}

}  // namespace ulpgate::runner
