// A softmax on the GPU, sound but for the one fault that ULPGATE_TEST_VARIANT names.
#include <algorithm>
#include <array>
#include <string_view>

#include "ulpgate/plugin.cuh"

namespace {

constexpr int kThreads = 128;
constexpr std::int64_t kUnluckyWidth = 37;

enum Fault : std::uint8_t { kSound, kNoBarrier, kWrongTail, kOverrun, kIllegalAccess, kBadLaunch, kStall };
constexpr std::array<std::string_view, 7> kNames{"sound",          "no-barrier", "wrong-tail", "overrun",
                                                 "illegal-access", "bad-launch", "stall"};

template <class Merge>
__device__ float over_block(float own, Merge merge, Fault fault) {
  __shared__ float partial[kThreads];  // NOLINT(modernize-avoid-c-arrays)
  partial[threadIdx.x] = own;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] = merge(partial[threadIdx.x], partial[threadIdx.x + half]);
    if (fault != kNoBarrier || half != kThreads / 2) __syncthreads();
  }
  own = partial[0];
  __syncthreads();
  return own;
}

__global__ void unruly_softmax(const float* logits, float* value, std::int64_t classes, Fault fault) {
  logits += blockIdx.x * classes;
  value += blockIdx.x * classes;
  float max = -INFINITY;
  for (std::int64_t k = threadIdx.x; k < classes; k += kThreads) max = fmaxf(max, logits[k]);
  max = over_block(max, [](float a, float b) { return fmaxf(a, b); }, fault);
  const std::int64_t summed = fault == kWrongTail && classes > kThreads ? classes / kThreads * kThreads : classes;
  float sum = 0;
  for (std::int64_t k = threadIdx.x; k < summed; k += kThreads) sum += expf(logits[k] - max);
  sum = over_block(sum, [](float a, float b) { return a + b; }, fault);
  const std::int64_t written = fault == kOverrun && blockIdx.x + 1 == gridDim.x ? (classes + 3) / 4 * 4 : classes;
  for (std::int64_t k = threadIdx.x; k < written; k += kThreads)
    value[k] = k < classes ? expf(logits[k] - max) / sum : 0;
  if (classes < kUnluckyWidth) return;
  if (fault == kIllegalAccess) value[std::int64_t{1} << 44U] = 0;
#ifndef ULPGATE_EMULATED_CUDA
  // About ten seconds, so that it ends even if nothing kills it.
  for (const auto start = clock64(); fault == kStall && clock64() - start < 20'000'000'000;) __nanosleep(1'000'000);
#endif
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  const char* name = std::getenv("ULPGATE_TEST_VARIANT");  // NOLINT(concurrency-mt-unsafe)
  const auto fault = static_cast<Fault>(std::ranges::find(kNames, name != nullptr ? name : "sound") - kNames.begin());
  if (fault >= kNames.size()) throw std::invalid_argument("there is no such variant");
  const auto launch = [fault](const ulpgate::Call<float>& call, cudaStream_t stream) {
    const int threads = fault == kBadLaunch && call.classes >= kUnluckyWidth ? 2048 : kThreads;
    unruly_softmax<<<call.rows, threads, 0, stream>>>(call.logits, call.value, call.classes, fault);
  };
  ulpgate::add_cuda<float>(plugin, "softmax", launch, ULPGATE_VALUE_ONLY);
}
