#include "src/runner/loaded_plugin.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "ulpgate/error.hpp"

namespace ulpgate::runner {
namespace {

constexpr std::uint64_t kKnownFlags = ULPGATE_VALUE_ONLY | ULPGATE_OVERWRITES_INPUTS | ULPGATE_STABLEMAX;

const Format* format_coded(std::int32_t code) {
  const auto* found = std::ranges::find(kFormats, code, [](const Format* format) -> int { return format->code; });
  if (found == kFormats.end()) throw InputError(fmt::format("a kernel has the unknown format {}", code));
  return *found;
}

Signature signature_of(const ulpgate_kernel& kernel) {
  if (kernel.size < offsetof(ulpgate_kernel, memory) + sizeof kernel.memory || kernel.op == nullptr ||
      kernel.run == nullptr) {
    throw InputError("a kernel lacks its size, its op or its function");
  }
  if ((kernel.flags & ~kKnownFlags) != 0 || (kernel.memory != ULPGATE_HOST && kernel.memory != ULPGATE_CUDA)) {
    throw InputError(fmt::format("its {} asks for flags or memory that this release does not have", kernel.op));
  }
  Signature signature = Signature::plain(op_named(kernel.op), *format_coded(kernel.format));
  if (kernel.value_format != 0) signature.output_format[kValue] = format_coded(kernel.value_format);
  if (kernel.gradient_format != 0) signature.output_format[kGradient] = format_coded(kernel.gradient_format);
  if ((kernel.flags & ULPGATE_VALUE_ONLY) != 0) signature.output_format[kGradient] = nullptr;
  signature.overwrites_inputs = (kernel.flags & ULPGATE_OVERWRITES_INPUTS) != 0;
  signature.stablemax = (kernel.flags & ULPGATE_STABLEMAX) != 0;
  for (const Format* output : signature.output_format) {
    if (output == nullptr || output->holds_all_of(*signature.format)) continue;
    throw InputError(
        fmt::format("its {} takes {} and gives the narrower {}", kernel.op, signature.format->name, output->name));
  }
  const bool plain_op = signature.op->gradient_sum == GradientSum::zero && signature.op->second != Second::teacher;
  if (signature.stablemax && !plain_op) throw InputError(fmt::format("StableMax has no {}", kernel.op));
  return signature;
}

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

/// The tensors point into their own shapes and strides.
struct TensorView {
  /// `data` is null for a tensor that the call lacks, and `format` for class indices.
  TensorView(std::byte* data, std::int32_t memory, const Format* format, std::int64_t rows, std::int64_t columns)
      : shape{rows, columns},
        strides{std::max<std::int64_t>(columns, 1), 1},
        tensor{data,         format != nullptr ? format->code : ULPGATE_INT64,
               memory,       columns > 0 ? 2 : 1,
               shape.data(), strides.data()},
        fence(memory == ULPGATE_HOST ? data : nullptr, static_cast<std::size_t>(rows * strides[0]) *
                                                           (format != nullptr ? format->bytes : sizeof(std::int64_t))) {
  }
  TensorView(const TensorView&) = delete;
  TensorView& operator=(const TensorView&) = delete;

  [[nodiscard]] const ulpgate_tensor* get() const { return tensor.data != nullptr ? &tensor : nullptr; }

