#include "src/runner/plugin/loaded_plugin.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <iterator>
#include <sstream>

#include "src/core/result/result.hpp"
#include "src/runner/plugin/plugin_signature.hpp"
#include "src/runner/plugin/ranks.hpp"
#include "src/support/error.hpp"

namespace ulpgate::runner {
namespace {

/// Under AddressSanitizer, forbids the guards around a tensor for its lifetime. Canaries cannot show a stray read.
class Fence {
 public:
  Fence(std::byte* tensor, std::size_t bytes) : tensor_(tensor), bytes_(bytes) {
    static const Mark poison = find("__asan_poison_memory_region");
    mark(poison);
  }
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() {
    static const Mark unpoison = find("__asan_unpoison_memory_region");
    mark(unpoison);
  }

 private:
  using Mark = void (*)(const void*, std::size_t);

  static Mark find(const char* name) { return reinterpret_cast<Mark>(dlsym(RTLD_DEFAULT, name)); }
  void mark(Mark region) const {
    if (region == nullptr || tensor_ == nullptr) return;
    region(tensor_ - kGuardBytes, kGuardBytes);
    region(tensor_ + bytes_, kGuardBytes);
  }

  std::byte* tensor_;
  std::size_t bytes_;
};

/// It points into the placement.
struct TensorView {
  TensorView(std::byte* base, std::int32_t memory, const Placement& at)
      : tensor{base + at.offset, at.format,        memory, static_cast<std::int64_t>(at.rank),
               at.shape.data(),  at.strides.data()},
        fence(memory == ULPGATE_HOST ? static_cast<std::byte*>(tensor.data) : nullptr, at.bytes) {}

