// The kernels of ulpgate/cuda/fixed.cuh.
#include "ulpgate/cuda/fixed.cuh"
#include "ulpgate/plugin.cuh"

namespace {

namespace fixed = ulpgate::cuda;

/// `function` takes the members `inputs` of the call, and then the outputs.
template <class T, class Function, class... Inputs>
void add(ulpgate::Plugin& plugin, const char* op, Function function, Inputs... inputs) {
  ulpgate::add_cuda<T>(plugin, op, [=](const ulpgate::Call<T>& call, cudaStream_t stream) {
    ulpgate::require_success(function({call.rows, call.classes}, call.logits, call.*inputs..., call.value,
                                      call.upstream, call.gradient, stream));
  });
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_cuda_format([&]<class T>() {
    using Call = ulpgate::Call<T>;
    add<T>(plugin, "softmax", fixed::softmax<T>);
    add<T>(plugin, "log_softmax", fixed::log_softmax<T>);
    add<T>(plugin, "logsumexp", fixed::logsumexp<T, T>);
    add<T>(plugin, "cross_entropy", fixed::cross_entropy<T, T>, &Call::targets);
    add<T>(plugin, "soft_cross_entropy", fixed::soft_cross_entropy<T, T>, &Call::second);
    add<T>(plugin, "distillation", fixed::distillation<T, T>, &Call::second);
    add<T>(plugin, "kl_divergence", fixed::kl_divergence<T, T>, &Call::second);
  });
}
