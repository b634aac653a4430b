// The kernels of ulpgate/cuda/fixed.cuh, and for a call with options those of ulpgate/cuda/options.cuh.
#include "src/dropins/gpu.cuh"
#include "src/implementations/fixed_options.hpp"
#include "ulpgate/cuda/fixed.cuh"
#include "ulpgate/cuda/options.cuh"
#include "ulpgate/plugin.cuh"

namespace {

namespace fixed = ulpgate::cuda;
using ulpgate::implementations::fixed_traits;

template <class T>
void with_options(fixed::Op op, const ulpgate::Call<T>& call, cudaStream_t stream) {
  const auto reduction = static_cast<fixed::Reduction>(call.options.number("reduction", 0));
  ulpgate::require_success(
      fixed::run<T>({op, call.rows, call.classes, call.logits, call.targets, call.second, call.upstream, call.value,
                     call.gradient, ulpgate::implementations::fixed_options<T>(call.options), reduction},
                    stream));
}

/// `function` takes the members `inputs` of the call, and then the outputs.
template <class T, class Function, class... Inputs>
void add(ulpgate::Plugin& plugin, const char* name, fixed::Op op, Function function, Inputs... inputs) {
  const auto launch = [=](const ulpgate::Call<T>& call, cudaStream_t stream) {
    if (!call.options.empty()) return with_options(op, call, stream);
    ulpgate::require_success(function({call.rows, call.classes}, call.logits, call.*inputs..., call.value,
                                      call.upstream, call.gradient, stream));
  };
  ulpgate::add_cuda<T>(plugin, name, launch, fixed_traits(name));
}

template <class T>
void add(ulpgate::Plugin& plugin, const char* name, fixed::Op op) {
  ulpgate::add_cuda<T>(plugin, name, std::bind_front(with_options<T>, op), fixed_traits(name));
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_cuda_format([&]<class T>() {
    using Call = ulpgate::Call<T>;
    using fixed::Op;
    add<T>(plugin, "softmax", Op::softmax, fixed::softmax<T>);
    add<T>(plugin, "log_softmax", Op::log_softmax, fixed::log_softmax<T>);
    add<T>(plugin, "logsumexp", Op::logsumexp, fixed::logsumexp<T, T>);
    add<T>(plugin, "cross_entropy", Op::cross_entropy, fixed::cross_entropy<T, T>, &Call::targets);
    add<T>(plugin, "soft_cross_entropy", Op::soft_cross_entropy, fixed::soft_cross_entropy<T, T>, &Call::second);
    add<T>(plugin, "distillation", Op::distillation, fixed::distillation<T, T>, &Call::second);
    add<T>(plugin, "kl_divergence", Op::kl_divergence, fixed::kl_divergence<T, T>, &Call::second);
    add<T>(plugin, "reverse_kl", Op::reverse_kl);
    add<T>(plugin, "jsd", Op::jsd);
    add<T>(plugin, "entropy", Op::entropy);
  });
}
