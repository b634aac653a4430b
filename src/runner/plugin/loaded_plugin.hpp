// A native plugin in this process.
#pragma once

#include <memory>

#include "src/runner/plugin/cuda_device.hpp"
#include "src/runner/plugin/emulated_device.hpp"
#include "src/runner/process/protocol.hpp"

namespace ulpgate::runner {

class LoadedPlugin {
 public:
  /// What goes wrong is told by the offer. A library of our own that lacks its vendor is unavailable, not an error.
  LoadedPlugin(const LoadRequest& load_request, bool bundled);

  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }

  /// The request's offsets count from `memory`.
  Reply call(const Request& request, std::byte* memory) const;

 private:
  void read(const ulpgate_plugin& plugin);
  void find_gpu(bool listing);
  [[nodiscard]] Reply run(const ulpgate_kernel& kernel, const Request& request, std::byte* memory,
                          const ulpgate_part& part) const;

  Capabilities capabilities_;
  std::vector<const ulpgate_kernel*> kernels_;  ///< one for each signature
  std::unique_ptr<CudaDevice> gpu_;
  std::optional<EmulatedDevice> emulation_;
};

}  // namespace ulpgate::runner
