#include "src/emulation/runtime/global_memory.hpp"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "emulation/control.h"
#include "src/emulation/runtime/memory.hpp"

namespace ulpgate::emulation {

std::atomic<bool> has_device_only_memory = false;
std::array<Region*, 8> recent_regions;
std::array<History, kGlobalHistories> global_histories;

namespace {

/// Free on each side of an allocation, so that an access just outside cannot land in another. cudaMalloc aligns so.
constexpr std::size_t kMargin = 256;
/// Further off, an access may as well be meant for a neighbour.
constexpr std::ptrdiff_t kNear = 1024;
constexpr std::ptrdiff_t kJustBefore = 64;

/// A framework allocates from several threads, and to the very end of the process.
struct Registry {
  std::mutex mutex;
  std::map<const std::byte*, Region> tensors;
  std::set<void*> allocated;
};

Registry& registry() {
  static auto* const lasting = new Registry;
  return *lasting;
}

std::deque<Region> segments;
Region arguments;
std::uint32_t words_in_use = 0;
std::size_t next_recent = 0;

/// Constants, __device__ variables and the references to shared ones lie in the segments of the library itself.
Region* find_segment(const std::byte* place, std::size_t bytes) {
  const auto holds = [&](const Region& region) { return region.holds(place, bytes); };
  if (const auto known = std::ranges::find_if(segments, holds); known != segments.end()) return &*known;
  Region found{.begin = place};
  const auto search = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    Region& wanted = *static_cast<Region*>(data);
    for (const auto& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const Region segment{reinterpret_cast<const std::byte*>(library->dlpi_addr + header.p_vaddr), header.p_memsz};
      if (header.p_type == PT_LOAD && segment.holds(wanted.begin, 1)) return wanted = segment, 1;
    }
    return 0;
  };
  return dl_iterate_phdr(search, &found) != 0 && holds(found) ? &segments.emplace_back(found) : nullptr;
}

}  // namespace

void begin_global_memory(const Launch& launch) {
  arguments = {static_cast<const std::byte*>(launch.closure), launch.closure_bytes};
  recent_regions.fill(&arguments);
  words_in_use = 0;
  next_recent = 0;
}

Region* find_region(const std::byte* place, std::size_t bytes) {
  Region* region = arguments.holds(place, bytes) ? &arguments : nullptr;
  const std::scoped_lock lock(registry().mutex);
  if (auto after = registry().tensors.upper_bound(place); after != registry().tensors.begin()) {
    if (Region& tensor = (--after)->second; tensor.holds(place, bytes)) region = &tensor;
  }
  if (region == nullptr) region = find_segment(place, bytes);
  if (region == nullptr) return nullptr;
  if (region->is_tensor && std::exchange(region->last_launch, clock.launched) != clock.launched) {
    region->first_word = words_in_use;
    words_in_use += static_cast<std::uint32_t>(region->bytes / kWordBytes + 2);
  }
  return recent_regions[next_recent++ % recent_regions.size()] = region;
}

const Region* region_near(const std::byte* place) {
  const std::scoped_lock lock(registry().mutex);
  const auto& tensors = registry().tensors;
  const auto after = tensors.upper_bound(place);
  const Region* before = after != tensors.begin() ? &std::prev(after)->second : nullptr;
  const std::ptrdiff_t past_end = before != nullptr ? place - (before->begin + before->bytes) : kNear;
  if (after != tensors.end() && after->first - place < std::min(past_end, kJustBefore)) return &after->second;
  return past_end < kNear ? before : nullptr;
}

void* allocate(std::size_t bytes, const char* name, bool is_for_host_too) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  auto* block = static_cast<std::byte*>(std::aligned_alloc(kMargin, (bytes / kMargin + 3) * kMargin));
  if (block == nullptr) return nullptr;
  std::fill_n(reinterpret_cast<std::uint16_t*>(block + kMargin), bytes / 2, static_cast<std::uint16_t>(kPoison));
  ulpgate_emulation_declare(block + kMargin, bytes, name, is_for_host_too ? 1 : 0);
  const std::scoped_lock lock(registry().mutex);
  return *registry().allocated.insert(block + kMargin).first;
}

bool release(void* memory) {
  if (const std::scoped_lock lock(registry().mutex); registry().allocated.erase(memory) == 0) return memory == nullptr;
  ulpgate_emulation_forget(memory);
  std::free(static_cast<std::byte*>(memory) - kMargin);
  return true;
}

}  // namespace ulpgate::emulation

using namespace ulpgate::emulation;

void ulpgate_emulation_declare(const void* memory, size_t bytes, const char* name, int is_for_host_too) {
  const auto* begin = static_cast<const std::byte*>(memory);
  if (is_for_host_too == 0) has_device_only_memory = true;
  const std::scoped_lock lock(registry().mutex);
  // An output may lie over an input.
  Region& region = registry().tensors[begin];
  if (bytes >= region.bytes) region = {begin, bytes, name, is_for_host_too != 0, true};
}

void ulpgate_emulation_forget(const void* memory) {
  const std::scoped_lock lock(registry().mutex);
  registry().tensors.erase(static_cast<const std::byte*>(memory));
}

int ulpgate_emulation_knows(const void* memory) {
  const Region* region = region_near(static_cast<const std::byte*>(memory));
  return region != nullptr && region->holds(static_cast<const std::byte*>(memory), 1) ? 1 : 0;
}
