// The ops whose elements stand alone, on a GPU. To PerRow, each element is a row.
#pragma once

#include "ulpgate/cuda/options.cuh"

namespace ulpgate::dropins::gpu {

using namespace cuda::detail;

/// All are packed. The weights may be null.
template <class T>
struct Elements {
  bool is_binary;
  std::int64_t size;
  const T* first;
  const T* second;
  const T* weight;
  const T* positive_weight;
  T* gradient;
};

/// -positive log sigmoid(x) - negative log sigmoid(-x), as in elements-inl.h.
template <class R>
__device__ fixed::Element<R> binary_cross_entropy(R x, R positive, R negative) {
  const R against = x > 0 ? negative : positive;
  const R decay = std::exp(-std::fabs(x));
  const R excess = against - (positive + negative) * decay / (1 + decay);
  return {(positive + negative) * std::log1p(decay) + weighted(against, std::fabs(x)), x > 0 ? excess : 0 - excess};
}

/// Under a reduction, each block leaves one term.
template <class T>
__global__ void __launch_bounds__(kMostThreads) each_element(Elements<T> all, PerRow<T> per_row, Shape shape) {
  using R = Real<T>;
  const R one_upstream = per_row.has_one_upstream ? per_row.upstream(0) : 0;
  double total = 0;
#pragma unroll 2
  for (std::int64_t k = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; k < all.size;
       k += gridDim.x * blockDim.x) {
    const R x = widen(all.first[k]);
    const R y = widen(all.second[k]);
    const R positive = all.positive_weight != nullptr ? y * widen(all.positive_weight[k]) : y;
    const R weight = all.weight != nullptr ? widen(all.weight[k]) : 1;
    const auto [value, slope] = all.is_binary ? binary_cross_entropy<R>(x, positive, 1 - y) : fixed::kl_estimator(x, y);
    const bool counts = per_row.counts(k);
    if (all.gradient != nullptr) {
      const R upstream = per_row.has_one_upstream ? one_upstream : per_row.upstream(k);
      all.gradient[k] = narrow<T>(counts ? slope * upstream * weight : 0);
    }
    if (per_row.terms != nullptr) {
      total += counts ? value * weight : 0;
    } else {
      per_row.finish(k, counts ? value * weight : 0);
    }
  }
  if (per_row.terms == nullptr) return;
  total = Team(shape).reduce(total, [](double a, double b) { return a + b; });
  if (threadIdx.x == 0) per_row.terms[blockIdx.x] = total;
}

inline constexpr Shape kElementsBlock{256, 8, 0};

/// Enough to fill any GPU.
inline std::int64_t blocks_for(std::int64_t elements) { return std::min<std::int64_t>((elements + 255) / 256, 4096); }

}  // namespace ulpgate::dropins::gpu
