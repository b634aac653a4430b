// Softmax and its losses on a GPU, without collapse or cancellation. This folder stands alone: copy it.
//
// T is double, float, __nv_bfloat16 or __half. The arithmetic is in float for all but double. Tensors are packed
// [rows, classes] in device memory, at any alignment. A loss has one `Value` for each row, which may be float for a
// 16-bit T. A gradient is the product with `upstream`; for a loss, a null one stands for ones. An output that is null
// is left out. No output may overlap an input.
// Each function starts one kernel on `stream` and does not wait. It needs C++17 and CUDA 12.
#pragma once

#include "divergences.cuh"
#include "launch.cuh"

namespace ulpgate::cuda {

/// Takes no part in deducing T, so that the argument may be nullptr.
template <class T>
using Optional = std::add_pointer_t<T>;

struct Size {
  std::int64_t rows;
  std::int64_t classes;
};

namespace detail {

template <class Op, class T, class Value>
cudaError_t launch_loss(Size size, const T* logits, Optional<const T> second, Value* value,
                        Optional<const Value> upstream, T* gradient, cudaStream_t stream,
                        const std::int64_t* targets = nullptr) {
  static_assert(std::is_same_v<Value, T> || std::is_same_v<Value, Real<T>>, "a loss is in T, or in float for 16 bits");
  return launch<T, Op>({logits, second, nullptr, gradient, size.rows, size.classes},
                       {value, upstream, !std::is_same_v<Value, T>, targets}, stream);
}

}  // namespace detail

template <class T>
cudaError_t softmax(Size size, const T* logits, Optional<T> value, Optional<const T> upstream, Optional<T> gradient,
                    cudaStream_t stream) {
  return detail::launch<T, detail::Softmax>({logits, upstream, value, gradient, size.rows, size.classes}, {}, stream);
}

template <class T>
cudaError_t log_softmax(Size size, const T* logits, Optional<T> value, Optional<const T> upstream, Optional<T> gradient,
                        cudaStream_t stream) {
  return detail::launch<T, detail::LogSoftmax>({logits, upstream, value, gradient, size.rows, size.classes}, {},
                                               stream);
}

template <class T, class Value>
cudaError_t logsumexp(Size size, const T* logits, Value* value, Optional<const Value> upstream, Optional<T> gradient,
                      cudaStream_t stream) {
  return detail::launch_loss<detail::LogSumExp>(size, logits, nullptr, value, upstream, gradient, stream);
}

/// A row whose target is no class gets NaN, but a gradient of 0 if its upstream gradient is 0.
template <class T, class Value>
cudaError_t cross_entropy(Size size, const T* logits, const std::int64_t* targets, Value* value,
                          Optional<const Value> upstream, Optional<T> gradient, cudaStream_t stream) {
  return detail::launch_loss<detail::CrossEntropy>(size, logits, nullptr, value, upstream, gradient, stream, targets);
}

template <class T, class Value>
cudaError_t soft_cross_entropy(Size size, const T* logits, const T* labels, Value* value,
                               Optional<const Value> upstream, Optional<T> gradient, cudaStream_t stream) {
  return detail::launch_loss<detail::SoftCrossEntropy<detail::Second::weights>>(size, logits, labels, value, upstream,
                                                                                gradient, stream);
}

/// -sum(p log q), for p = softmax(teacher). The gradient is for the student's logits.
template <class T, class Value>
cudaError_t distillation(Size size, const T* student, const T* teacher, Value* value, Optional<const Value> upstream,
                         Optional<T> gradient, cudaStream_t stream) {
  return detail::launch_loss<detail::Distillation<detail::Divergence::cross_entropy>>(size, student, teacher, value,
                                                                                      upstream, gradient, stream);
}

/// sum(p log(p / q)), for p = softmax(teacher). The gradient is for the student's logits.
template <class T, class Value>
cudaError_t kl_divergence(Size size, const T* student, const T* teacher, Value* value, Optional<const Value> upstream,
                          Optional<T> gradient, cudaStream_t stream) {
  return detail::launch_loss<detail::Distillation<detail::Divergence::forward>>(size, student, teacher, value, upstream,
                                                                                gradient, stream);
}

}  // namespace ulpgate::cuda
