// A native plugin in this process.
#pragma once

#include "src/runner/protocol.hpp"

namespace ulpgate::runner {

class LoadedPlugin {
 public:
  /// What goes wrong is told by the offer. A library of our own that lacks its vendor is unavailable, not an error.
  LoadedPlugin(const std::string& path, bool bundled);

  [[nodiscard]] const Offer& offer() const { return offer_; }

  /// The request's offsets count from `memory`.
  Reply call(const Request& request, std::byte* memory) const;

 private:
  void read(const ulpgate_plugin& plugin);

  Offer offer_;
  std::vector<const ulpgate_kernel*> kernels_;  ///< one for each signature
};

}  // namespace ulpgate::runner
