// Stands in for as much of CUDA's runtime as the kernels here use: one-dimensional grids, barriers and shuffles.
#pragma once

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "src/implementations/cuda/emulation/scheduler.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, performance-enum-size): the names are CUDA's.
#define ULPGATE_EMULATED_CUDA
#define __global__
#define __device__
#define __host__
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ thread_local

using std::exp, std::expm1, std::fabs, std::fmax, std::isinf, std::log, std::log1p;

struct float2 {
  float x, y;
};

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidConfiguration,
  cudaErrorInsufficientDriver,
  cudaErrorMemoryAllocation,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion
};
enum cudaDeviceAttr { cudaDevAttrMaxSharedMemoryPerBlockOptin };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaLaunchAttributeID { cudaLaunchAttributeClusterDimension };
using cudaStream_t = struct CUstream_st*;

struct cudaFuncAttributes {
  std::size_t sharedSizeBytes = 4096;
  int ptxVersion = 90;
};

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id{};
  struct {
    dim3 clusterDim;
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
inline cudaError_t last_error = cudaSuccess;
}

inline cudaError_t cudaGetLastError() { return std::exchange(ulpgate::emulation::last_error, cudaSuccess); }
inline const char* cudaGetErrorString(cudaError_t /*status*/) { return "the launch is invalid"; }
inline const char* cudaGetErrorName(cudaError_t status) {
  return status == cudaErrorInvalidValue ? "cudaErrorInvalidValue" : "cudaErrorInvalidConfiguration";
}

inline cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t /*stream*/) {
  *memory = std::malloc(bytes);  // NOLINT(cppcoreguidelines-no-malloc)
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t /*stream*/) {
  return std::free(memory), cudaSuccess;  // NOLINT(cppcoreguidelines-no-malloc)
}

inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*which*/, int /*device*/) {
  return *value = ulpgate::emulation::kSharedBytes, cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, auto /*kernel*/) {
  return *attributes = {}, cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(auto /*kernel*/, cudaFuncAttribute /*which*/, int /*value*/) { return cudaSuccess; }

template <class... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...), auto... arguments) {
  namespace emulation = ulpgate::emulation;
  const emulation::Grid grid{config->gridDim.x, config->blockDim.x,
                             config->numAttrs > 0 ? config->attrs->val.clusterDim.x : 1, config->dynamicSmemBytes};
  const bool flat = config->gridDim.y * config->gridDim.z * config->blockDim.y * config->blockDim.z == 1;
  if (!flat || grid.blocks == 0 || grid.threads == 0 || grid.threads > 1024 || grid.blocks % grid.cluster != 0 ||
      grid.shared_bytes > emulation::kSharedBytes) {
    return emulation::last_error = cudaErrorInvalidConfiguration;
  }
  emulation::run(grid, [&] { kernel(arguments...); });
  return cudaSuccess;
}

/// The build turns kernel<<<...>>> into ulpgate::emulation::launcher(kernel, ...).
namespace ulpgate::emulation {
template <class... Parameters>
auto launcher(void (*kernel)(Parameters...), dim3 grid, dim3 block, std::size_t shared = 0, cudaStream_t stream = {}) {
  return [=, config = cudaLaunchConfig_t{grid, block, shared, stream}](Parameters... arguments) {
    cudaLaunchKernelEx(&config, kernel, arguments...);
  };
}
}  // namespace ulpgate::emulation

inline void __syncthreads() { ulpgate::emulation::wait_for_block(); }

template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, int distance) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = ulpgate::emulation::exchange(bits, (threadIdx.x % 32) ^ static_cast<unsigned>(distance));
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline void __stwb(uint4* place, uint4 bits) { *place = bits; }

// NOLINTEND(bugprone-reserved-identifier, performance-enum-size)
