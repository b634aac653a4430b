// A CUDA kernel as a plugin. Add --emulate where there is no GPU:
//   ulpgate check examples/my_softmax.cu
#include <ulpgate/plugin.cuh>

// A warp for each row, with the maximum and the sum in one pass. It has a common fault, which ulpgate finds.
__global__ void online_softmax(const float* logits, float* value, std::int64_t classes) {
  logits += blockIdx.x * classes;
  value += blockIdx.x * classes;
  float max = -INFINITY;
  float sum = 0;
  for (std::int64_t k = threadIdx.x; k < classes; k += 32) {
    const float higher = fmaxf(max, logits[k]);
    sum = sum * expf(max - higher) + expf(logits[k] - higher);
    max = higher;
  }
  float row_max = max;
  for (int lanes = 16; lanes > 0; lanes /= 2) row_max = fmaxf(row_max, __shfl_xor_sync(~0U, row_max, lanes));
  sum *= expf(max - row_max);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  for (std::int64_t k = threadIdx.x; k < classes; k += 32) value[k] = expf(logits[k] - row_max) / sum;
}

ULPGATE_PLUGIN(plugin) {
  const auto launch = [](const ulpgate::Call<float>& call, cudaStream_t stream) {
    online_softmax<<<call.rows, 32, 0, stream>>>(call.logits, call.value, call.classes);
  };
  ulpgate::add_cuda<float>(plugin, "softmax", launch, ULPGATE_VALUE_ONLY);
}
