// One thread's share of a row. It is read from global memory once and kept in shared memory, as far as that has room.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "team.cuh"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-redundant-declaration)
extern __shared__ uint4 ulpgate_shared_memory[];

namespace ulpgate::cuda::detail {

/// What stands beside the logits. `ones` are weights that need no memory.
enum class Second : std::uint8_t { none, ones, weights, teacher };

/// An output that is null is left out.
template <class T>
struct Tensors {
  const T* logits;
  const T* second;
  T* value;  ///< if it has a number for each class
  T* gradient;
  std::int64_t rows;
  std::int64_t classes;

  [[nodiscard]] __device__ Tensors row(std::int64_t number) const {
    const auto of_row = [&](auto* tensor) { return tensor != nullptr ? tensor + number * classes : nullptr; };
    return {logits + number * classes, of_row(second), of_row(value), of_row(gradient), 1, classes};
  }
};

/// The numbers outside the row, and a class that is skipped, read as masked: a logit of -inf and a weight of 0.
template <class T, Second kSecond>
class Row {
 public:
  using R = Real<T>;
  static constexpr int kSize = kPackSize<T>;
  static constexpr std::int64_t kNone = -1;

  __device__ Row(const Tensors<T>& own, const Shape& shape, const Team& team)
      : team_(team), log2_(shape.team_log2), own_(own) {
    // Packs lie on multiples of 16 bytes, so the first may begin before the row does.
    const int lead = misalignment(own_.logits);
    const auto agrees = [&](const T* other) { return other == nullptr || misalignment(other) == lead; };
    start_ = team.rank() * kSize - lead;
    count_ = packs_starting_before(own_.classes);
    if (agrees(own_.second) && agrees(own_.value) && agrees(own_.gradient))
      whole_ = packs_starting_before(own_.classes - kSize + 1);
    kept_ = count_ < shape.kept ? count_ : shape.kept;
    second_shelf_ = shape.kept;

    for (int i = 0; i < kept_; ++i) {
      keep(shelf(i), own_.logits, i, -INFINITY);
      if (has_second()) keep(shelf(second_shelf_ + i), own_.second, i, second_filler());
    }
    __pipeline_commit();
    team_.assemble();
    __pipeline_wait_prior(0);  // no barrier: a thread reads only what it has kept itself
  }

  [[nodiscard]] __device__ bool has_output() const { return has_gradient() || own_.value != nullptr; }
  [[nodiscard]] __device__ bool has_gradient() const { return own_.gradient != nullptr; }
  [[nodiscard]] __device__ bool has(std::int64_t k) const { return k >= 0 && k < own_.classes; }
  [[nodiscard]] __device__ R logit(std::int64_t k) const { return has(k) ? widen(own_.logits[k]) : R{NAN}; }
  [[nodiscard]] __device__ R second(std::int64_t k) const { return has_second() ? widen(own_.second[k]) : R{0}; }
  [[nodiscard]] __device__ std::int64_t start_of(int i) const { return start_ + (std::int64_t{i} << log2_) * kSize; }

  /// Calls `visit(i, logits, second)` for each of this thread's packs.
  template <class Visit>
  __device__ void each_pack(Visit visit, std::int64_t skipped = kNone) const {
    const int special = pack_holding(skipped);
    for (int i = 0; i < count_; ++i) {
      uint4 logits = i < kept_ ? *shelf(i) : fetch(own_.logits, i, -INFINITY);
      uint4 second{};
      if (has_second()) second = i < kept_ ? *shelf(second_shelf_ + i) : fetch(own_.second, i, second_filler());
      if (kSecond == Second::ones) second = is_whole(i) ? ones() : ones_within<T>(own_.classes, start_of(i));
      if (i == special) {
        const auto place = static_cast<int>(skipped - start_of(i));
        logits = replaced<T>(logits, place, -INFINITY);
        if (has_second() || kSecond == Second::ones) second = replaced<T>(second, place, second_filler());
      }
      visit(i, unpack<T>(logits), unpack<T>(second));
    }
  }

  [[nodiscard]] __device__ Pack<T> logits_of(int i) const {
    return unpack<T>(i < kept_ ? *shelf(i) : fetch(own_.logits, i, -INFINITY));
  }

  template <class Value, class Merge>
  __device__ Value reduce(const Value& value, Merge merge) {
    return team_.reduce(value, merge);
  }

