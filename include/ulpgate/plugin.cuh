// Writes a plugin whose kernels run on a GPU. docs/gpu.md is its manual.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "ulpgate/plugin.hpp"

namespace ulpgate {

template <>
inline constexpr int format_code<__nv_bfloat16> = ULPGATE_BF16;
template <>
inline constexpr int format_code<__half> = ULPGATE_FP16;

/// Throws unless `status` is success. What is the machine's lack and not the kernel's fault counts as not checked.
inline void require_success(cudaError_t status) {
  if (status == cudaSuccess) return;
  const std::string text = std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
  for (const cudaError_t lack : {cudaErrorInsufficientDriver, cudaErrorMemoryAllocation,
                                 cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion}) {
    if (status == lack) throw Unsupported(text);
  }
  throw std::runtime_error(text);
}

/// Offers `launch(const Call<In, Value, Gradient>&, cudaStream_t)` as `op`. The call's pointers are the device's.
/// It need not wait for its kernels, nor look for their errors.
template <class In, class Value = In, class Gradient = In, class Launch>
void add_cuda(Plugin& plugin, std::string op, Launch launch, const Traits& traits = {}) {
  const auto checked = [launch](const Call<In, Value, Gradient>& call) {
    cudaGetLastError();  // that of an earlier call
    launch(call, static_cast<cudaStream_t>(call.raw.stream));
    require_success(cudaGetLastError());
  };
#ifndef ULPGATE_EMULATED_CUDA
  const std::string toolkit =
      "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
  if (!plugin.version.ends_with(toolkit)) plugin.version += (plugin.version.empty() ? "" : ", ") + toolkit;
#endif
  plugin.add<In, Value, Gradient>(std::move(op), checked, traits, ULPGATE_CUDA);
}

/// Calls `visit.template operator()<T>()` for CUDA's type of each format.
template <class Visit>
void for_each_cuda_format(Visit visit) {
  visit.template operator()<double>();
  visit.template operator()<float>();
  visit.template operator()<__nv_bfloat16>();
  visit.template operator()<__half>();
}

}  // namespace ulpgate
