#include "src/emulation/runtime/shared_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/launch_limits.hpp"
#include "src/emulation/runtime/source_lines.hpp"

namespace ulpgate::emulation {

std::byte* const shared_slots =
    static_cast<std::byte*>(mmap(nullptr, (1 + limits::kClusterBlocks) * kAllSlotsBytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
std::array<SharedVariable, kSlots> shared_variables;

namespace {

/// Slot 0 is the dynamic memory.
std::size_t slots_taken = 1;
std::vector<SharedVariable*> variables_in_use;
std::size_t static_bytes_in_use = 0;

std::byte* memory_of(const SharedVariable& variable) {
  return shared_slots + static_cast<std::size_t>(&variable - shared_variables.data()) * kSlotBytes + kSlotMargin;
}

std::byte* copy_for(const void* place, unsigned rank) {
  return shared_slots + (static_cast<const std::byte*>(place) - shared_slots) % kAllSlotsBytes +
         (1 + rank) * kAllSlotsBytes;
}

}  // namespace

void begin_shared_memory(const Launch& launch) {
  if (shared_slots == MAP_FAILED) report({FaultKind::unsupported, launch_site, "no address space for shared memory"});
  shared_variables[0].name = "the launch's dynamic shared memory";
  shared_variables[0].bytes = launch.shared_bytes;
  variables_in_use.clear();
  static_bytes_in_use = 0;
}

void note_first_use(SharedVariable& variable) {
  variable.last_launch = clock.launched;
  variables_in_use.push_back(&variable);
  for (unsigned rank = 0; rank < current_launch->cluster; ++rank) {
    std::vector<History>& histories = variable.histories[rank];
    histories.resize(std::max(histories.size(), variable.bytes / kWordBytes + 1));
  }
  if (&variable != shared_variables.data()) static_bytes_in_use += variable.bytes;
  if (const std::string reason = why_invalid(*current_launch, static_bytes_in_use); !reason.empty())
    report({FaultKind::launch, launch_site, reason});
}

void swap_in_shared_memory(unsigned rank) {
  for (const SharedVariable* x : variables_in_use) std::memcpy(memory_of(*x), copy_for(memory_of(*x), rank), x->bytes);
}

void swap_out_shared_memory(unsigned rank) {
  for (const SharedVariable* x : variables_in_use) std::memcpy(copy_for(memory_of(*x), rank), memory_of(*x), x->bytes);
}

bool may_index_shared_array(const void* site, unsigned long extent) {
  const std::string& line = source_line(site).text;
  return std::any_of(shared_variables.begin() + 1, shared_variables.begin() + slots_taken,
                     [&](const SharedVariable& x) {
                       const bool has_extent = x.extents.x == extent || x.extents.y == extent || x.extents.z == extent;
                       // Another name for it, or a macro, would hide it from its line.
                       return x.extents.y == extent || line.find(x.identifier + ".") != std::string::npos ||
                              (has_extent && line.find(x.identifier + "[") != std::string::npos);
                     });
}

void* shared_variable(const char* name, std::size_t bytes, Triple extents) {
  const void* site = __builtin_return_address(0);
  if (slots_taken == kSlots)
    report({FaultKind::unsupported, site, fmt::format("over {} shared variables", kSlots - 1)});
  if (bytes > limits::kSharedBytes)
    report({FaultKind::launch, site,
            fmt::format("{} has {} bytes, past the limit of {} for static shared memory", name, bytes,
                        limits::kSharedBytes)});
  if (has_fault()) return nullptr;
  return memory_of(
      shared_variables[slots_taken++] = {fmt::format("the shared variable '{}'", name), bytes, extents, name});
}

void* dynamic_shared_memory() { return memory_of(shared_variables[0]); }

void* shared_in_block(const void* place, unsigned rank) {
  if (!is_shared(place) || rank >= current_launch->cluster)
    report({FaultKind::out_of_bounds, __builtin_return_address(0),
            fmt::format("{} asks for memory that block {} of its cluster does not share", own_name(), rank)});
  std::byte* copy = copy_for(place, rank);
  return rank == current->block_rank() ? copy - (1 + rank) * kAllSlotsBytes : copy;
}

}  // namespace ulpgate::emulation
