// A softmax that is sound but for the one fault that ULPGATE_TEST_VARIANT names. Most leave its numbers right. A
// comment marks the line that each finding must name.
#include <algorithm>
#include <array>
#include <string_view>
#include <ulpgate/plugin.cuh>

// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-narrowing-conversions, clang-analyzer-*): everyday CUDA, and its
// faults.
namespace {

constexpr int kThreads = 64;

enum Fault : std::uint8_t {
  kSound,
  kMisaligned,
  kReadPastEnd,
  kWritePastShared,
  kShortDynamic,
  kPastOwnArray,
  kHostPointer,
  kHostReads,
  kFreed,
  kUnwrittenShared,
  kAbsentLane,
  kLoneBarrier,
  kLoneShuffle,
  kNoBarrier,
  kEarlyReuse,
  kLockstep,
  kBlocksRace,
  kEarlyTotal,
  kManyThreads,
  kTallGrid,
  kMuchShared,
  kPastBounds,
};
constexpr std::array<std::string_view, 22> kNames{
    "sound",        "misaligned", "read-past-end", "write-past-shared", "short-dynamic", "past-own-array",
    "host-pointer", "host-reads", "freed",         "unwritten-shared",  "absent-lane",   "lone-barrier",
    "lone-shuffle", "no-barrier", "early-reuse",   "lockstep",          "blocks-race",   "early-total",
    "many-threads", "tall-grid",  "much-shared",   "past-bounds"};

template <class Merge>
__device__ float over_block(float own, Merge merge, Fault fault) {
  extern __shared__ float partial[];
  const int t = threadIdx.x;
  if (fault != kUnwrittenShared || t < kThreads - 1) partial[t] = own;  // short-dynamic no-barrier
  if (fault != kNoBarrier) __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (t < half) partial[t] = merge(partial[t], partial[t + half]);  // unwritten-shared lockstep
    if (fault != kLockstep || half == 1) __syncthreads();
  }
  own = partial[0];
  if (fault != kEarlyReuse) __syncthreads();
  partial[t] = t;  // early-reuse
  return own;
}

__global__ void __launch_bounds__(kThreads) softmax(const float* x, float* y, int n, float* spare, Fault fault) {
  __shared__ float copies[kThreads], total;
  const int t = threadIdx.x;
  x += size_t{blockIdx.x} * n;
  y += size_t{blockIdx.x} * n;
  float top = -INFINITY;
  if (fault == kMisaligned && n >= 4) {
    const float4 four = *reinterpret_cast<const float4*>(x);  // misaligned
    top = max(max(four.x, four.y), max(four.z, four.w));
  }
  for (int k = t; k < n + (fault == kReadPastEnd); k += kThreads) top = fmaxf(top, x[k]);  // read-past-end
  top = over_block(top, [](float a, float b) { return fmaxf(a, b); }, fault);
  float terms[5];
  float sum = 0;
  for (int k = t, kept = 0; k < n; k += kThreads, ++kept) {
    const int place = fault == kPastOwnArray ? kept : kept % 5;
    sum += terms[place] = expf(x[k] - top);  // past-own-array
  }
  copies[t + (fault == kWritePastShared)] = sum;  // write-past-shared
  if (t == 0) total = 0;
  if (fault == kLoneBarrier && t < 32) __syncthreads();  // lone-barrier
  __syncthreads();
  atomicAdd(&total, copies[t]);  // early-total
  if (fault != kEarlyTotal) __syncthreads();
  sum = total;
  if (fault == kLoneShuffle && t % 32 < 16) sum = __shfl_sync(~0U, sum, 0);         // lone-shuffle
  if (fault == kAbsentLane && t % 32 < 16) sum = __shfl_down_sync(0xffff, sum, 1);  // absent-lane
  __syncthreads();
  for (int k = t; k < n; k += kThreads) y[k] = expf(x[k] - top) / sum;
  if (t == 0) spare[fault == kBlocksRace ? 0 : blockIdx.x] = blockIdx.x;  // blocks-race host-pointer freed
}

void launch(Fault fault, const ulpgate::Call<float>& call) {
  if (fault == kHostReads && call.logits[0] == 12345) return;  // host-reads
  std::vector<float> of_host(call.rows);
  float* spare = nullptr;
  ulpgate::require_success(cudaMalloc(&spare, call.rows * sizeof(float)));
  if (fault == kFreed) cudaFree(spare);
  const dim3 grid = fault == kTallGrid && call.rows > 65535 ? dim3(1, call.rows) : dim3(call.rows);
  const bool is_wide = call.classes > 1024;
  const int threads = fault == kManyThreads && is_wide ? call.classes : fault == kPastBounds ? 2 * kThreads : kThreads;
  const size_t floats = fault == kMuchShared ? kThreads + call.classes : kThreads - (fault == kShortDynamic);
  float* given = fault == kHostPointer ? of_host.data() : spare;
  // clang-format off
  softmax<<<grid, threads, 4 * floats>>>(call.logits, call.value, call.classes, given, fault);  // many-threads tall-grid much-shared past-bounds
  // clang-format on
  if (fault != kFreed) cudaFree(spare);
}

}  // namespace
// NOLINTEND(modernize-avoid-c-arrays, bugprone-narrowing-conversions, clang-analyzer-*)

ULPGATE_PLUGIN(plugin) {
  const char* name = std::getenv("ULPGATE_TEST_VARIANT");  // NOLINT(concurrency-mt-unsafe)
  const auto fault = static_cast<Fault>(std::ranges::find(kNames, name != nullptr ? name : "sound") - kNames.begin());
  if (fault >= kNames.size()) throw std::invalid_argument("there is no such variant");
  const auto run = [fault](const ulpgate::Call<float>& call, cudaStream_t /*stream*/) { launch(fault, call); };
  ulpgate::add_cuda<float>(plugin, "softmax", run, ULPGATE_VALUE_ONLY);
}
