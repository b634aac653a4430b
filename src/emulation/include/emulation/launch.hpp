// Launches, and what the translation makes of <<<...>>> and __shared__.
#pragma once

#include <type_traits>

#include "host_api.hpp"

// NOLINTNEXTLINE(performance-enum-size): CUDA's own
enum cudaLaunchAttributeID { cudaLaunchAttributeIgnore, cudaLaunchAttributeClusterDimension };

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    uint3 clusterDim;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  std::size_t dynamicSmemBytes = 0;
  cudaStream_t stream = nullptr;
  cudaLaunchAttribute* attrs = nullptr;
  unsigned numAttrs = 0;
};

namespace ulpgate::emulation {

#ifdef __USE_FAST_MATH__
static constexpr bool kFastMath = true;
#else
static constexpr bool kFastMath = false;
#endif

template <class Closure>
ULPGATE_INTRINSIC void run_grid(const cudaLaunchConfig_t& config, const void* kernel, const Closure& closure) {
  unsigned cluster = 1;
  for (unsigned k = 0; k < config.numAttrs; ++k) {
    if (config.attrs[k].id != cudaLaunchAttributeClusterDimension) continue;
    const uint3 size = config.attrs[k].val.clusterDim;
    if (size.y * size.z != 1) refuse("a cluster of several dimensions");
    cluster = size.x;
  }
  const auto triple = [](dim3 size) { return Triple{size.x, size.y, size.z}; };
  launch({triple(config.gridDim), triple(config.blockDim), cluster, config.dynamicSmemBytes, kernel,
          [](const void* own) { (*static_cast<const Closure*>(own))(); }, &closure, sizeof closure, kFastMath});
}

/// A kernel's name may stand for overloads or a template, which only a call resolves. `Call` makes that call.
template <class Call, class... Parameters>
struct Launcher {
  template <class... Arguments>
    requires std::is_invocable_v<const Call&, const Arguments&...>
  ULPGATE_INTRINSIC void operator()(Arguments... arguments) const {
    // If the arguments choose another instance than the name alone does, its address is not known.
    constexpr bool kIsKnown = std::is_invocable_v<void (*)(Parameters...), const Arguments&...>;
    run_grid(config, kIsKnown ? kernel : nullptr, [own = call, arguments...] { own(arguments...); });
  }

  /// For an argument that has no type of its own, such as NULL or a list in braces.
  ULPGATE_INTRINSIC void operator()(Parameters... arguments) const {
    run_grid(config, kernel, [own = call, arguments...] { own(arguments...); });
  }

  Call call;
  const void* kernel = nullptr;
  cudaLaunchConfig_t config;
};

struct AddressOf {
  template <class... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const {
    return kernel;
  }
};

template <class Call, class... Parameters>
auto launcher_of(Call call, void (*kernel)(Parameters...), const cudaLaunchConfig_t& config) {
  return Launcher<Call, Parameters...>{call, reinterpret_cast<const void*>(kernel), config};
}

/// `name(visit)` passes the kernel's name to `visit`.
template <class Name, class Call>
auto launcher(Name name, Call call, dim3 grid, dim3 block, std::size_t shared_bytes = 0,
              cudaStream_t stream = nullptr) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream};
  if constexpr (std::is_invocable_v<Name, AddressOf>) {
    return launcher_of(call, name(AddressOf()), config);
  } else {
    struct Unknown {};
    const auto resolved = [call](const auto&... arguments) { call(arguments...); };
    return Launcher<decltype(resolved), Unknown>{resolved, nullptr, config};
  }
}

template <class T>
ULPGATE_INTRINSIC T& shared(const char* name) {
  return *static_cast<T*>(
      shared_variable(name, sizeof(T), {std::extent_v<T, 0>, std::extent_v<T, 1>, std::extent_v<T, 2>}));
}

template <class T>
T& dynamic_shared() {
  return *static_cast<T*>(dynamic_shared_memory());
}

ULPGATE_INTRINSIC void launch_bounds(long long threads, long long /*blocks*/ = 0, long long /*cluster*/ = 0) {
  require_launch_bounds(static_cast<unsigned>(threads));
}

}  // namespace ulpgate::emulation

template <class... Parameters, class... Arguments>
ULPGATE_INTRINSIC cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                                                 Arguments... arguments) {
  ulpgate::emulation::run_grid(*config, reinterpret_cast<const void*>(kernel), [=] { kernel(arguments...); });
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, Kernel /*kernel*/, const cudaLaunchConfig_t* /*config*/) {
  return *blocks = ulpgate::emulation::limits::kClusterBlocks, cudaSuccess;
}
