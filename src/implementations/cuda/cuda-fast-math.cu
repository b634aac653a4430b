// Max-subtraction with the intrinsics that --use_fast_math puts in. There are none for double.
#include "src/implementations/cuda/textbook.cuh"

namespace {

struct Intrinsics {
  __device__ static float exp(float x) { return __expf(x); }
  __device__ static float log(float x) { return __logf(x); }
  __device__ static float divide(float a, float b) { return __fdividef(a, b); }
};

}  // namespace

ULPGATE_PLUGIN(plugin) {
  namespace textbook = ulpgate::implementations::textbook;
  textbook::add_all<float, Intrinsics>(plugin);
  textbook::add_all<__nv_bfloat16, Intrinsics>(plugin);
  textbook::add_all<__half, Intrinsics>(plugin);
}
