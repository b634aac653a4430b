// Max-subtraction as GPU kernels commonly have it: a block for each row, and 16-bit numbers widened to float.
#pragma once

#include <algorithm>

#include "ulpgate/cuda/packs.cuh"
#include "ulpgate/plugin.cuh"

namespace ulpgate::implementations::textbook {

using cuda::detail::narrow;
using cuda::detail::Real;
using cuda::detail::widen;

inline constexpr int kMostThreads = 512;

enum class Op : std::uint8_t {
  softmax,
  log_softmax,
  logsumexp,
  cross_entropy,
  soft_cross_entropy,
  distillation,
  kl_divergence
};

template <class T>
struct Tensors {
  const T* logits;
  const std::int64_t* targets;
  const T* second;
  const T* upstream;
  T* value;
  T* gradient;
  std::int64_t classes;
};

template <class R, class Term, class Merge>
__device__ R over_row(std::int64_t classes, R own, Term term, Merge merge) {
  __shared__ cuda::detail::Array<R, kMostThreads / 32> of_warps;
  for (std::int64_t k = threadIdx.x; k < classes; k += blockDim.x) own = merge(own, term(k));
  for (int distance = 16; distance > 0; distance /= 2) own = merge(own, __shfl_xor_sync(~0U, own, distance));
  if (threadIdx.x % 32 == 0) of_warps[static_cast<int>(threadIdx.x / 32)] = own;
  __syncthreads();
  own = of_warps[0];
  for (int warp = 1; warp < static_cast<int>(blockDim.x / 32); ++warp) own = merge(own, of_warps[warp]);
  __syncthreads();
  return own;
}

template <class R, class Term>
__device__ R sum(std::int64_t classes, Term term) {
  return over_row(classes, R{0}, term, [](R a, R b) { return a + b; });
}

template <class T, class Math>
struct Parts {
  using R = Real<T>;

  __device__ Parts(const T* row, std::int64_t classes) : logits(row) {
    const auto logit = [&](std::int64_t k) { return widen(row[k]); };
    max = over_row(classes, R{-INFINITY}, logit, [](R a, R b) { return fmax(a, b); });
    if (isinf(max)) max = 0;
    total = sum<R>(classes, [&](std::int64_t k) { return Math::exp(shifted(k)); });
    log_sum = Math::log(total);
  }

  [[nodiscard]] __device__ R shifted(std::int64_t k) const { return widen(logits[k]) - max; }
  [[nodiscard]] __device__ R softmax(std::int64_t k) const { return Math::divide(Math::exp(shifted(k)), total); }
  [[nodiscard]] __device__ R log_softmax(std::int64_t k) const { return shifted(k) - log_sum; }
  /// What a backward pass through log_softmax uses for the probability.
  [[nodiscard]] __device__ R exp_log_softmax(std::int64_t k) const { return Math::exp(log_softmax(k)); }

  const T* logits;
  R max = 0;
  R total = 0;
  R log_sum = 0;
};

template <class T, class Math, Op kOp>
__global__ void __launch_bounds__(kMostThreads) row_kernel(Tensors<T> all) {
  using R = Real<T>;
  using Class = std::int64_t;
  const Class classes = all.classes;
  const std::int64_t start = blockIdx.x * classes;
  const Parts<T, Math> z(all.logits + start, classes);
  const auto write = [&](T* output, auto entry) {
    for (Class k = threadIdx.x; k < classes; k += blockDim.x) output[start + k] = narrow<T>(entry(k));
  };
  const auto finish = [&](R loss, auto entry) {
    if (threadIdx.x == 0) all.value[blockIdx.x] = narrow<T>(loss);
    write(all.gradient, [&, v = widen(all.upstream[blockIdx.x])](Class k) { return entry(k) * v; });
  };
  // sum(weight (offset - log q))
  const auto finish_weighted = [&](auto weight, auto offset) {
    const R mass = sum<R>(classes, weight);
    const auto term = [&](Class k) { return weight(k) == 0 ? R{0} : weight(k) * (offset(k) - z.log_softmax(k)); };
    finish(sum<R>(classes, term), [&](Class k) { return z.exp_log_softmax(k) * mass - weight(k); });
  };
  const auto v = [&](Class k) { return widen(all.upstream[start + k]); };

  if constexpr (kOp == Op::softmax) {
    const R mean = sum<R>(classes, [&](Class k) { return z.softmax(k) * v(k); });
    write(all.value, [&](Class k) { return z.softmax(k); });
    write(all.gradient, [&](Class k) { return z.softmax(k) * (v(k) - mean); });
  } else if constexpr (kOp == Op::log_softmax) {
    const R total = sum<R>(classes, v);
    write(all.value, [&](Class k) { return z.log_softmax(k); });
    write(all.gradient, [&](Class k) { return v(k) - z.exp_log_softmax(k) * total; });
  } else if constexpr (kOp == Op::logsumexp) {
    finish(z.max + z.log_sum, [&](Class k) { return z.softmax(k); });
  } else if constexpr (kOp == Op::cross_entropy) {
    const Class target = all.targets[blockIdx.x];
    finish(0 - z.log_softmax(target), [&](Class k) { return z.exp_log_softmax(k) - (k == target ? R{1} : R{0}); });
  } else if constexpr (kOp == Op::soft_cross_entropy) {
    finish_weighted([&](Class k) { return widen(all.second[start + k]); }, [](Class) { return R{0}; });
  } else {
    const Parts<T, Math> y(all.second + start, classes);
    finish_weighted([&](Class k) { return y.softmax(k); },
                    [&](Class k) { return kOp == Op::kl_divergence ? y.log_softmax(k) : R{0}; });
  }
}

template <class T, class Math, Op kOp>
void launch(const Call<T>& call, cudaStream_t stream) {
  const auto threads = static_cast<unsigned>(std::min<std::int64_t>((call.classes + 127) / 128 * 32, kMostThreads));
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(call.rows)), dim3(threads), 0, stream, nullptr, 0};
  const Tensors<T> all{call.logits, call.targets, call.second, call.upstream, call.value, call.gradient, call.classes};
  require_success(cudaLaunchKernelEx(&config, row_kernel<T, Math, kOp>, all));
}

template <class T, class Math>
void add_all(Plugin& plugin) {
  add_cuda<T>(plugin, "softmax", launch<T, Math, Op::softmax>);
  add_cuda<T>(plugin, "log_softmax", launch<T, Math, Op::log_softmax>);
  add_cuda<T>(plugin, "logsumexp", launch<T, Math, Op::logsumexp>);
  add_cuda<T>(plugin, "cross_entropy", launch<T, Math, Op::cross_entropy>);
  add_cuda<T>(plugin, "soft_cross_entropy", launch<T, Math, Op::soft_cross_entropy>);
  add_cuda<T>(plugin, "distillation", launch<T, Math, Op::distillation>);
  add_cuda<T>(plugin, "kl_divergence", launch<T, Math, Op::kl_divergence>);
}

}  // namespace ulpgate::implementations::textbook
