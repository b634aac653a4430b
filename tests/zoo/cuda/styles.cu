// Sound softmax kernels in the styles that people write. ULPGATE_TEST_VARIANT names one.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cub/cub.cuh>
#include <map>
#include <ulpgate/plugin.cuh>

// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-narrowing-conversions): everyday CUDA.
namespace styles {

namespace cg = cooperative_groups;
using Call = ulpgate::Call<float>;
constexpr int kThreads = 256;
constexpr unsigned kAllLanes = 0xffffffff;

struct Greater {
  __device__ float operator()(float a, float b) const { return max(a, b); }
};
struct Plus {
  __device__ float operator()(float a, float b) const { return a + b; }
};

/// `reduce(own, merge, neutral)` gives each of the row's `threads` the result.
template <class T, class Reduce>
__device__ void softmax_row(const T* __restrict__ x, T* __restrict__ y, int n, int rank, int threads, Reduce reduce) {
  float top = -INFINITY;
  for (int k = rank; k < n; k += threads) top = fmaxf(top, static_cast<float>(__ldg(x + k)));
  top = reduce(top, Greater(), -INFINITY);
  float sum = 0;
  for (int k = rank; k < n; k += threads) sum += expf(static_cast<float>(x[k]) - top);
  sum = reduce(sum, Plus(), 0.F);
  for (int k = rank; k < n; k += threads) y[k] = expf(static_cast<float>(x[k]) - top) / sum;
}

template <class Reduce>
__device__ void row_of_block(const float* x, float* y, int n, Reduce reduce) {
  softmax_row(x + size_t{blockIdx.x} * n, y + size_t{blockIdx.x} * n, n, threadIdx.x, blockDim.x, reduce);
}

template <class Merge>
__device__ float over_warp(float own, Merge merge) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    own = merge(own, __shfl_xor_sync(kAllLanes, own, distance));
  return own;
}

template <int kSize>
__global__ void __launch_bounds__(kSize) tree(const float* x, float* y, int n) {
  __shared__ float partial[kSize];
  row_of_block(x, y, n, [](float own, auto merge, float /*neutral*/) {
    partial[threadIdx.x] = own;
    __syncthreads();
    for (unsigned half = kSize / 2; half > 0; half /= 2) {
      if (threadIdx.x < half) partial[threadIdx.x] = merge(partial[threadIdx.x], partial[threadIdx.x + half]);
      __syncthreads();
    }
    own = partial[0];
    __syncthreads();
    return own;
  });
}

/// Its last warp needs no barrier of the block.
__global__ void dynamic_tree(const float* x, float* y, int n) {
  extern __shared__ __align__(16) unsigned char memory[];
  volatile float* partial = reinterpret_cast<float*>(memory);
  row_of_block(x, y, n, [&](float own, auto merge, float /*neutral*/) {
    partial[threadIdx.x] = own;
    __syncthreads();
    for (unsigned half = 32; half > 0 && threadIdx.x < 32; half /= 2) {
      own = merge(own, partial[threadIdx.x + half]);
      __syncwarp();
      partial[threadIdx.x] = own;
      __syncwarp();
    }
    __syncthreads();
    own = partial[0];
    __syncthreads();
    return own;
  });
}

/// A warp for each row, in a grid and blocks of three dimensions. Those past the last row return.
template <class T>
__global__ void warps(const T* x, T* y, int rows, int n, const float* unused) {
  const size_t row = ((blockIdx.x * gridDim.y + blockIdx.y) * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y;
  if (row >= static_cast<size_t>(rows) || unused != nullptr) return;
  softmax_row(x + row * n, y + row * n, n, threadIdx.x, 32,
              [](float own, auto merge, float /*neutral*/) { return over_warp(own, merge); });
}

/// Every thread stores the same result.
__global__ void two_levels(const float* x, float* y, int n) {
  __shared__ float of_warps[32], all;
  row_of_block(x, y, n, [&](float own, auto merge, float neutral) {
    for (int distance = 16; distance > 0; distance /= 2) own = merge(own, __shfl_down_sync(kAllLanes, own, distance));
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
    __syncthreads();
    all = over_warp(threadIdx.x % 32 < blockDim.x / 32 ? of_warps[threadIdx.x % 32] : neutral, merge);
    __syncthreads();
    return all;
  });
}

__global__ void with_cub(const float* x, float* y, int n) {
  using Reduce = cub::BlockReduce<float, 96>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float all;
  row_of_block(x, y, n, [](float own, auto merge, float /*neutral*/) {
    own = Reduce(storage).Reduce(own, merge);
    if (threadIdx.x == 0) all = own;
    __syncthreads();
    return all;
  });
}

__global__ void with_tiles(const float* x, float* y, int rows, int n) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  const size_t row = blockIdx.x * tile.meta_group_size() + tile.meta_group_rank();
  if (row >= static_cast<size_t>(rows)) return;
  softmax_row(x + row * n, y + row * n, n, tile.thread_rank(), tile.size(),
              [&](float own, auto merge, float /*neutral*/) { return cg::reduce(tile, own, merge); });
}

__device__ void atomicMax(float* place, float value) {
  int* bits = reinterpret_cast<int*>(place);
  for (int seen = *bits, expected = ~seen; seen != expected && __int_as_float(seen) < value;) {
    expected = seen;
    seen = atomicCAS(bits, expected, __float_as_int(value));
  }
}

enum Pass : std::uint8_t { kStart, kMaximum, kSum, kDivide };

