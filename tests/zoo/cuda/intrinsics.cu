// Lets the tests call CUDA's built-in functions. nvcc builds it too, for those that run on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>

// NOLINTBEGIN(bugprone-narrowing-conversions, modernize-avoid-c-arrays)
namespace {

__global__ void exchange(unsigned* all) {
  const unsigned lane = threadIdx.x;
  const unsigned results[]{
      __shfl_sync(~0U, lane, 11, 8),      __shfl_up_sync(~0U, lane, 3, 16),
      __shfl_down_sync(~0U, lane, 3, 16), __shfl_xor_sync(~0U, lane, 20, 16),
      __ballot_sync(~0U, lane % 3 == 0),  static_cast<unsigned>(__syncthreads_count(lane < 5)),
      lane < 7 ? __activemask() : 0,      __reduce_max_sync(lane < 16 ? 0xffffU : 0xffff0000U, lane)};
  for (unsigned k = 0; k < 8; ++k) all[32 * k + lane] = results[k];
}

__global__ void approximate(const float* x, float* y, int count) {
  for (int k = 0; k < count; ++k) {
    const float results[]{__expf(x[k]), __exp10f(x[k]), __logf(x[k]), __log2f(x[k]), __fdividef(3, x[k]), rsqrtf(x[k])};
    for (int function = 0; function < 6; ++function) y[function * count + k] = results[function];
  }
}

template <class T>
T* managed(const T* from, int count) {
  T* copy = nullptr;
  cudaMallocManaged(&copy, count * sizeof(T));
  return std::copy_n(from, count, copy) - count;
}

template <class... Vectors>
void note_layouts(unsigned short* all) {
  ((*all++ = sizeof(Vectors), *all++ = alignof(Vectors)), ...);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void run_exchange(unsigned* all) {
  unsigned* copy = managed(all, 8 * 32);
  exchange<<<1, 32>>>(copy);
  cudaMemcpy(all, copy, sizeof(unsigned) * 8 * 32, cudaMemcpyDeviceToHost);
}

void run_approximate(const float* x, float* y, int count) {
  float* copy = managed(y, 6 * count);
  approximate<<<1, 1>>>(managed(x, count), copy, count);
  cudaMemcpy(y, copy, sizeof(float) * 6 * count, cudaMemcpyDeviceToHost);
}

void run_narrow(const float* x, unsigned short* all, int count) {
  note_layouts<char4, short2, int3, uint4, longlong2, float2, float3, float4, double2, __half2, __nv_bfloat162>(all);
  all += 32;
  for (int k = 1; k < count; ++k) {
    const __half a = __float2half(x[k - 1]), b = __float2half(x[k]);
    for (const __half result : {b, __float2half_rd(x[k]), __float2half_ru(x[k]), __float2half_rz(x[k]), __hadd(a, b),
                                __hmul(a, b), __hmax(a, b), __hmin(a, b)})
      *all++ = __half_as_ushort(result);
    const __nv_bfloat16 c = __float2bfloat16(x[k - 1]), d = __float2bfloat16(x[k]);
    for (const __nv_bfloat16 result :
         {d, __float2bfloat16_rd(x[k]), __float2bfloat16_ru(x[k]), __float2bfloat16_rz(x[k]), __hadd(c, d),
          __hmul(c, d), __hmax(c, d), __hmin(c, d)})
      *all++ = __bfloat16_as_ushort(result);
  }
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-narrowing-conversions, modernize-avoid-c-arrays)
