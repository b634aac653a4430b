// The kernels of ulpgate/highway/fixed-inl.h. Rows in a 16-bit format are widened to float first.
#include <algorithm>
#include <vector>

#include "ulpgate/plugin.hpp"

#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/implementations/cpu/fixed-simd.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "ulpgate/highway/fixed-inl.h"

namespace ulpgate::highway::HWY_NAMESPACE {

template <class Narrow>
void run_widened(void (*kernel)(const Row<float>&), const Row<Narrow>& row) {
  thread_local std::array<std::vector<float>, 5> buffers;
  const auto widened = [](std::vector<float>& buffer, std::span<const Narrow> numbers) {
    buffer.resize(numbers.size());
    std::ranges::transform(numbers, buffer.begin(), [](Narrow x) { return static_cast<float>(x); });
    return std::span(buffer);
  };
  auto& [logits, second, upstream, value, gradient] = buffers;
  value.resize(row.value.size());
  gradient.resize(row.gradient.size());
  kernel({widened(logits, row.logits), row.target, widened(second, row.second), widened(upstream, row.upstream), value,
          gradient});
  std::ranges::transform(value, row.value.begin(), [](float x) { return Narrow(x); });
  std::ranges::transform(gradient, row.gradient.begin(), [](float x) { return Narrow(x); });
}

template <class R>
void add_kernels(Plugin& plugin) {
  using In = const Row<R>&;
  const auto add = [&](const char* op, void (*kernel)(In)) {
    plugin.add_rows<R>(op, kernel);
    if constexpr (std::is_same_v<R, float>) {
      plugin.add_rows<BFloat16>(op, std::bind_front(run_widened<BFloat16>, kernel));
      plugin.add_rows<Float16>(op, std::bind_front(run_widened<Float16>, kernel));
    }
  };
  add("softmax", [](In r) { softmax(r.logits, r.value, r.upstream, r.gradient); });
  add("log_softmax", [](In r) { log_softmax(r.logits, r.value, r.upstream, r.gradient); });
  add("logsumexp", [](In r) { r.value[0] = logsumexp(r.logits, r.upstream[0], r.gradient); });
  add("cross_entropy", [](In r) { r.value[0] = cross_entropy(r.logits, r.target, r.upstream[0], r.gradient); });
  add("soft_cross_entropy",
      [](In r) { r.value[0] = soft_cross_entropy(r.logits, r.second, r.upstream[0], r.gradient); });
  add("distillation", [](In r) { r.value[0] = distillation(r.logits, r.second, r.upstream[0], r.gradient); });
  add("kl_divergence", [](In r) { r.value[0] = kl_divergence(r.logits, r.second, r.upstream[0], r.gradient); });
}

void add_all(Plugin& plugin) {
  add_kernels<double>(plugin);
  add_kernels<float>(plugin);
}

}  // namespace ulpgate::highway::HWY_NAMESPACE

#if HWY_ONCE
namespace ulpgate::highway {
namespace {

/// Highway's own switch is for the whole process, which may hold the oracle too.
void add_chosen(Plugin& plugin) {
  void (*chosen)(Plugin&) = HWY_STATIC_DISPATCH(add_all);
  bool asked = plugin.offer_instruction_set("baseline");
  const auto offer = [&](const char* name, std::int64_t target, void (*add)(Plugin&)) {
    if (add == nullptr || (hwy::SupportedTargets() & target) == 0) return;
    const bool this_one = plugin.offer_instruction_set(name);
    if (!asked) chosen = add;
    asked = asked || this_one;
  };
  offer("sse4", HWY_SSE4, HWY_CHOOSE_SSE4(add_all));
  offer("avx2", HWY_AVX2, HWY_CHOOSE_AVX2(add_all));
  offer("avx512", HWY_AVX3, HWY_CHOOSE_AVX3(add_all));
  chosen(plugin);
}

}  // namespace
}  // namespace ulpgate::highway

ULPGATE_PLUGIN(plugin) { ulpgate::highway::add_chosen(plugin); }
#endif
