// Stands in for the CUDA parts of PyTorch's headers: streams, guards, checks of a status, and atomic additions.
#pragma once

#include <ATen/Context.h>
#include <c10/util/Exception.h>

#include "../cuda_bf16.h"

#define C10_CUDA_CHECK(call)                                                                        \
  do {                                                                                              \
    const cudaError_t ulpgate_status = call;                                                        \
    TORCH_CHECK(ulpgate_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(ulpgate_status)); \
  } while (0)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

namespace c10::cuda {

struct CUDAStream {
  operator cudaStream_t() const { return nullptr; }  // NOLINT(google-explicit-constructor): as in PyTorch
  [[nodiscard]] cudaStream_t stream() const { return nullptr; }
  void synchronize() const {}
};

struct CUDAGuard {
  template <class... Device>
  explicit CUDAGuard(const Device&... /*device*/) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;

inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(int /*device*/ = -1) { return {}; }
inline int current_device() { return 0; }
inline void set_device(int /*device*/) {}

}  // namespace c10::cuda

namespace at::cuda {

using namespace c10::cuda;

inline cudaDeviceProp* getCurrentDeviceProperties() {
  static cudaDeviceProp all;
  return &all;
}
inline cudaDeviceProp* getDeviceProperties(int /*device*/) { return getCurrentDeviceProperties(); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

}  // namespace at::cuda

template <class T>
ULPGATE_INTRINSIC T gpuAtomicAdd(T* place, std::type_identity_t<T> value) {
  return ulpgate::emulation::update_atomically(place, false, [=](T old) { return old + value; });
}