  ulpgate_tensor tensor;
  Fence fence;
};

}  // namespace

LoadedPlugin::LoadedPlugin(const LoadRequest& load_request, bool bundled) {
  const std::string& path = load_request.target;
  setenv("ULPGATE_ISA", load_request.isa.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    std::string_view reason = dlerror();  // NOLINT(concurrency-mt-unsafe): there is one thread
    if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
    (bundled ? capabilities_.unavailable : capabilities_.error) = reason;
    return;
  }
  try {
    const auto entry = reinterpret_cast<decltype(&ulpgate_plugin_v1)>(dlsym(library, "ulpgate_plugin_v1"));
    if (entry == nullptr)
      throw InputError("it is no plugin: it does not export ulpgate_plugin_v1 (see docs/plugins.md)");
    const ulpgate_plugin* plugin = entry();
    if (plugin == nullptr || plugin->size < offsetof(ulpgate_plugin, unavailable) + sizeof plugin->unavailable) {
      throw InputError("ulpgate_plugin_v1 returned no plugin, or one without its size");
    }
    read(*plugin);
    for (std::size_t k = 0; k < kernels_.size() && !load_request.teacher_dtype.empty(); ++k) {
      Signature& signature = capabilities_.signatures[k];
      const Format& format = format_named(load_request.teacher_dtype);
      if ((kernels_[k]->flags & ULPGATE_ANY_SECOND_FORMAT) != 0 && signature.op->has_second_row() &&
          &format != signature.format)
        signature.second_format = &format;
    }
    for (std::size_t k = 0; k < kernels_.size() && load_request.parts > 1; ++k) {
      if ((kernels_[k]->flags & ULPGATE_SPLITS_CLASSES) == 0 || kernels_[k]->memory != ULPGATE_HOST) continue;
      Signature& signature = capabilities_.signatures[k];
      signature.parts = load_request.parts;
      signature.takes_uneven_parts = true;
      signature.abilities = signature.abilities & Set{Ability::no_gradient};
    }
    emulation_ = EmulatedDevice::of_library(library);
    if (emulation_) {
      capabilities_.device = kEmulatedCuda;
      capabilities_.emulated = true;
      capabilities_.most_rows = kMostEmulatedRows;
    } else if (std::ranges::count(kernels_, ULPGATE_CUDA, &ulpgate_kernel::memory) != 0) {
      find_gpu(load_request.listing);
    }
  } catch (const CudaError& error) {
    capabilities_.unavailable = fmt::format("it needs a GPU: {}", error.what());
  } catch (const std::exception& error) {
    capabilities_ = {.error = error.what()};
  }
}

void LoadedPlugin::read(const ulpgate_plugin& plugin) {
  if (plugin.version != nullptr) capabilities_.version = plugin.version;
  if (plugin.unavailable != nullptr) capabilities_.unavailable = plugin.unavailable;
  if (plugin.size >= offsetof(ulpgate_plugin, instruction_sets) + sizeof plugin.instruction_sets) {
    capabilities_.emulated = plugin.device != nullptr;
    if (plugin.device != nullptr) capabilities_.device = plugin.device;
    std::istringstream names(plugin.instruction_sets != nullptr ? plugin.instruction_sets : "");
    capabilities_.instruction_sets.assign(std::istream_iterator<std::string>(names), {});
  }
  if (plugin.kernel_count == 0 && capabilities_.unavailable.empty()) throw InputError("it offers no kernel");
  for (const ulpgate_kernel* kernel : std::span(plugin.kernels, plugin.kernel_count)) {
    const Signature signature = signature_of(*kernel);
    for (const Signature& other : capabilities_.signatures) {
      if (other.op != signature.op || other.format != signature.format) continue;
      throw InputError(fmt::format("it offers {} in {} twice", signature.op->name, signature.format->name));
    }
    capabilities_.signatures.push_back(signature);
    kernels_.push_back(kernel);
  }
}

void LoadedPlugin::find_gpu(bool listing) {
  capabilities_.device = "cuda";
  gpu_ = std::make_unique<CudaDevice>();
  capabilities_.device = fmt::format("cuda ({})", gpu_->name());
  capabilities_.version +=
      fmt::format("{}driver {}", capabilities_.version.empty() ? "" : ", ", CudaDevice::driver_version());
  if (!listing) gpu_->start();
}

Reply LoadedPlugin::call(const Request& request, std::byte* memory) const {
  const auto found = std::ranges::find_if(capabilities_.signatures, [&](const Signature& signature) {
    return signature.op->name == request.op && signature.format->code == request.tensors.front().format;
  });
  if (found == capabilities_.signatures.end()) return {ULPGATE_UNSUPPORTED, "it no longer offers this op and format"};
  const ulpgate_kernel& kernel = *kernels_[static_cast<std::size_t>(found - capabilities_.signatures.begin())];
  if (request.parts.size() > 1)
    return call_ranks(request, memory, [&](const auto&... share) { return run(kernel, share...); });
  if (emulation_) {
    if (kernel.memory == ULPGATE_CUDA) emulation_->declare(request, memory);
    return emulation_->finish(request, memory, run(kernel, request, memory, only_part(request)));
  }
  if (kernel.memory == ULPGATE_HOST) return run(kernel, request, memory, only_part(request));
  try {
    // The canaries and the inputs go there and back too, so that the runner sees what was done to them.
    const std::span staged(memory, request.bytes);
    Reply reply = run(kernel, request, gpu_->upload(staged), only_part(request));
    gpu_->download(staged);
    return reply;
  } catch (const CudaError& error) {
    const std::string message = fmt::format("on the GPU, {}", error.what());
    return error.out_of_memory ? Reply{ULPGATE_UNSUPPORTED, message} : Reply{ULPGATE_ERROR, message, true};
  }
}

Reply LoadedPlugin::run(const ulpgate_kernel& kernel, const Request& request, std::byte* memory,
                        const ulpgate_part& part) const {
  std::deque<TensorView> views;
  for (const Placement& placement : request.tensors) views.emplace_back(memory, kernel.memory, placement);
  const auto tensor = [&](std::string_view name) -> const ulpgate_tensor* {
    const auto found = std::ranges::find(request.tensors, name, &Placement::name);
    return found != request.tensors.end() ? &views[static_cast<std::size_t>(found - request.tensors.begin())].tensor
                                          : nullptr;
  };
  std::array<ulpgate_option, kOptions.size()> options{};
  std::array<const ulpgate_option*, kOptions.size()> pointers{};
  for (std::size_t k = 0; k < request.options.size(); ++k) {
    const auto& [name, number, text, placement] = request.options[k];
    options.at(k) = {name.c_str(), number, text.empty() ? nullptr : text.c_str(), tensor(placement)};
    pointers.at(k) = &options.at(k);
  }
  std::array<char, 1024> message{};
  void* stream = kernel.memory == ULPGATE_CUDA && gpu_ ? gpu_->stream() : nullptr;
  std::deque<ulpgate_argument> arguments;
  std::vector<const ulpgate_argument*> named(views.size());
  for (std::size_t k = 0; k < views.size(); ++k)
    named[k] = &arguments.emplace_back(ulpgate_argument{request.tensors[k].name.c_str(), &views[k].tensor});
  const Op& op = op_named(request.op);
  const auto of_rows = [&](std::string_view name) { return op.is_on_matrices() ? nullptr : tensor(name); };
  const ulpgate_call call{sizeof(ulpgate_call),
                          kernel.op,
                          of_rows("logits"),
                          of_rows(op.second.name),
                          of_rows("upstream"),
                          of_rows("value"),
                          of_rows("gradient"),
                          request.options.size(),
                          pointers.data(),
                          stream,
                          message.data(),
                          message.size() - 1,
                          named.size(),
                          named.data(),
                          &part};
  const std::int32_t status = kernel.run(&call, kernel.context);
  return {status, message.data()};
}

}  // namespace ulpgate::runner
