#include "src/emulation/runtime/launch_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/scheduler.hpp"

namespace ulpgate::emulation {
namespace {

/// By kernel. Null has the most that any was allowed, for a kernel that cannot be told from its overloads.
std::map<const void*, std::size_t> allowed_dynamic_bytes;

std::string size_text(Triple size) { return fmt::format("{} x {} x {}", size.x, size.y, size.z); }

}  // namespace

std::string why_invalid(const Launch& launch, std::size_t static_shared_bytes) {
  using namespace limits;
  const Triple grid = launch.grid;
  const Triple block = launch.block;
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0)
    return fmt::format("a grid of {} blocks of {} threads is empty", size_text(grid), size_text(block));
  if (static_cast<double>(block.x) * block.y * block.z > kThreads || block.z > kBlockZ)
    return fmt::format("a block of {} threads is past the limits of {} in all and {} along z", size_text(block),
                       kThreads, kBlockZ);
  if (grid.x > kGridX || std::max(grid.y, grid.z) > kGridYZ)
    return fmt::format("a grid of {} blocks is past the limits of {}", size_text(grid),
                       size_text({kGridX, kGridYZ, kGridYZ}));
  if (launch.cluster == 0 || launch.cluster > kClusterBlocks || grid.x % launch.cluster != 0)
    return fmt::format("a cluster of {} blocks must divide the grid's {}, and be at most {}", launch.cluster, grid.x,
                       kClusterBlocks);
  if (launch.shared_bytes > kSharedBytesOptIn - std::min<std::size_t>(static_shared_bytes, kSharedBytesOptIn))
    return fmt::format("{} bytes of shared memory are past the limit of {}", launch.shared_bytes + static_shared_bytes,
                       kSharedBytesOptIn);
  const auto allowed = allowed_dynamic_bytes.find(launch.kernel);
  const bool has_opted_in = allowed != allowed_dynamic_bytes.end() && launch.shared_bytes <= allowed->second;
  if (launch.shared_bytes + static_shared_bytes <= kSharedBytes || has_opted_in) return "";
  return fmt::format("{} bytes of shared memory are past the limit of {}, which only cudaFuncSetAttribute raises",
                     launch.shared_bytes + static_shared_bytes, kSharedBytes);
}

void allow_shared_bytes(const void* kernel, std::size_t bytes) {
  allowed_dynamic_bytes[kernel] = bytes;
  allowed_dynamic_bytes[nullptr] = std::max(allowed_dynamic_bytes[nullptr], bytes);
}

void require_launch_bounds(unsigned threads) {
  const Triple block = current_launch->block;
  if (block.x * block.y * block.z <= threads) return;
  report(
      {FaultKind::launch, launch_site,
       fmt::format("a block of {} threads is past the kernel's __launch_bounds__ of {}", size_text(block), threads)});
}

}  // namespace ulpgate::emulation
