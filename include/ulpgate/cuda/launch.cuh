// Chooses a team for the rows' width, and starts the kernel.
#pragma once

#include <algorithm>

#include "per_row.cuh"
#include "row.cuh"

namespace ulpgate::cuda::detail {

/// Finishes a row that is ignored or whose target strays, without reading its logits, and says whether it was one.
template <class T>
__device__ bool skip_row(const PerRow<T>& per_row, const Tensors<T>& own, const Team& team, const Shape& shape) {
  if (per_row.counts(team.number()) && !per_row.strays(team.number(), own.classes)) return false;
  const Array<Real<T>, 2> stand_ins = per_row.stand_ins(team.number());
  if (team.rank() == 0) per_row.finish(team.number(), stand_ins[0]);
  for (std::int64_t k = team.rank(); own.gradient != nullptr && k < own.classes; k += shape.team())
    own.gradient[k] = narrow<T>(stand_ins[1]);
  return true;
}

template <class T, class Op>
__global__ void __launch_bounds__(kMostThreads) each_row(Tensors<T> tensors, PerRow<T> per_row, Shape shape) {
  const Team team(shape);
  if (team.number() >= tensors.rows) return;                       // never part of a team
  if constexpr (!Op::kValueForEachClass) tensors.value = nullptr;  // so that the compiler knows
  const Tensors<T> own = tensors.row(team.number());
  if (!Op::kValueForEachClass && skip_row(per_row, own, team, shape)) return;
  const Given<Real<T>> given = per_row.given(team.number());
  Row<T, Op::kSecond> row(own, shape, team);
  const Real<T> loss = Op::run(row, given);
  if (!Op::kValueForEachClass && team.rank() == 0) per_row.finish(team.number(), loss);
}

/// What a GPU offers to this kernel.
struct Room {
  int blocks = 1;                ///< in a cluster
  int shared_bytes = 40 * 1024;  ///< for one block
};

// These are the best of a search on an H200, over widths from 1,024 to 262,144.

/// With more, a thread's part in the reductions counts for less, and fewer threads are there to hide latency.
inline constexpr int kMostPacksForEachThread = 16;
/// With more in shared memory, a multiprocessor has no room for 1,024 threads. The rest is read again, mostly from L2.
inline constexpr int kMostKeptPacks = 13;
/// A block's share of a row. With several blocks on a multiprocessor, one loads while another computes.
inline constexpr int kSliceBytes = 64 * 1024;

inline Shape shape_for(std::int64_t packs, int inputs, const Room& room) {
  const std::int64_t bytes = packs * inputs * 16;
  int blocks = 1;
  while (blocks < room.blocks && bytes > std::int64_t{blocks} * kSliceBytes) blocks *= 2;
  int threads = 1;
  while (threads < kWarp && threads < packs) threads *= 2;
  while (threads < kMostThreads / 2 && packs * inputs > std::int64_t{blocks} * threads * kMostPacksForEachThread)
    threads *= 2;
  Shape shape{blocks * threads <= kWarp ? 4 * kWarp : threads, 0, 0};
  while (shape.team() < blocks * threads) ++shape.team_log2;
  const std::int64_t each = (packs + shape.team() - 1) / shape.team();
  const int most = inputs == 1 && each <= kMostPacksForEachThread ? kMostPacksForEachThread : kMostKeptPacks / inputs;
  shape.kept =
      static_cast<int>(std::min<std::int64_t>({each, most, room.shared_bytes / (shape.threads * inputs * 16)}));
  return shape;
}

template <class Kernel>
cudaError_t find_room(Kernel kernel, int device, Room& room) {
  cudaFuncAttributes attributes{};
  cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&room.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  if (status != cudaSuccess) return status;
  room.shared_bytes -= static_cast<int>(attributes.sharedSizeBytes);
  status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, room.shared_bytes);
  // What was compiled for an older GPU has no clusters, whatever it runs on.
  if (status != cudaSuccess || attributes.ptxVersion < 90) return status;
  // A part of a GPU may have fewer than the usual 8. The largest block stands for all.
  const cudaLaunchConfig_t largest{dim3(kMostBlocks), dim3(kMostThreads), static_cast<std::size_t>(room.shared_bytes)};
  int blocks = 1;
  if (cudaOccupancyMaxPotentialClusterSize(&blocks, kernel, &largest) != cudaSuccess) cudaGetLastError();
  while (2 * room.blocks <= std::min(blocks, kMostBlocks)) room.blocks *= 2;
  return cudaSuccess;
}

/// Finding it takes longer than a launch, so each thread remembers it.
template <class T, class Op>
cudaError_t claim_room(Room& room) {
  thread_local Room known;
  thread_local int known_device = -1;
  int device = 0;
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess && device != known_device) status = find_room(each_row<T, Op>, device, known = {});
  known_device = status == cudaSuccess ? device : -1;
  if (status != cudaSuccess) return status;
  room = known;
  // Every time, since a reset of the device undoes it.
  return cudaFuncSetAttribute(each_row<T, Op>, cudaFuncAttributeMaxDynamicSharedMemorySize, room.shared_bytes);
}

/// Starts `teams` teams of this shape.
template <class... Parameters>
cudaError_t start(void (*kernel)(Parameters...), std::int64_t teams, const Shape& shape, std::size_t shared_bytes,
                  cudaStream_t stream, const std::common_type_t<Parameters>&... arguments) {
  const std::int64_t blocks = (teams * shape.team() + shape.threads - 1) / shape.threads;
  if (blocks > INT32_MAX) return cudaErrorInvalidValue;  // over 2^33 rows
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(shape.team() / shape.threads), 1, 1};
  const cudaLaunchConfig_t config{
      dim3(static_cast<unsigned>(blocks)),   dim3(static_cast<unsigned>(shape.threads)), shared_bytes, stream, &cluster,
      shape.team() > shape.threads ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <class T, class Op>
cudaError_t launch(const Tensors<T>& tensors, const PerRow<T>& per_row, cudaStream_t stream) {
  if (tensors.rows < 0 || tensors.classes < 1) return cudaErrorInvalidValue;
  if (tensors.rows == 0) return cudaSuccess;
  constexpr int kSize = kPackSize<T>;
  const bool rows_aligned = reinterpret_cast<std::uintptr_t>(tensors.logits) % 16 == 0 && tensors.classes % kSize == 0;
  const std::int64_t packs = (tensors.classes + (rows_aligned ? 0 : 2 * (kSize - 1))) / kSize;
  const int inputs = tensors.second != nullptr ? 2 : 1;
  Room room;
  if (packs * inputs * 16 > room.shared_bytes) {
    if (const cudaError_t status = claim_room<T, Op>(room); status != cudaSuccess) return status;
  }
  const Shape shape = shape_for(packs, inputs, room);
  return start(each_row<T, Op>, tensors.rows, shape, sizeof(uint4) * shape.kept * shape.threads * inputs, stream,
               tensors, per_row, shape);
}

}  // namespace ulpgate::cuda::detail
