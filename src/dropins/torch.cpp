// PyTorch's way in. It needs none of PyTorch's headers, so one build serves every version.
#include "src/dropins/call.hpp"

namespace ulpgate::dropins {

/// PyTorch has loaded OpenMP's runtime before this module, so these are its own threads.
extern "C" __attribute__((visibility("default"))) Status ulpgate_run(const Call* call, int threads) {
  const auto share = [threads](std::size_t count, const std::function<void(std::size_t)>& work) {
  // A smaller team would make the runtime end the other threads, and start them again for PyTorch's next op.
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static, 1)
#endif
    for (std::size_t member = 0; member < count; ++member) work(member);
  };
  return run(*call, {static_cast<std::size_t>(threads), share});
}

}  // namespace ulpgate::dropins