  std::array<std::int64_t, 2> shape;
  std::array<std::int64_t, 2> strides;
  ulpgate_tensor tensor;
  Fence fence;
};

}  // namespace

LoadedPlugin::LoadedPlugin(const Opening& opening, bool bundled) {
  const std::string& path = opening.target;
  setenv("ULPGATE_ISA", opening.isa.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    std::string_view reason = dlerror();  // NOLINT(concurrency-mt-unsafe): there is one thread
    if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
    (bundled ? offer_.unavailable : offer_.error) = reason;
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
    if (std::ranges::count(kernels_, ULPGATE_CUDA, &ulpgate_kernel::memory) != 0) find_gpu(opening.listing);
  } catch (const CudaError& error) {
    offer_.unavailable = fmt::format("it needs a GPU: {}", error.what());
  } catch (const std::exception& error) {
    offer_ = {.error = error.what()};
  }
}

void LoadedPlugin::read(const ulpgate_plugin& plugin) {
  if (plugin.version != nullptr) offer_.version = plugin.version;
  if (plugin.unavailable != nullptr) offer_.unavailable = plugin.unavailable;
  if (plugin.size >= offsetof(ulpgate_plugin, instruction_sets) + sizeof plugin.instruction_sets) {
    if (plugin.device != nullptr) offer_.device = plugin.device;
    std::istringstream names(plugin.instruction_sets != nullptr ? plugin.instruction_sets : "");
    offer_.instruction_sets.assign(std::istream_iterator<std::string>(names), {});
  }
  if (plugin.kernel_count == 0 && offer_.unavailable.empty()) throw InputError("it offers no kernel");
  for (const ulpgate_kernel* kernel : std::span(plugin.kernels, plugin.kernel_count)) {
    const Signature signature = signature_of(*kernel);
    for (const Signature& other : offer_.signatures) {
      if (other.op != signature.op || other.format != signature.format) continue;
      throw InputError(fmt::format("it offers {} in {} twice", signature.op->name, signature.format->name));
    }
    offer_.signatures.push_back(signature);
    kernels_.push_back(kernel);
  }
}

void LoadedPlugin::find_gpu(bool listing) {
  offer_.device = "cuda";
  gpu_ = std::make_unique<CudaDevice>();
  offer_.device = fmt::format("cuda ({})", gpu_->name());
  offer_.version += fmt::format("{}driver {}", offer_.version.empty() ? "" : ", ", CudaDevice::driver_version());
  if (!listing) gpu_->start();
}

Reply LoadedPlugin::call(const Request& request, std::byte* memory) const {
  const auto found = std::ranges::find(offer_.signatures, request.signature);
  if (found == offer_.signatures.end()) return {ULPGATE_UNSUPPORTED, "it no longer offers this op and format"};
  const ulpgate_kernel& kernel = *kernels_[static_cast<std::size_t>(found - offer_.signatures.begin())];
  if (kernel.memory == ULPGATE_HOST) return run(kernel, request, memory);
  try {
    // The canaries and the inputs go there and back too, so that the runner sees what was done to them.
    const std::span staged(memory, request.bytes);
    Reply reply = run(kernel, request, gpu_->upload(staged));
    gpu_->download(staged);
    return reply;
  } catch (const CudaError& error) {
    const std::string message = fmt::format("on the GPU, {}", error.what());
    return error.out_of_memory ? Reply{ULPGATE_UNSUPPORTED, message} : Reply{ULPGATE_ERROR, message, true};
  }
}

Reply LoadedPlugin::run(const ulpgate_kernel& kernel, const Request& request, std::byte* memory) const {
  const Signature& signature = request.signature;
  const auto rows = static_cast<std::int64_t>(request.rows);
  const auto classes = static_cast<std::int64_t>(request.classes);
  const std::int64_t values = signature.op->shape == Shape::per_class ? classes : 0;
  const bool targets = signature.op->second == Second::target;
  const auto view = [&](Tensor tensor, const Format* format, std::int64_t columns) {
    return TensorView(request.offsets[tensor] != 0 ? memory + request.offsets[tensor] : nullptr, kernel.memory, format,
                      rows, columns);
  };
  const TensorView logits = view(kLogits, signature.format, classes);
  const TensorView second = view(kSecond, targets ? nullptr : signature.format, targets ? 0 : classes);
  const TensorView upstream = view(kUpstream, signature.output_format[kValue], values);
  const TensorView value = view(kValueTensor, signature.output_format[kValue], values);
  const TensorView gradient = view(kGradientTensor, signature.output_format[kGradient], classes);
  std::array<char, 1024> message{};
  void* stream = kernel.memory == ULPGATE_CUDA ? gpu_->stream() : nullptr;
  const ulpgate_call call{
      sizeof(ulpgate_call), kernel.op, logits.get(), second.get(), upstream.get(), value.get(),
      gradient.get(),       0,         nullptr,      stream,       message.data(), message.size() - 1};
  const std::int32_t status = kernel.run(&call, kernel.context);
  return {status, message.data()};
}

}  // namespace ulpgate::runner
