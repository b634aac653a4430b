// Every op on rows with options and reductions, on a GPU. It needs this folder and ../fixed.hpp.
//
// Types and tensors are as in fixed.cuh, and so are most kernels. A soft cap, `jsd`, and labels that have weights or
// are both soft and smoothed get those of formulas.cuh, which are slower.
#pragma once

#include "divergences.cuh"
#include "formulas.cuh"
#include "totals.cuh"

namespace ulpgate::cuda {

/// As in PyTorch, `mean` divides `kl_divergence`, `reverse_kl` and `jsd` by rows x classes, and `batchmean` by rows.
enum class Reduction : std::uint8_t { none, sum, mean, batchmean };

/// What the op does not have is null. So may either output be, and a loss's upstream gradient, for ones.
template <class T>
struct Call {
  Op op = Op::softmax;
  std::int64_t rows = 0;
  std::int64_t classes = 0;
  const T* logits = nullptr;
  const std::int64_t* targets = nullptr;
  const T* second = nullptr;    ///< labels or teacher logits
  const T* upstream = nullptr;  ///< shaped like the value
  T* value = nullptr;           ///< one number, under a reduction
  T* gradient = nullptr;
  fixed::Options<T> options;  ///< with the weights in device memory
  Reduction reduction = Reduction::none;
};

namespace detail {

/// `per_row` with those of the options that the op has.
template <class T>
PerRow<T> with_options(PerRow<T> per_row, Op op, std::int64_t classes, const fixed::Options<T>& options) {
  using R = Real<T>;
  per_row.is_squared = options.temperature_squared && op >= Op::soft_cross_entropy && op <= Op::jsd;
  per_row.temperature = Temperature<R>::of(options.temperature, per_row.is_squared);
  per_row.z_loss = static_cast<R>(options.z_loss);
  if (op != Op::cross_entropy) return per_row;
  per_row.ignores = true;
  per_row.ignore_index = options.ignore_index;
  per_row.weight = options.weight;
  per_row.kept = static_cast<R>(1 - options.label_smoothing);
  per_row.share = static_cast<R>(options.label_smoothing / static_cast<double>(classes));
  return per_row;
}

/// Starts the fastest kernel that has these options.
template <class T>
cudaError_t launch_rows(Op op, const Tensors<T>& tensors, const PerRow<T>& per_row, const fixed::Options<T>& options,
                        cudaStream_t stream) {
  const auto tuned = [&](auto kernel) { return launch<T, decltype(kernel)>(tensors, per_row, stream); };
  const bool is_smoothed = options.label_smoothing != 0;
  const bool is_weighted = options.weight != nullptr;
  if (options.softcap == 0) {
    if (op == Op::softmax) return tuned(Softmax{});
    if (op == Op::log_softmax) return tuned(LogSoftmax{});
    if (op == Op::logsumexp) return tuned(LogSumExp{});
    if (op == Op::entropy) return tuned(Entropy{});
    if (op == Op::cross_entropy && !is_smoothed) return tuned(CrossEntropy{});
    if (op == Op::cross_entropy && !is_weighted) return tuned(SoftCrossEntropy<Second::ones>{});
    if (op == Op::soft_cross_entropy && !is_smoothed && !is_weighted) return tuned(SoftCrossEntropy<Second::weights>{});
    if (op == Op::distillation) return tuned(Distillation<Divergence::cross_entropy>{});
    if (op == Op::kl_divergence || (op == Op::jsd && options.beta == 0))
      return tuned(Distillation<Divergence::forward>{});
    if (op == Op::reverse_kl || (op == Op::jsd && options.beta == 1)) return tuned(Distillation<Divergence::reverse>{});
  }
  fixed::Options<T> own = options;
  own.temperature_squared = per_row.is_squared;
  return launch_formulas(op, tensors, per_row, own, stream);
}

}  // namespace detail

/// Starts one kernel on `stream`, or up to three for a reduction, and does not wait.
template <class T>
cudaError_t run(const Call<T>& call, cudaStream_t stream) {
  using namespace detail;
  const bool is_loss = call.op > Op::log_softmax;
  if (call.rows < 1 || call.classes < 1 || (call.reduction != Reduction::none && !is_loss))
    return cudaErrorInvalidValue;
  const Tensors<T> tensors{
      call.logits, is_loss ? call.second : call.upstream, is_loss ? nullptr : call.value, call.gradient, call.rows,
      call.classes};
  const PerRow<T> arrays = is_loss ? PerRow<T>{call.value, call.upstream, false, call.targets} : PerRow<T>{};
  const PerRow<T> per_row = with_options(arrays, call.op, call.classes, call.options);
  const auto start_rows = [&](const PerRow<T>& each) {
    return launch_rows(call.op, tensors, each, call.options, stream);
  };
  if (call.reduction == Reduction::none) return start_rows(per_row);

  const bool is_over_elements = call.op >= Op::kl_divergence && call.op <= Op::jsd;
  const std::int64_t divisor = call.reduction == Reduction::sum         ? 1
                               : call.reduction == Reduction::batchmean ? call.rows
                               : is_over_elements                       ? call.rows * call.classes
                                                                        : 0;
  Total total{static_cast<double>(divisor), call.rows, nullptr};
  cudaError_t status = cudaMallocAsync(&total.memory, total.bytes(), stream);
  if (status != cudaSuccess) return status;
  status = reduce(per_row, call.rows, call.classes, total, stream, start_rows);
  const cudaError_t freed = cudaFreeAsync(total.memory, stream);
  return status != cudaSuccess ? status : freed;
}

}  // namespace ulpgate::cuda
