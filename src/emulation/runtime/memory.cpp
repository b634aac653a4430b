#include "src/emulation/runtime/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/global_memory.hpp"
#include "src/emulation/runtime/shared_memory.hpp"
#include "src/emulation/runtime/source_lines.hpp"

namespace ulpgate::emulation {
namespace {

/// An access, and what its place is called.
struct Visit {
  const std::byte* place;
  std::size_t bytes;
  Use use;
  const void* site;
  const char* name;
};

/// A write whose value decides whether it is a fault.
struct OpenWrite {
  Visit visit;
  std::optional<Access> rival;
  std::uint32_t rival_site = 0;
  const std::byte* word = nullptr;  ///< that they both touch
  std::uint32_t before = 0;
};

std::vector<OpenWrite> open_writes;
std::optional<Fault> early_read;
std::pair<const void*, unsigned> undefined_lane{};

std::uint32_t low_half(const void* site) { return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(site)); }

std::string_view verb(Use use) {
  return use == Use::read ? "reads" : use == Use::write ? "writes" : "atomically updates";
}

template <class Word>
Word load(const std::byte* place) {
  Word word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

[[gnu::noinline]] void report_race(const Visit& visit, Access rival, std::uint32_t rival_site) {
  const void* site =
      static_cast<const char*>(visit.site) + static_cast<std::int32_t>(rival_site - low_half(visit.site));
  const bool is_of_block =
      rival.time >= clock.cluster_started && rival.thread / limits::kThreads == current->block_rank();
  const bool is_of_warp = is_of_block && rival.thread / limits::kLanes == current->id / limits::kLanes;
  const std::string_view why = is_of_warp    ? ". The lanes of a warp need not run in step"
                               : is_of_block ? ""
                                             : ". Blocks run in any order, so that needs atomics or a second kernel";
  report({FaultKind::race, visit.site,
          fmt::format("{} {} {} where {} {} it at {}, with no barrier between them{}", own_name(), verb(visit.use),
                      visit.name, is_of_block ? thread_name(rival.thread) : "another block", verb(rival.use),
                      source_line(site).place, why)});
}

[[gnu::noinline]] void note_conflict(const Visit& visit, const std::byte* word, Access rival, std::uint32_t site) {
  // To write what is there already is harmless, as when every thread stores the same total.
  if (visit.use != Use::read) return open_writes.push_back({visit, rival, site, word, load<std::uint32_t>(word)});
  report_race(visit, rival, site);
}

[[gnu::noinline]] void note_early_read(const Visit& visit, std::size_t offset) {
  if (early_read) return;
  early_read = {FaultKind::uninitialized, visit.site,
                fmt::format("{} {} byte {} of {}, which no thread of the block has written", own_name(),
                            verb(visit.use), offset, visit.name)};
}

void record(const Visit& visit, const std::byte* word, unsigned bytes, History& history) {
  Access now{clock.now, current->id, bytes, visit.use};
  if (history.write.races_with(now)) note_conflict(visit, word, history.write, history.write_site);
  if (history.update.races_with(now)) note_conflict(visit, word, history.update, history.update_site);
  if (visit.use != Use::read) {
    if (history.read.races_with(now)) note_conflict(visit, word, history.read, history.read_site);
    history.written |= bytes;
  }
  const bool writes = visit.use == Use::write;
  Access& last = writes ? history.write : visit.use == Use::read ? history.read : history.update;
  // Another thread's read or update stays, for this thread's next access to race with.
  if (!writes && !happens_before(last.time, last.thread)) return;
  if (last.thread == now.thread && last.time == now.time && last.use == now.use) now.bytes |= last.bytes;
  last = now;
  (writes                   ? history.write_site
   : visit.use == Use::read ? history.read_site
                            : history.update_site) = low_half(visit.site);
}

/// Calls `each(word, bytes)` with a bit for each byte of the word that the visit touches.
template <class Each>
void for_each_word(const Visit& visit, Each each) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(visit.place) % kWordBytes;
  const std::size_t end = lead + visit.bytes;
  for (std::size_t at = 0; at < end; at += kWordBytes) {
    const unsigned up_to_end = end - at >= kWordBytes ? 15U : (1U << (end - at)) - 1;
    each(visit.place - lead + at, at == 0 ? up_to_end >> lead << lead : up_to_end);
  }
}

[[gnu::noinline]] void report_overrun(const Visit& visit, std::ptrdiff_t offset, std::size_t size) {
  report_misuse(
      {FaultKind::out_of_bounds, visit.site,
       fmt::format("{} {} {} bytes at offset {} of {}, which has {}", current != nullptr ? own_name() : "the host",
                   verb(visit.use), visit.bytes, offset, visit.name, size)});
}

[[gnu::noinline]] void report_stray(Visit visit) {
  if (const Region* near = region_near(visit.place)) {
    visit.name = near->name;
    return report_overrun(visit, visit.place - near->begin, near->bytes);
  }
  report_misuse({FaultKind::out_of_bounds, visit.site,
                 fmt::format("{} {} memory that is not the device's: the index is far out of range, or the pointer is "
                             "null, freed or the host's",
                             own_name(), verb(visit.use))});
}

void watch_shared(Visit visit) {
  const auto [variable, offset, rank] = shared_place(visit.place);
  if (variable.name.empty()) return report_stray(visit);
  visit.name = variable.name.c_str();
  if (offset < 0 || static_cast<std::size_t>(offset) + visit.bytes > variable.bytes)
    return report_overrun(visit, offset, variable.bytes);
  if (variable.last_launch != clock.launched) note_first_use(variable);
  History* history = variable.histories[rank].data() + offset / kWordBytes;
  const auto owner = static_cast<std::uint32_t>(clock.cluster_started);
  // A vector or a struct may be read with a tail or padding that is never used.
  bool is_all_unwritten = visit.use != Use::write;
  for_each_word(visit, [&](const std::byte* word, unsigned bytes) {
    if (history->owner != owner) {
      *history = {.owner = owner};
      std::memcpy(const_cast<std::byte*>(word), &kPoison, kWordBytes);
    }
    is_all_unwritten = is_all_unwritten && (history->written & bytes) == 0;
    record(visit, word, bytes, *history++);
  });
  if (is_all_unwritten) note_early_read(visit, offset);
}

void watch_global(Visit visit) {
  Region* region = region_holding(visit.place, visit.bytes);
  if (region == nullptr) return report_stray(visit);
  if (!region->is_tensor) return;
  visit.name = region->name;
  if (undefined_lane.first != nullptr && visit.use != Use::read) open_writes.push_back({visit});
  for_each_word(visit,
                [&](const std::byte* word, unsigned bytes) { record(visit, word, bytes, history_of(*region, word)); });
}

void watch_host(Visit visit) {
  const Region* region = has_device_only_memory ? region_near(visit.place) : nullptr;
  if (region == nullptr || region->is_for_host_too || !region->holds(visit.place, 1)) return;
  report({FaultKind::out_of_bounds, visit.site,
          fmt::format("the host {} {}, which is the device's memory. Use cudaMemcpy", verb(visit.use), region->name)});
}

bool holds_undefined(const Visit& visit) {
  if (visit.bytes == 2) return (load<std::uint16_t>(visit.place) & 0x7fffU) == static_cast<std::uint16_t>(kUndefined);
  return visit.bytes >= kWordBytes && (load<std::uint32_t>(visit.place + visit.bytes - kWordBytes) & 0x7fffffffU) ==
                                          static_cast<std::uint32_t>(kUndefined);
}

/// A copy that starts in device memory must end there.
void watch_transfer(const void* place, std::size_t bytes, Use use, const void* site) {
  const auto* start = static_cast<const std::byte*>(place);
  const Region* region = region_near(start);
  if (region != nullptr && region->holds(start, 1) && !region->holds(start, bytes))
    report_overrun({start, bytes, use, site, region->name}, start - region->begin, region->bytes);
}

}  // namespace

