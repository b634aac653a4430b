// Runs tasks on a few threads, and hands them back in order.
#pragma once

#include <chrono>
#include <functional>

namespace ulpgate::engine {

/// Takes the share of a task that is done. In a lane it throws once the task is no longer wanted.
using ReportShare = std::function<void(double)>;

struct SideBySide {
  int lanes = 1;
  std::chrono::seconds head_start{};  ///< of the first lane, which may leave the others nothing to start for
  std::function<void(std::size_t task, int lane, const ReportShare& report)> work;
  /// These two run on the caller's thread, for one task after another. What `watch` returns ends before `finish`.
  std::function<ReportShare(std::size_t task)> watch;
  std::function<void(std::size_t task)> finish;

  /// Throws what the first task to fail in that order threw.
  void run(std::size_t tasks) const;
};

}  // namespace ulpgate::engine
