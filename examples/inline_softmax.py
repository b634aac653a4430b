"""A PyTorch extension in KernelBench's form. It lacks a barrier, which ulpgate finds with no GPU:

ulpgate check examples/inline_softmax.py --emulate --op softmax --dtype fp32 --value-only
"""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>

__device__ float over_block(float own, bool adds) {
  __shared__ float partial[64];
  partial[threadIdx.x] = own;
  for (int half = 32; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x >= half) continue;
    const float other = partial[threadIdx.x + half];
    partial[threadIdx.x] = own = adds ? own + other : max(own, other);
  }
  __syncthreads();
  return partial[0];
}

__global__ void softmax_kernel(const float* x, float* y, int n) {
  x += size_t{blockIdx.x} * n;
  y += size_t{blockIdx.x} * n;
  float top = -INFINITY, sum = 0;
  for (int k = threadIdx.x; k < n; k += 64) top = max(top, x[k]);
  top = over_block(top, false);
  for (int k = threadIdx.x; k < n; k += 64) sum += expf(x[k] - top);
  sum = over_block(sum, true);
  for (int k = threadIdx.x; k < n; k += 64) y[k] = expf(x[k] - top) / sum;
}

torch::Tensor softmax_rows(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.device().type() == torch::kCUDA, "x must be on the GPU");
  auto y = torch::empty_like(x);
  if (x.numel() == 0) return y;
  const auto stream = at::cuda::getCurrentCUDAStream();
  softmax_kernel<<<x.size(0), 64, 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}
"""

extension = load_inline(
    "inline_softmax", "torch::Tensor softmax_rows(torch::Tensor x);", cuda_sources=SOURCE, functions=["softmax_rows"]
)


class ModelNew(torch.nn.Module):
    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.scale = torch.tensor(1 / temperature, device="cuda")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not x.is_cuda or x.device.type != "cuda":
            return torch.softmax(x * self.scale, 1)
        return extension.softmax_rows((x * self.scale).contiguous())


def get_init_inputs() -> list[float]:
    return [1.0]
