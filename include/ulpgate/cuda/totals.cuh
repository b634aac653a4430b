// Sums and means over rows. One block adds them up in double, so a total has the same bits every time.
#pragma once

#include "launch.cuh"

namespace ulpgate::cuda::detail {

inline Shape one_block_for(std::int64_t count) { return count > 256 ? Shape{kMostThreads, 10, 0} : Shape{kWarp, 5, 0}; }

/// The total of `term(k)` for k below `count`, in every thread of one block.
template <class Term>
__device__ auto block_total(const Shape& shape, std::int64_t count, Term term) {
  Team team(shape);
  decltype(term(count)) own{};
#pragma unroll 4
  for (std::int64_t k = team.rank(); k < count; k += shape.team()) own = own + term(k);
  return team.reduce(own, [](const auto& a, const auto& b) { return a + b; });
}

template <class T>
__global__ void __launch_bounds__(kMostThreads)
    find_divisor(PerRow<T> per_row, std::int64_t rows, std::int64_t classes, Shape shape) {
  const bool is_weighted = per_row.targets != nullptr && per_row.weight != nullptr;
  const Array<double, 2> totals = block_total(shape, rows, [&](std::int64_t row) {
    if (!per_row.counts(row)) return Array<double, 2>{};
    const bool has_weight = is_weighted && !per_row.strays(row, classes);
    return Array<double, 2>{1, has_weight ? widen(per_row.weight[per_row.target(row)]) : 1};
  });
  if (threadIdx.x == 0) *per_row.ledger = {totals[1], totals[1] / totals[0]};
}

template <class T>
__global__ void __launch_bounds__(kMostThreads) add_up(PerRow<T> per_row, std::int64_t terms, Shape shape) {
  const double total = block_total(shape, terms, [&](std::int64_t k) { return per_row.terms[k]; });
  const double divisor = per_row.ledger != nullptr ? per_row.ledger->divisor : per_row.divisor;
  if (threadIdx.x == 0) per_row.write_value(0, static_cast<Real<T>>(total / divisor));
}

/// How the rows' losses become one number.
struct Total {
  double divisor;      ///< 0 for the number of rows that count, or their targets' weights
  std::int64_t terms;  ///< how many the kernel leaves
  void* memory;        ///< on the device, of `bytes()`

  [[nodiscard]] std::size_t bytes() const { return sizeof(Ledger) + sizeof(double) * static_cast<std::size_t>(terms); }
};

/// Starts the kernels of a reduction around that of `start_rows(per_row)`.
template <class T, class Start>
cudaError_t reduce(PerRow<T> per_row, std::int64_t rows, std::int64_t classes, const Total& total, cudaStream_t stream,
                   Start start_rows) {
  auto* ledger = static_cast<Ledger*>(total.memory);
  per_row.has_one_upstream = true;
  per_row.divisor = total.divisor != 0 ? total.divisor : static_cast<double>(rows);
  if (per_row.values != nullptr) per_row.terms = reinterpret_cast<double*>(ledger + 1);
  cudaError_t status = cudaSuccess;
  if (total.divisor == 0 && (per_row.targets != nullptr || per_row.mask != nullptr)) {
    per_row.ledger = ledger;
    const Shape shape = one_block_for(rows);
    status = start(find_divisor<T>, 1, shape, 0, stream, per_row, rows, classes, shape);
  }
  if (status == cudaSuccess) status = start_rows(per_row);
  if (status != cudaSuccess || per_row.values == nullptr) return status;
  const Shape shape = one_block_for(total.terms);
  return start(add_up<T>, 1, shape, 0, stream, per_row, total.terms, shape);
}

}  // namespace ulpgate::cuda::detail
