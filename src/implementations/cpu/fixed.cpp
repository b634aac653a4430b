// The kernels of ulpgate/fixed.hpp.
#include "src/implementations/fixed_options.hpp"

namespace {

namespace fixed = ulpgate::fixed;
using ulpgate::implementations::fixed_options;
using ulpgate::implementations::fixed_traits;

/// `loss(row, upstream, options)` is one row's. PyTorch's `mean` of a divergence is over the classes too.
template <class T, class Loss>
void add_loss(ulpgate::Plugin& plugin, const char* op, bool is_divergence, Loss loss) {
  using Real = fixed::Real<T>;
  const auto kernel = [=](const ulpgate::Call<T>& call) {
    fixed::Options<T> options = fixed_options<T>(call.options);
    const std::string_view reduction = call.options.text("reduction", "none");
    const auto rows = static_cast<std::size_t>(call.rows);
    Real divisor = reduction.ends_with("mean") ? static_cast<Real>(rows) : 1;
    if (reduction == "mean" && is_divergence) divisor *= static_cast<Real>(call.classes);
    if (reduction == "mean" && call.targets != nullptr) divisor = fixed::divisor_of_mean({call.targets, rows}, options);
    const Real total = fixed::detail::sum(0, rows, [&](std::size_t r) {
      const ulpgate::Row<T> row = call.row(static_cast<std::int64_t>(r));
      const Real own = loss(row, static_cast<Real>(row.upstream[0]) / divisor, options);
      row.value[0] = static_cast<T>(own);
      return own;
    });
    if (reduction != "none") *call.value = static_cast<T>(total / divisor);
  };
  plugin.add<T>(op, kernel, fixed_traits(op));
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_format([&]<class T>() {
    using Row = const ulpgate::Row<T>&;
    const auto add_softmax = [&](const char* op, auto function) {
      const auto kernel = [=](Row r) {
        function(r.logits, r.value, r.upstream, r.gradient, fixed_options<T>(r.options));
      };
      plugin.add_rows<T>(op, kernel, fixed_traits(op));
    };
    const auto add_paired = [&](const char* op, bool is_divergence, auto function) {
      add_loss<T>(plugin, op, is_divergence, [=](Row r, auto v, const auto& options) {
        return function(r.logits, r.second, v, r.gradient, options);
      });
    };
    add_softmax("softmax", fixed::softmax<T>);
    add_softmax("log_softmax", fixed::log_softmax<T>);
    add_loss<T>(plugin, "logsumexp", false,
                [](Row r, auto v, const auto& options) { return fixed::logsumexp(r.logits, v, r.gradient, options); });
    add_loss<T>(plugin, "cross_entropy", false, [](Row r, auto v, const auto& options) {
      return fixed::cross_entropy(r.logits, r.target, v, r.gradient, options);
    });
    add_paired("soft_cross_entropy", false, fixed::soft_cross_entropy<T>);
    add_paired("distillation", false, fixed::distillation<T>);
    add_paired("kl_divergence", true, fixed::kl_divergence<T>);
    add_paired("reverse_kl", true, fixed::reverse_kl<T>);
    add_paired("jsd", true, fixed::jsd<T>);
  });
}