/// Two blocks share each row, through global memory.
__global__ void in_passes(const float* x, float* y, int n, float2* totals, Pass pass) {
  float2& row = totals[blockIdx.x];
  if (pass == kStart) row = make_float2(-INFINITY, 0);
  float own = pass == kMaximum ? -INFINITY : 0;
  for (size_t k = blockIdx.y * blockDim.x + threadIdx.x; k < static_cast<size_t>(n); k += gridDim.y * blockDim.x) {
    const size_t at = size_t{blockIdx.x} * n + k;
    if (pass == kMaximum) own = max(own, x[at]);
    if (pass == kSum) own += expf(x[at] - row.x);
    if (pass == kDivide) y[at] = expf(x[at] - row.x) / row.y;
  }
  if (pass == kMaximum) atomicMax(&row.x, own);
  if (pass == kSum) atomicAdd(&row.y, own);
}

/// Vectors where a row is aligned, and the fast functions.
__global__ void with_vectors(const float* x, float* y, int n) {
  x += size_t{blockIdx.x} * n;
  y += size_t{blockIdx.x} * n;
  const int packs = __all_sync(__activemask(), n % 4 == 0) != 0 ? n / 4 : 0;
  float top = -INFINITY;
  for (int k = threadIdx.x; k < packs; k += 32) {
    const float4 four = reinterpret_cast<const float4*>(x)[k];
    top = max(max(top, max(four.x, four.y)), max(four.z, four.w));
  }
  for (int k = 4 * packs + threadIdx.x; k < n; k += 32) top = max(top, x[k]);
  top = over_warp(top, Greater());
  float sum = 0;
  for (int k = threadIdx.x; k < n; k += 32) sum += __expf(x[k] - top);
  sum = over_warp(sum, Plus());
  for (int k = threadIdx.x; k < n; k += 32) y[k] = __fdividef(__expf(x[k] - top), sum);
}

/// The maximum is exact in 16 bits, and is taken there, in pairs.
template <class T, class Pair>
__global__ void with_pairs(const T* x, T* y, int n) {
  x += size_t{blockIdx.x} * n;
  y += size_t{blockIdx.x} * n;
  Pair tops(x[n - 1], x[0]);
  const int lead = reinterpret_cast<std::uintptr_t>(x) % sizeof(Pair) / sizeof(T);
  for (int k = lead + 2 * threadIdx.x; k + 1 < n; k += 64) tops = __hmax2(tops, *reinterpret_cast<const Pair*>(x + k));
  for (int distance = 16; distance > 0; distance /= 2) tops = __hmax2(tops, __shfl_xor_sync(kAllLanes, tops, distance));
  const float top = max(__low2float(tops), __high2float(tops));
  float sum = 0;
  for (int k = threadIdx.x; k < n; k += 32) sum += expf(static_cast<float>(x[k]) - top);
  sum = over_warp(sum, Plus());
  for (int k = threadIdx.x; k < n; k += 32) y[k] = expf(static_cast<float>(x[k]) - top) / sum;
}

void run_in_passes(const Call& call, cudaStream_t stream) {
  float2* totals = nullptr;
  ulpgate::require_success(cudaMallocAsync(&totals, call.rows * sizeof(float2), stream));
  for (const Pass pass : {kStart, kMaximum, kSum, kDivide})
    in_passes<<<dim3(call.rows, 2), 32, 0, stream>>>(call.logits, call.value, call.classes, totals, pass);
  ulpgate::require_success(cudaFreeAsync(totals, stream));
}

template <class T, class Pair>
void run_with_pairs(const ulpgate::Call<T>& call, cudaStream_t stream) {
  with_pairs<T, Pair><<<call.rows, 32, 0, stream>>>(call.logits, call.value, call.classes);
}

}  // namespace styles

#define LAUNCH(kernel, ...) \
  [](const Call& call, cudaStream_t) { kernel<<<call.rows, __VA_ARGS__>>>(call.logits, call.value, call.classes); }

ULPGATE_PLUGIN(plugin) {
  using namespace styles;
  const std::map<std::string, void (*)(const Call&, cudaStream_t)> launches{
      {"tree", LAUNCH(styles::tree<kThreads>, kThreads)},
      {"dynamic-tree", LAUNCH(dynamic_tree, 64, 64 * sizeof(float))},
      {"two-levels", LAUNCH(two_levels, 128)},
      {"cub", LAUNCH(with_cub, 96)},
      {"vectors", LAUNCH(with_vectors, 32)},
      {"atomics", run_in_passes},
      {"warps",
       [](const Call& call, cudaStream_t stream) {
         // NOLINTBEGIN(modernize-use-nullptr)
         warps<<<dim3((call.rows + 11) / 12, 3),  //
                 dim3(32, 2, 2), 0, stream>>>(call.logits, call.value, call.rows, call.classes, NULL);
         // NOLINTEND(modernize-use-nullptr)
       }},
      {"tiles", [](const Call& call, cudaStream_t) {
         with_tiles<<<(call.rows + 7) / 8, 64>>>(call.logits, call.value, call.rows, call.classes);
       }}};
  const char* variant = std::getenv("ULPGATE_TEST_VARIANT");  // NOLINT(concurrency-mt-unsafe)
  const std::string name = variant != nullptr ? variant : "tree";
  if (name != "pairs") return ulpgate::add_cuda<float>(plugin, "softmax", launches.at(name), ULPGATE_VALUE_ONLY);
  ulpgate::add_cuda<__half>(plugin, "softmax", run_with_pairs<__half, __half2>, ULPGATE_VALUE_ONLY);
  ulpgate::add_cuda<__nv_bfloat16>(plugin, "softmax", run_with_pairs<__nv_bfloat16, __nv_bfloat162>,
                                   ULPGATE_VALUE_ONLY);
}
// NOLINTEND(modernize-avoid-c-arrays, bugprone-narrowing-conversions)
