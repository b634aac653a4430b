// Atomics, asynchronous copies, the fast functions and the 16-bit formats' conversions.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/memory.hpp"
#include "ulpgate/half.hpp"

namespace ulpgate::emulation {
namespace {

constexpr auto kUndefinedHalf = static_cast<std::uint16_t>(kUndefined);
constexpr auto kUndefinedFloat = static_cast<std::uint32_t>(kUndefined);
/// A thread that reads the same bits so often waits for another, which cannot run before it has stopped.
constexpr unsigned kMostPolls = 1U << 20U;

void require_alignment(const void* place, std::size_t bytes, const void* site) {
  if (reinterpret_cast<std::uintptr_t>(place) % bytes == 0) return;
  report_misuse({FaultKind::misaligned, site,
                 fmt::format("{} uses {} bytes at an address that is no multiple of that", own_name(), bytes)});
}

template <class Narrow>
float widened(std::uint16_t bits) {
  return bits == kUndefinedHalf ? std::bit_cast<float>(kUndefinedFloat)
                                : static_cast<float>(std::bit_cast<Narrow>(bits));
}

template <class Narrow>
std::uint16_t narrowed(double x, int direction) {
  if (std::isnan(x))
    return std::bit_cast<std::uint32_t>(std::abs(static_cast<float>(x))) == kUndefinedFloat ? kUndefinedHalf : 0x7fff;
  const Narrow nearest(x);
  const auto rounded = static_cast<double>(nearest);
  if (direction == 0 || rounded == x || (rounded > x) == (direction > 0)) return nearest.bits;
  return std::abs(rounded) > std::abs(x) ? nearest.bits - 1 : nearest.bits + 1;
}

}  // namespace

void note_poll(const void* place, std::uint64_t bits, const void* site) {
  static std::tuple<const void*, std::uint64_t, const Thread*, Time> last;
  static unsigned polls = 0;
  const std::tuple poll(place, bits, static_cast<const Thread*>(current), clock.cluster_started);
  polls = std::exchange(last, poll) == poll ? polls + 1 : 0;
  if (polls == kMostPolls) report({FaultKind::unsupported, site, "a thread that waits for another in a loop"});
}

std::uint64_t atomic_load(void* place, std::size_t bytes, bool may_be_peeked_at) {
  const void* site = __builtin_return_address(0);
  require_alignment(place, bytes, site);
  watch(place, bytes, may_be_peeked_at ? Use::open_update : Use::update, site);
  std::uint64_t bits = 0;
  std::memcpy(&bits, place, bytes);
  note_poll(place, bits, site);
  return bits;
}

void atomic_store(void* place, std::size_t bytes, std::uint64_t bits) { std::memcpy(place, &bits, bytes); }

void copy_later(void* to, const void* from, std::size_t bytes, std::size_t zeros) {
  const void* site = __builtin_return_address(0);
  require_alignment(to, bytes, site);
  require_alignment(from, bytes, site);
  current->copies.push_back({to, from, bytes, zeros, current->copy_groups, site});
}

void commit_copies() { ++current->copy_groups; }

void finish_copies(std::size_t groups_left) {
  std::erase_if(current->copies, [&](const LateCopy& copy) {
    if (copy.group + groups_left >= current->copy_groups) return false;
    watch(copy.from, copy.bytes - copy.zeros, Use::read, copy.site);
    watch(copy.to, copy.bytes, Use::write, copy.site);
    std::memset(copy.to, 0, copy.bytes);
    std::memcpy(copy.to, copy.from, copy.bytes - copy.zeros);
    return true;
  });
}

float fast_exp(float x) { return std::exp2(x * std::numbers::log2e_v<float>); }
float fast_log(float x) { return std::log2(x) * std::numbers::ln2_v<float>; }

float float_of_fp16(std::uint16_t bits) { return widened<Float16>(bits); }
float float_of_bf16(std::uint16_t bits) { return widened<BFloat16>(bits); }
std::uint16_t fp16_of(double x, int direction) { return narrowed<Float16>(x, direction); }
std::uint16_t bf16_of(double x, int direction) { return narrowed<BFloat16>(x, direction); }

}  // namespace ulpgate::emulation
