// CUDA's runtime on the host: one device, on which all work is done at once. A kernel's faults go to the worker and
// not into these statuses, since code that looks at them mostly exits.
#pragma once

#include <cstring>
#include <type_traits>

#include "vector_types.hpp"

// NOLINTBEGIN(performance-enum-size, modernize-macro-to-enum, modernize-avoid-c-arrays): CUDA's own.
#define CUDART_VERSION 12080
#define CUDA_VERSION CUDART_VERSION
#define CUDART_CB

enum cudaError {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorNotReady = 600,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999,
};
enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxBlockDimX,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrMaxGridDimY,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrWarpSize,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1,
  cudaSharedmemCarveoutMaxShared = 100
};
enum { cudaStreamDefault, cudaStreamNonBlocking };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };
enum { cudaHostAllocDefault };

using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
inline constexpr cudaStream_t cudaStreamLegacy = nullptr;     // NOLINT(misc-misplaced-const)
inline constexpr cudaStream_t cudaStreamPerThread = nullptr;  // NOLINT(misc-misplaced-const)

/// An H100's.
struct cudaDeviceProp {
  char name[256] = "emulated CUDA";
  int major = 9;
  int minor = 0;
  int warpSize = ulpgate::emulation::limits::kLanes;
  int maxThreadsPerBlock = ulpgate::emulation::limits::kThreads;
  int maxThreadsDim[3]{maxThreadsPerBlock, maxThreadsPerBlock, ulpgate::emulation::limits::kBlockZ};
  int maxGridSize[3]{ulpgate::emulation::limits::kGridX, ulpgate::emulation::limits::kGridYZ,
                     ulpgate::emulation::limits::kGridYZ};
  std::size_t sharedMemPerBlock = ulpgate::emulation::limits::kSharedBytes;
  std::size_t sharedMemPerBlockOptin = ulpgate::emulation::limits::kSharedBytesOptIn;
  std::size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + 1024;
  std::size_t totalGlobalMem = std::size_t{80} << 30U;
  int l2CacheSize = 50 << 20;
  int regsPerBlock = 65536;
  int maxThreadsPerMultiProcessor = 2048;
  int multiProcessorCount = 132;
};

struct cudaFuncAttributes {
  std::size_t sharedSizeBytes = 4096;  ///< a guess: the true size shows only as the kernel runs
  int maxThreadsPerBlock = ulpgate::emulation::limits::kThreads;
  int numRegs = 32;
  int ptxVersion = 90;
  int binaryVersion = 90;
};
// NOLINTEND(performance-enum-size, modernize-macro-to-enum, modernize-avoid-c-arrays)

inline const char* cudaGetErrorName(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) return "cudaErrorMemoryAllocation";
  if (status == cudaErrorInvalidValue) return "cudaErrorInvalidValue";
  return status == cudaSuccess ? "cudaSuccess" : "another cudaError";
}
inline const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) return "out of memory";
  if (status == cudaErrorInvalidValue) return "invalid argument";
  return status == cudaSuccess ? "no error" : "an error";
}

#define ULPGATE_DOES_NOTHING(name) \
  inline cudaError_t name(...) { return cudaSuccess; }
// NOLINTBEGIN(modernize-avoid-variadic-functions)
ULPGATE_DOES_NOTHING(cudaGetLastError)
ULPGATE_DOES_NOTHING(cudaPeekAtLastError)
ULPGATE_DOES_NOTHING(cudaSetDevice)
ULPGATE_DOES_NOTHING(cudaDeviceReset)
ULPGATE_DOES_NOTHING(cudaDeviceSynchronize)
ULPGATE_DOES_NOTHING(cudaDeviceSetCacheConfig)
ULPGATE_DOES_NOTHING(cudaFuncSetCacheConfig)
ULPGATE_DOES_NOTHING(cudaMemPrefetchAsync)
ULPGATE_DOES_NOTHING(cudaStreamDestroy)
ULPGATE_DOES_NOTHING(cudaStreamQuery)
ULPGATE_DOES_NOTHING(cudaStreamSynchronize)
ULPGATE_DOES_NOTHING(cudaStreamWaitEvent)
ULPGATE_DOES_NOTHING(cudaEventDestroy)
ULPGATE_DOES_NOTHING(cudaEventQuery)
ULPGATE_DOES_NOTHING(cudaEventRecord)
ULPGATE_DOES_NOTHING(cudaEventSynchronize)
// NOLINTEND(modernize-avoid-variadic-functions)
#undef ULPGATE_DOES_NOTHING

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = nullptr, cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned /*flags*/ = 0) { return *event = nullptr, cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return cudaEventCreate(event); }
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  return *milliseconds = 1, cudaSuccess;
}
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* all, int /*device*/) { return *all = {}, cudaSuccess; }

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  const cudaDeviceProp all;
  const auto narrow = [](std::size_t bytes) { return static_cast<int>(bytes); };
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): in the order of cudaDeviceAttr
  const int values[]{all.maxThreadsPerBlock,
                     all.maxThreadsDim[0],
                     all.maxGridSize[0],
                     all.maxGridSize[1],
                     narrow(all.sharedMemPerBlock),
                     narrow(all.sharedMemPerBlockOptin),
                     narrow(all.sharedMemPerMultiprocessor),
                     all.maxThreadsPerMultiProcessor,
                     all.multiProcessorCount,
                     all.warpSize,
                     all.major,
                     all.minor};
  return *value = values[which], cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel /*kernel*/) {
  return *attributes = {}, cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute which, int value) {
  if (which != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (static_cast<unsigned>(value) > ulpgate::emulation::limits::kSharedBytesOptIn) return cudaErrorInvalidValue;
  return ulpgate::emulation::allow_shared_bytes(reinterpret_cast<const void*>(kernel), value), cudaSuccess;
}

/// By threads and shared memory alone.
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel /*kernel*/, int threads,
                                                          std::size_t shared_bytes) {
  const cudaDeviceProp all;
  const int by_threads = all.maxThreadsPerMultiProcessor / (threads < 64 ? 64 : threads);
  const auto by_memory = static_cast<int>(all.sharedMemPerMultiprocessor / (shared_bytes + 1024));
  return *blocks = by_threads < by_memory ? by_threads : by_memory, cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel kernel, std::size_t shared_bytes = 0,
                                               int most_threads = 0) {
  *threads = most_threads > 0 ? most_threads : cudaDeviceProp().maxThreadsPerBlock;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *threads, shared_bytes);
  return *blocks *= cudaDeviceProp().multiProcessorCount, cudaSuccess;
}