void begin_watching(const Launch& launch) {
  open_writes.clear();
  early_read.reset();
  undefined_lane = {};
  begin_global_memory(launch);
  begin_shared_memory(launch);
}

void watch(const void* place, std::size_t bytes, Use use, const void* site) {
  const Visit visit{static_cast<const std::byte*>(place), bytes, use, site, ""};
  if (current == nullptr) return watch_host(visit);
  // Not at a read: a copy announces its write, then its read, and only then happens.
  if (use != Use::read && !open_writes.empty()) settle_last_write();
  if (is_local(place) || bytes == 0) return;
  is_shared(place) ? watch_shared(visit) : watch_global(visit);
}

void settle_last_write() {
  for (const auto& [visit, rival, rival_site, word, before] : open_writes) {
    if (rival && load<std::uint32_t>(word) != before) report_race(visit, *rival, rival_site);
    if (rival || !holds_undefined(visit)) continue;
    report({FaultKind::uninitialized, undefined_lane.first,
            fmt::format("this shuffle reads lane {}, which has returned, is outside the mask or does not exist. "
                        "The result is undefined, and reaches {} at {}",
                        undefined_lane.second, visit.name, source_line(visit.site).place)});
  }
  open_writes.clear();
}

void report_early_read() {
  if (early_read) report(*early_read);
}

void report_misuse(const Fault& fault) { report(current != nullptr ? early_read.value_or(fault) : fault); }

std::uint64_t undefined_shuffle(const void* site, unsigned lane) {
  undefined_lane = {site, lane};
  return kUndefined;
}

void host_copy(void* to, const void* from, std::size_t bytes) {
  watch_transfer(from, bytes, Use::read, __builtin_return_address(0));
  watch_transfer(to, bytes, Use::write, __builtin_return_address(0));
  if (!has_fault()) std::memmove(to, from, bytes);
}

void host_fill(void* to, int byte, std::size_t bytes) {
  watch_transfer(to, bytes, Use::write, __builtin_return_address(0));
  if (!has_fault()) std::memset(to, byte, bytes);
}

}  // namespace ulpgate::emulation
