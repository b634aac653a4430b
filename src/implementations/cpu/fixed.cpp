// The kernels of ulpgate/fixed.hpp.
#include "ulpgate/fixed.hpp"

#include "ulpgate/plugin.hpp"

ULPGATE_PLUGIN(plugin) {
  namespace fixed = ulpgate::fixed;
  ulpgate::for_each_format([&]<class T>() {
    using Row = const ulpgate::Row<T>&;
    const auto add_loss = [&](const char* op, auto loss) {
      plugin.add_rows<T>(op, [loss](Row r) { r.value[0] = loss(r, static_cast<fixed::Real<T>>(r.upstream[0])); });
    };
    plugin.add_rows<T>("softmax", [](Row r) { fixed::softmax(r.logits, r.value, r.upstream, r.gradient); });
    plugin.add_rows<T>("log_softmax", [](Row r) { fixed::log_softmax(r.logits, r.value, r.upstream, r.gradient); });
    add_loss("logsumexp", [](Row r, auto v) { return fixed::logsumexp(r.logits, v, r.gradient); });
    add_loss("cross_entropy", [](Row r, auto v) {
      return fixed::cross_entropy(r.logits, static_cast<std::size_t>(r.target), v, r.gradient);
    });
    add_loss("soft_cross_entropy",
             [](Row r, auto v) { return fixed::soft_cross_entropy(r.logits, r.second, v, r.gradient); });
    add_loss("distillation", [](Row r, auto v) { return fixed::distillation(r.logits, r.second, v, r.gradient); });
    add_loss("kl_divergence", [](Row r, auto v) { return fixed::kl_divergence(r.logits, r.second, v, r.gradient); });
  });
}
