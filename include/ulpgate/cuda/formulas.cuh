// The formulas of ../fixed.hpp on a GPU, for what ops.cuh lacks. They read a row several times, a number at a time.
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
  entropy,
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

template <class T, class Row>
__device__ Real<T> loss_of(Op op, Row& row, const T* second, std::int64_t target, Real<T> upstream) {
  switch (op) {
    case Op::cross_entropy:
      return row.cross_entropy(target, upstream);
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
    case Op::entropy:
      return row.entropy(upstream);
    default:
      return row.logsumexp(upstream);
  }
}

template <class T>
__global__ void __launch_bounds__(kMostThreads)
    each_row_by_formulas(Op op, Tensors<T> all, PerRow<T> per_row, fixed::Options<T> options, Shape shape) {
  const Crew<T> crew(shape);
  const std::int64_t number = crew.team.number();
  if (number >= all.rows) return;  // never part of a team
  const Tensors<T> own = all.row(number);
  if (skip_row(per_row, own, crew.team, shape)) return;
  if (per_row.ledger != nullptr) options.z_loss *= per_row.ledger->z_loss_scale;
  if (per_row.temperatures != nullptr) options.temperature = per_row.temperatures[number];
  fixed::detail::Row<T, Crew<T>> row(crew, static_cast<std::size_t>(all.classes), own.logits, own.gradient, options);
  if (op <= Op::log_softmax) return row.softmax(op == Op::log_softmax, own.value, own.second);
  const Real<T> loss = loss_of(op, row, own.second, per_row.target(number), per_row.upstream(number));
  if (crew.leads()) per_row.finish(number, loss);
}

template <class T>
cudaError_t launch_formulas(Op op, const Tensors<T>& tensors, const PerRow<T>& per_row,
                            const fixed::Options<T>& options, cudaStream_t stream) {
  const Shape shape = shape_for((tensors.classes + 3) / 4, 1, {1, 0});
  return start(each_row_by_formulas<T>, tensors.rows, shape, 0, stream, op, tensors, per_row, options, shape);
}

}  // namespace detail
}  // namespace ulpgate::cuda
