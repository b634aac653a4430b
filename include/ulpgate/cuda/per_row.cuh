// What a call has for each row beside the logits: its target, upstream gradient and loss, and its options.
#pragma once

#include "packs.cuh"

namespace ulpgate::cuda::detail {

template <class R>
struct Temperature {
  R cooling = 1;      ///< its inverse
  R rate = kLogE<R>;  ///< exp(x / temperature) is power(x rate)
  R factor = 1;       ///< of the loss

  /// Each number is rounded once, if `Number` is double.
  template <class Number>
  __host__ __device__ static Temperature of(Number temperature, bool is_squared) {
    return {static_cast<R>(1 / temperature), static_cast<R>(static_cast<Number>(kExactLogE<R>) / temperature),
            is_squared ? static_cast<R>(temperature * temperature) : R{1}};
  }
};

/// What a mean finds before its rows are computed.
struct Ledger {
  double divisor;
  double z_loss_scale;  ///< the z-loss's mean is over the rows that count, whatever their weights
};

/// The numbers of one row.
template <class R>
struct Given : Temperature<R> {
  std::int64_t target;
  R upstream;  ///< of a loss
  R weight;    ///< of the target
  R kept;      ///< 1 - smoothing
  R share;     ///< smoothing / classes
  R z_loss;
};

/// The defaults leave every option off. A pointer that is null is left out.
template <class T>
struct PerRow {
  using R = Real<T>;

  void* values = nullptr;           ///< one number, under a reduction
  const void* upstreams = nullptr;  ///< ones, if null
  bool are_wide = false;            ///< whether those two hold R rather than T
  const void* targets = nullptr;
  bool are_targets_32_bit = false;
  bool has_one_upstream = false;
  bool ignores = false;
  std::int64_t ignore_index = 0;
  const std::uint8_t* mask = nullptr;  ///< 0 for a row that is ignored
  const T* weight = nullptr;           ///< for each class
  Temperature<R> temperature;
  const R* temperatures = nullptr;  ///< in its place
  bool is_squared = false;
  R kept = 1;
  R share = 0;
  R z_loss = 0;
  double divisor = 1;
  Ledger* ledger = nullptr;  ///< in its place
  double* terms = nullptr;   ///< where the losses go, under a reduction

  [[nodiscard]] __device__ std::int64_t target(std::int64_t row) const {
    if (targets == nullptr) return 0;
    return are_targets_32_bit ? static_cast<const std::int32_t*>(targets)[row]
                              : static_cast<const std::int64_t*>(targets)[row];
  }

  [[nodiscard]] __device__ bool counts(std::int64_t row) const {
    return (mask == nullptr || mask[row] != 0) && !(ignores && target(row) == ignore_index);
  }

  [[nodiscard]] __device__ bool strays(std::int64_t row, std::int64_t classes) const {
    return target(row) < 0 || target(row) >= classes;
  }

  [[nodiscard]] __device__ R upstream(std::int64_t row) const {
    const std::int64_t at = has_one_upstream ? 0 : row;
    R given = 1;
    if (upstreams != nullptr)
      given = are_wide ? static_cast<const R*>(upstreams)[at] : widen(static_cast<const T*>(upstreams)[at]);
    return has_one_upstream ? given / static_cast<R>(ledger != nullptr ? ledger->divisor : divisor) : given;
  }

  /// Of a row that counts and does not stray.
  [[nodiscard]] __device__ Given<R> given(std::int64_t row) const {
    return {temperatures != nullptr ? Temperature<R>::of(temperatures[row], is_squared) : temperature,
            target(row),
            upstream(row),
            weight != nullptr ? widen(weight[target(row)]) : R{1},
            kept,
            share,
            z_loss != 0 && ledger != nullptr ? static_cast<R>(z_loss * ledger->z_loss_scale) : z_loss};
  }

  /// The loss, and every entry of the gradient, of any other row. Padding often has a target that is no class, and
  /// the caller discards its loss.
  [[nodiscard]] __device__ Array<R, 2> stand_ins(std::int64_t row) const {
    if (!counts(row)) return {0, 0};
    return {NAN, upstream(row) == 0 ? R{0} : R{NAN}};
  }

  __device__ void write_value(std::int64_t at, R value) const {
    if (are_wide) {
      static_cast<R*>(values)[at] = value;
    } else {
      static_cast<T*>(values)[at] = narrow<T>(value);
    }
  }

  __device__ void finish(std::int64_t row, R loss) const {
    if (terms != nullptr) {
      terms[row] = loss;
    } else if (values != nullptr) {
      write_value(row, loss);
    }
  }
};

}  // namespace ulpgate::cuda::detail