namespace ulpgate::emulation {
template <class T>
cudaError_t allocate_into(T** memory, std::size_t bytes, bool is_for_host_too) {
  *memory = static_cast<T*>(allocate(bytes, "an allocation", is_for_host_too));
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}
}  // namespace ulpgate::emulation

template <class T>
cudaError_t cudaMalloc(T** memory, std::size_t bytes) {
  return ulpgate::emulation::allocate_into(memory, bytes, false);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, std::size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** memory, std::size_t bytes, unsigned /*flags*/ = 0) {
  return ulpgate::emulation::allocate_into(memory, bytes, true);
}
template <class T>
cudaError_t cudaMallocHost(T** memory, std::size_t bytes, unsigned /*flags*/ = 0) {
  return cudaMallocManaged(memory, bytes);
}
template <class T>
cudaError_t cudaHostAlloc(T** memory, std::size_t bytes, unsigned /*flags*/) {
  return cudaMallocManaged(memory, bytes);
}
inline cudaError_t cudaFree(void* memory) {
  return ulpgate::emulation::release(memory) ? cudaSuccess : cudaErrorInvalidValue;
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t /*stream*/) { return cudaFree(memory); }
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

ULPGATE_INTRINSIC cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                                              cudaStream_t /*stream*/ = nullptr) {
  return ulpgate::emulation::host_copy(to, from, bytes), cudaSuccess;
}
ULPGATE_INTRINSIC cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind);
}
ULPGATE_INTRINSIC cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes,
                                              cudaStream_t /*stream*/ = nullptr) {
  return ulpgate::emulation::host_fill(to, byte, bytes), cudaSuccess;
}
ULPGATE_INTRINSIC cudaError_t cudaMemset(void* to, int byte, std::size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes);
}

template <class T>
cudaError_t cudaMallocPitch(T** memory, std::size_t* pitch, std::size_t width, std::size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(memory, *pitch * height);
}
ULPGATE_INTRINSIC cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                           std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  for (std::size_t row = 0; row < height; ++row)
    cudaMemcpy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width, kind);
  return cudaSuccess;
}

template <class T>
ULPGATE_INTRINSIC cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, std::size_t bytes, std::size_t offset = 0,
                                                 cudaMemcpyKind kind = cudaMemcpyDefault) {
  if (offset + bytes > sizeof symbol) return cudaErrorInvalidValue;
  return cudaMemcpy(reinterpret_cast<char*>(&symbol) + offset, from, bytes, kind);
}
template <class T>
ULPGATE_INTRINSIC cudaError_t cudaMemcpyToSymbolAsync(T& symbol, const void* from, std::size_t bytes,
                                                      std::size_t offset, cudaMemcpyKind kind,
                                                      cudaStream_t /*stream*/ = nullptr) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset, kind);
}
template <class T>
ULPGATE_INTRINSIC cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, std::size_t bytes, std::size_t offset = 0,
                                                   cudaMemcpyKind kind = cudaMemcpyDefault) {
  if (offset + bytes > sizeof symbol) return cudaErrorInvalidValue;
  return cudaMemcpy(to, reinterpret_cast<const char*>(&symbol) + offset, bytes, kind);
}
