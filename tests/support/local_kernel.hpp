// Runs a built-in implementation in this process, for tests and benchmarks.
#pragma once

#include <string>
#include <vector>

#include "src/runner/loaded_plugin.hpp"
#include "src/runner/staging.hpp"
#include "ulpgate/kernel.hpp"

namespace ulpgate::testing {

class LocalKernel : public Kernel {
 public:
  LocalKernel(const std::string& name, const Op& op, const Format& format)
      : LocalKernel(runner::LoadedPlugin(ULPGATE_PLUGINS "/" + name + ".so", true), op, format) {}

  void run_into(const Batch& batch, Patience /*patience*/, Outcome& outcome) override {
    std::vector<std::byte> memory(5 * (batch.logits.size() * sizeof(double) + 8192));
    const runner::Staging staging(memory.data(), signature(), batch, runner::Staging::kBlanks[0]);
    plugin_.call(staging.request(), memory.data());
    staging.collect(outcome);
  }

 private:
  LocalKernel(runner::LoadedPlugin plugin, const Op& op, const Format& format)
      : Kernel(find(plugin, op, format)), plugin_(std::move(plugin)) {}

  static Signature find(const runner::LoadedPlugin& plugin, const Op& op, const Format& format) {
    for (const Signature& signature : plugin.offer().signatures) {
      if (signature.op == &op && signature.format == &format) return signature;
    }
    throw std::runtime_error("no such kernel: " + plugin.offer().unavailable);
  }

  runner::LoadedPlugin plugin_;
};

}  // namespace ulpgate::testing