  /// The totals, over all classes but one, of the numbers that `terms(logit, second)` returns.
  template <class Terms>
  __device__ auto sum_without(std::int64_t skipped, Terms terms) {
    decltype(terms(R{}, R{})) sums{};
    each_pack(
        [&](int /*i*/, const Pack<T>& logits, const Pack<T>& second) {
#pragma unroll
          for (int k = 0; k < kSize; ++k) sums = sums + terms(logits[k], second[k]);
        },
        skipped);
    return total(sums);
  }

  template <class Sums>
  __device__ Sums total(const Sums& own) {
    return reduce(own, [](const Sums& a, const Sums& b) { return a + b; });
  }

  /// Writes the value and the gradient that `entries(logit, second)` returns for each class.
  template <class Entries>
  __device__ void write(Entries entries, std::int64_t skipped = kNone) const {
    if (!has_output()) return;
    each_pack(
        [&](int i, const Pack<T>& logits, const Pack<T>& second) {
          Pack<T> value;
          Pack<T> gradient;
#pragma unroll
          for (int k = 0; k < kSize; ++k) {
            const Array<R, 2> both = entries(logits[k], second[k]);
            value[k] = both[0];
            gradient[k] = both[1];
          }
          if (own_.value != nullptr) store(own_.value, i, value);
          if (has_gradient()) store(own_.gradient, i, gradient);
        },
        skipped);
  }

  /// After `write`. The thread that wrote the class replaces it, so the two stores keep their order.
  __device__ void replace(std::int64_t k, R value, R gradient) const {
    if (pack_holding(k) < 0) return;
    if (own_.value != nullptr) own_.value[k] = narrow<T>(value);
    if (has_gradient()) own_.gradient[k] = narrow<T>(gradient);
  }

 private:
  [[nodiscard]] __device__ bool has_second() const { return kSecond > Second::ones && own_.second != nullptr; }
  __device__ static R second_filler() { return kSecond == Second::teacher ? -INFINITY : 0; }
  __device__ static uint4* shelf(int i) { return ulpgate_shared_memory + i * blockDim.x + threadIdx.x; }

  __device__ static uint4 ones() {
    Pack<T> pack;
#pragma unroll
    for (int k = 0; k < kSize; ++k) pack[k] = 1;
    return repack<T>(pack);
  }

  __device__ static int misalignment(const T* row) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(row) % 16 / sizeof(T));
  }

  [[nodiscard]] __device__ int packs_starting_before(std::int64_t end) const {
    return end > start_ ? static_cast<int>(static_cast<std::uint64_t>(end - start_ - 1) / kSize >> log2_) + 1 : 0;
  }

  /// -1 if it is none of this thread's.
  [[nodiscard]] __device__ int pack_holding(std::int64_t k) const {
    const int i = packs_starting_before(k + 1) - 1;
    return has(k) && i >= 0 && k < start_of(i) + kSize ? i : -1;
  }

  [[nodiscard]] __device__ bool is_whole(int i) const { return i < whole_ && (i > 0 || start_ >= 0); }

  __device__ void keep(uint4* place, const T* row, int i, R filler) const {
    if (is_whole(i)) {
      __pipeline_memcpy_async(place, row + start_of(i), sizeof(uint4));
    } else {
      *place = gather(row, own_.classes, start_of(i), filler);
    }
  }

  __device__ uint4 fetch(const T* row, int i, R filler) const {
    return is_whole(i) ? *reinterpret_cast<const uint4*>(row + start_of(i))
                       : gather(row, own_.classes, start_of(i), filler);
  }

  __device__ void store(T* row, int i, const Pack<T>& pack) const {
    if (is_whole(i)) {
      __stwb(reinterpret_cast<uint4*>(row + start_of(i)), repack<T>(pack));
    } else {
      scatter(row, own_.classes, start_of(i), repack<T>(pack));
    }
  }

  Team team_;
  int log2_;
  Tensors<T> own_;
  int start_ = 0;  ///< the class at which this thread's first pack begins
  int count_ = 0;  ///< of this thread's packs
  int whole_ = 0;  ///< how many of them end inside the row, if they can be moved as vectors
  int kept_ = 0;
  int second_shelf_ = 0;
};

}  // namespace ulpgate::cuda::detail
