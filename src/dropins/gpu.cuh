// A call of the drop-ins on a GPU. cuda-fixed includes this, so they run the very kernels that it is checked on.
#pragma once

#include <cassert>
#include <numeric>

#include "src/dropins/call.hpp"
#include "src/dropins/elements.cuh"

namespace ulpgate::dropins::gpu {

/// Softmax's gradient from its value q, which stands in the logits' place: q (upstream - sum(q upstream)).
struct SoftmaxOfValue {
  static constexpr Second kSecond = Second::weights;
  static constexpr bool kValueForEachClass = true;

  template <class T, class R = Real<T>>
  __device__ static R run(Row<T, kSecond>& row, const Given<R>& /*given*/) {
    const auto probability = [](R q) { return q < 0 ? R{0} : q; };  // a class outside the row reads as -inf
    const std::int64_t top = peaks_of(row).top;
    const R mean = row.sum_without(row.kNone, [&](R q, R v) { return probability(q) * v; });
    write_zero_sum(row, top, 0, [&](R q, R v) { return cuda::detail::Array<R, 2>{0, probability(q) * (v - mean)}; });
    return 0;
  }
};

/// Ends all work on the device, as PyTorch's own loss does. A NaN would only make a loss scaler skip every step.
template <class T>
__global__ void require_classes(PerRow<T> per_row, std::int64_t rows, std::int64_t classes) {
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= rows || !per_row.counts(row) || !per_row.strays(row, classes)) return;
  __assert_fail("a target is out of bounds, and is not ignore_index", "ulpgate", 0, "cross_entropy");
}

inline cuda::Op op_of(Op op) {
  using enum cuda::Op;
  constexpr std::array kOps{softmax,       log_softmax, entropy, cross_entropy, soft_cross_entropy, distillation,
                            kl_divergence, reverse_kl,  jsd};
  return kOps.at(static_cast<std::size_t>(op));
}

template <class T>
cudaError_t run(const Call& call, const OnGpu& on) {
  const Settings& settings = call.settings;
  const auto stream = static_cast<cudaStream_t>(on.stream);
  const auto in = [](const dropins::Array& array) { return static_cast<const T*>(array.data); };
  const auto out = [](const dropins::Array& array) { return static_cast<T*>(array.data); };
  const auto size =
      std::accumulate(call.shape.begin(), call.shape.begin() + call.axes, std::int64_t{1}, std::multiplies{});
  const auto classes = static_cast<std::int64_t>(call.axes == 0 ? 1 : call.shape[call.axes - 1]);
  const std::int64_t rows = size / classes;

  PerRow<T> per_row;
  per_row.mask = static_cast<const std::uint8_t*>(call.mask.data);
  per_row.temperatures = static_cast<const Real<T>*>(call.temperature.data);
  Tensors<T> tensors{in(call.logits), in(call.upstream), out(call.value), out(call.gradient), rows, classes};
  if constexpr (sizeof(T) > 2) {
    if (settings.op == Op::softmax_of_value) return launch<T, SoftmaxOfValue>(tensors, per_row, stream);
  }
  if (settings.op > Op::log_softmax) {
    per_row.values = call.value.data;
    per_row.upstreams = call.upstream.data;
    per_row.are_wide = (call.value.data != nullptr ? call.value : call.upstream).format != call.logits.format;
    tensors.second = settings.op != Op::index ? in(call.second) : nullptr;
    tensors.value = nullptr;
  }
  const auto reduced = [&](std::int64_t count, std::int64_t terms, auto start_rows) {
    if (settings.reduction == Reduction::none) return start_rows(per_row);
    const std::int64_t divisor = settings.reduction == Reduction::sum    ? 1
                                 : settings.reduction == Reduction::mean ? 0
                                                                         : rows;
    return reduce(per_row, count, classes, {static_cast<double>(divisor), terms, on.memory}, stream, start_rows);
  };

  if (settings.op == Op::binary || settings.op == Op::estimator) {
    const Elements<T> all{
        settings.op == Op::binary, size, tensors.logits, tensors.second, in(call.weight), in(call.positive_weight),
        tensors.gradient};
    return reduced(size, blocks_for(size), [&](const PerRow<T>& each) {
      return start(each_element<T>, blocks_for(size), kElementsBlock, 0, stream, all, each, kElementsBlock);
    });
  }

  const cuda::Op op = op_of(settings.op);
  const fixed::Options<T> options{
      settings.ignore_index,        settings.label_smoothing, in(call.weight), settings.temperature,
      settings.temperature_squared, settings.softcap,         settings.z_loss, settings.beta};
  per_row = with_options(per_row, op, classes, options);
  if (settings.op == Op::index) {
    per_row.targets = call.second.data;
    per_row.are_targets_32_bit = call.second.format == ULPGATE_INT32;
  }
  if (settings.op == Op::index && on.asserts_targets && call.value.data != nullptr) {
    const cudaError_t status = start(require_classes<T>, rows, {256, 0, 0}, 0, stream, per_row, rows, classes);
    if (status != cudaSuccess) return status;
  }
  return reduced(rows, rows, [&](const PerRow<T>& each) { return launch_rows(op, tensors, each, options, stream); });
}

inline const char* text_of(cudaError_t status) {
  cudaGetLastError();  // or the next call would meet it
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

/// Null if the driver can run these kernels on the device, and else why not.
extern "C" __attribute__((visibility("default"))) const char* ulpgate_probe_gpu(int device) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaSetDevice(device);
  return text_of(status != cudaSuccess ? status : cudaFuncGetAttributes(&attributes, add_up<float>));
}

extern "C" __attribute__((visibility("default"))) const char* ulpgate_run_on_gpu(const Call* call, const OnGpu* on) {
  if (const cudaError_t status = on->device >= 0 ? cudaSetDevice(on->device) : cudaSuccess; status != cudaSuccess)
    return text_of(status);
  const std::int64_t format = call->logits.format;
  return text_of(format == ULPGATE_FP64   ? run<double>(*call, *on)
                 : format == ULPGATE_FP32 ? run<float>(*call, *on)
                 : format == ULPGATE_BF16 ? run<__nv_bfloat16>(*call, *on)
                                          : run<__half>(*call, *on));
}

}  // namespace ulpgate::dropins::gpu
