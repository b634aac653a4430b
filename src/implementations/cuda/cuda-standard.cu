// Max-subtraction with CUDA's accurate functions.
#include "src/implementations/cuda/textbook.cuh"

namespace {

template <class R>
struct Accurate {
  __device__ static R exp(R x) { return std::exp(x); }
  __device__ static R log(R x) { return std::log(x); }
  __device__ static R divide(R a, R b) { return a / b; }
};

}  // namespace

ULPGATE_PLUGIN(plugin) {
  namespace textbook = ulpgate::implementations::textbook;
  ulpgate::for_each_cuda_format([&]<class T>() { textbook::add_all<T, Accurate<textbook::Real<T>>>(plugin); });
}
