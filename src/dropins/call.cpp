// Runs a call with the best instruction set at hand.
#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/dropins/call.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "src/dropins/elements-inl.h"
#include "src/dropins/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE {

template <class R>
dropins::Status run_in(const dropins::Call& call, const dropins::Threads& threads) {
  const bool is_on_elements = call.settings.op == dropins::Op::binary || call.settings.op == dropins::Op::estimator;
  return is_on_elements ? detail::Elements<R>(call).run(threads) : detail::Rows<R>(call).run(threads);
}

dropins::Status run_call(const dropins::Call& call, const dropins::Threads& threads) {
  const bool is_wide = call.logits.format == ULPGATE_FP64 || call.second.format == ULPGATE_FP64;
  return is_wide ? run_in<double>(call, threads) : run_in<float>(call, threads);
}

}  // namespace ulpgate::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpgate::highway {
HWY_EXPORT(run_call);
}

ulpgate::dropins::Status ulpgate::dropins::run(const Call& call, const Threads& threads) {
  using namespace highway;
  try {
    return HWY_DYNAMIC_DISPATCH(run_call)(call, threads);
  } catch (const std::bad_alloc&) {
    return Status::out_of_memory;
  }
}
#endif
