// Every op with options and reductions, on a GPU. It needs this folder and ../fixed.hpp, whose formulas it runs.
//
// It reads a row several times and one number at a time, so with no options the functions of fixed.cuh are faster.
// Types and tensors are as there.
#pragma once

#include "../fixed.hpp"
#include "launch.cuh"

namespace ulpgate::cuda {

enum class Op : std::uint8_t {
  softmax,
  log_softmax,
  logsumexp,
  cross_entropy,
  soft_cross_entropy,
  distillation,
  kl_divergence,
  reverse_kl,
  jsd,
};

/// As in PyTorch, `mean` divides the last three ops by rows x classes, and `batchmean` divides by rows.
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

/// A team in the part of fixed::detail::OneThread.
template <class T>
class Crew {
 public:
  using R = Real<T>;

  __device__ explicit Crew(const Shape& shape) : team(shape), step_(static_cast<std::size_t>(shape.team())) {}

  __device__ static R widen(T x) { return detail::widen(x); }
  __device__ static T narrow(R x) { return detail::narrow<T>(x); }
  [[nodiscard]] __device__ bool leads() const { return team.rank() == 0; }

  template <class Term>
  __device__ R sum(std::size_t size, const Term& term) {
    R own = 0;
    for (auto k = static_cast<std::size_t>(team.rank()); k < size; k += step_) own += term(k);
    return team.reduce(own, [](R a, R b) { return a + b; });
  }

  template <class Key>
  __device__ std::size_t first_largest(std::size_t size, const Key& key) {
    struct Best {
      std::size_t at;
      R key;
    };
    Best own{0, key(0)};
    for (auto k = static_cast<std::size_t>(team.rank()); k < size; k += step_) {
      if (key(k) > own.key) own = {k, key(k)};
    }
    const auto better = [](const Best& a, const Best& b) {
      return a.key > b.key || (a.key == b.key && a.at < b.at) ? a : b;
    };
    return team.reduce(own, better).at;
  }

  Team team;

 private:
  std::size_t step_;
};

/// What the three kernels of a reduction hand on. A loss for each row follows it in memory.
struct Ledger {
  double divisor;
  double z_loss;

  template <class R>
  __device__ R* losses() {
    return reinterpret_cast<R*>(this + 1);
  }
};

template <class T>
__global__ void __launch_bounds__(kMostThreads) find_divisor(Call<T> call, Shape shape, Ledger* ledger) {
  Crew<T> crew(shape);
  const bool mean = call.reduction == Reduction::mean;
  auto divisor = static_cast<double>(call.rows * (mean && call.op >= Op::kl_divergence ? call.classes : 1));
  if (mean && call.op == Op::cross_entropy)
    divisor = fixed::detail::divisor_of_mean(crew, static_cast<std::size_t>(call.rows), call.targets, call.options);
  if (crew.leads()) *ledger = {call.reduction == Reduction::sum ? 1 : divisor, call.options.z_loss};
}

template <class T, class Row>
__device__ Real<T> loss_of(Row& row, const Call<T>& call, std::int64_t number, Real<T> upstream) {
  const T* second = call.second != nullptr ? call.second + number * call.classes : nullptr;
  switch (call.op) {
    case Op::cross_entropy:
      return row.cross_entropy(call.targets[number], upstream);
    case Op::soft_cross_entropy:
      return row.soft_cross_entropy(second, upstream);
    case Op::distillation:
      return row.distillation(second, upstream);
    case Op::kl_divergence:
      return row.kl_divergence(second, upstream);
    case Op::reverse_kl:
      return row.reverse_kl(second, upstream);
    case Op::jsd:
      return row.jsd(second, upstream);
    default:
      return row.logsumexp(upstream);
  }
}

template <class T>
__global__ void __launch_bounds__(kMostThreads) each_row_with_options(Call<T> call, Shape shape, Ledger* ledger) {
  const Crew<T> crew(shape);
  const std::int64_t number = crew.team.number();
  if (number >= call.rows) return;  // never part of a team
  const auto of_row = [&](auto* tensor) { return tensor != nullptr ? tensor + number * call.classes : nullptr; };
  if (ledger != nullptr) call.options.z_loss = ledger->z_loss;
  fixed::detail::Row<T, Crew<T>> row(crew, static_cast<std::size_t>(call.classes), of_row(call.logits),
                                     of_row(call.gradient), call.options);
  if (call.op <= Op::log_softmax)
    return row.softmax(call.op == Op::log_softmax, of_row(call.value), of_row(call.upstream));

  Real<T> upstream = call.upstream != nullptr ? widen(call.upstream[ledger != nullptr ? 0 : number]) : 1;
  if (ledger != nullptr) upstream /= static_cast<Real<T>>(ledger->divisor);
  const Real<T> loss = loss_of(row, call, number, upstream);
  if (crew.leads() && ledger != nullptr) ledger->losses<Real<T>>()[number] = loss;
  if (crew.leads() && ledger == nullptr && call.value != nullptr) call.value[number] = narrow<T>(loss);
}

template <class T>
__global__ void __launch_bounds__(kMostThreads) add_rows_up(Call<T> call, Shape shape, Ledger* ledger) {
  Crew<T> crew(shape);
  const Real<T>* losses = ledger->losses<Real<T>>();
  const Real<T> total = crew.sum(static_cast<std::size_t>(call.rows), [&](std::size_t r) { return losses[r]; });
  if (crew.leads()) *call.value = narrow<T>(total / static_cast<Real<T>>(ledger->divisor));
}

template <class T>
cudaError_t start(void (*kernel)(Call<T>, Shape, Ledger*), std::int64_t teams, const Shape& shape, const Call<T>& call,
                  Ledger* ledger, cudaStream_t stream) {
  const std::int64_t blocks = (teams * shape.team() + shape.threads - 1) / shape.threads;
  if (blocks > INT32_MAX) return cudaErrorInvalidValue;
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(blocks)), dim3(static_cast<unsigned>(shape.threads)), 0,
                                  stream};
  return cudaLaunchKernelEx(&config, kernel, call, shape, ledger);
}

}  // namespace detail

/// Starts one kernel on `stream`, or three for a reduction, and does not wait. A total has the same bits every time.
template <class T>
cudaError_t run(const Call<T>& call, cudaStream_t stream) {
  using namespace detail;
  const bool reduces = call.reduction != Reduction::none;
  if (call.rows < 1 || call.classes < 1 || (reduces && call.op <= Op::log_softmax)) return cudaErrorInvalidValue;
  const Shape of_row = shape_for((call.classes + 3) / 4, 1, {1, 0});
  if (!reduces) return start(each_row_with_options<T>, call.rows, of_row, call, nullptr, stream);

  void* memory = nullptr;
  cudaError_t status = cudaMallocAsync(&memory, sizeof(Ledger) + sizeof(Real<T>) * call.rows, stream);
  if (status != cudaSuccess) return status;
  auto* ledger = static_cast<Ledger*>(memory);
  const Shape one_block = call.rows > 1024 ? Shape{1024, 10, 0} : Shape{kWarp, 5, 0};
  status = start(find_divisor<T>, 1, one_block, call, ledger, stream);
  if (status == cudaSuccess) status = start(each_row_with_options<T>, call.rows, of_row, call, ledger, stream);
  if (status == cudaSuccess && call.value != nullptr)
    status = start(add_rows_up<T>, 1, one_block, call, ledger, stream);
  const cudaError_t freed = cudaFreeAsync(memory, stream);
  return status != cudaSuccess ? status : freed;
}

}  // namespace ulpgate::cuda
