// A call's parts, shared among threads and then added up. Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_PARTS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_PARTS
#undef ULPGATE_DROPINS_PARTS
#else
#define ULPGATE_DROPINS_PARTS
#endif

#include <atomic>
#include <memory>
#include <numeric>

#include "src/dropins/arrays-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

using dropins::Op;
using dropins::Reduction;

HWY_INLINE std::size_t size_of(const dropins::Call& call) {
  return std::reduce(call.shape.begin(), call.shape.begin() + call.axes, std::size_t{1}, std::multiplies());
}

/// Calls visit(part, buffers) for each part of `width` numbers, with `buffers` times as many of that thread's own.
template <class R, class Visit>
void share_out(const dropins::Threads& threads, std::size_t parts, std::size_t width, std::size_t buffers,
               Visit visit) {
  constexpr std::size_t kNumbersAtOnce = 16384;
  const std::size_t at_once = std::max<std::size_t>(kNumbersAtOnce / width, 1);
  const std::size_t team = std::clamp<std::size_t>(parts / at_once, 1, threads.count);
  const std::size_t room = buffers * width;
  // Not a vector, which would touch the pages of buffers that this call has no use for.
  const auto memory = std::make_unique_for_overwrite<R[]>(team * room);  // NOLINT(modernize-avoid-c-arrays)
  std::atomic<std::size_t> next = 0;
  const auto work = [&, start = memory.get()](std::size_t member) HWY_ATTR {
    for (std::size_t first = next.fetch_add(at_once); first < parts; first = next.fetch_add(at_once)) {
      for (std::size_t part = first; part < std::min(first + at_once, parts); ++part)
        visit(part, std::span(start + member * room, room));
    }
  };
  team == 1 ? work(0) : threads.share(team, work);
}

/// In a fixed order, and in long doubles, so that a sum whose mean is finite does not overflow.
template <class R, class Losses>
void write_total(const dropins::Call& call, const Losses& losses, long double divisor) {
  if (call.settings.reduction == Reduction::none || call.value.data == nullptr) return;
  const auto total = static_cast<R>(std::accumulate(losses.begin(), losses.end(), 0.0L) / divisor);
  Line<R>{&call.value, 0, 0}.write({&total, 1});
}

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
