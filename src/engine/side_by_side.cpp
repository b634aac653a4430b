#include "src/engine/side_by_side.hpp"

#include <atomic>
#include <condition_variable>
#include <future>
#include <thread>
#include <vector>

namespace ulpgate::engine {
namespace {

struct Unwanted {};

struct Task {
  std::promise<void> ending;
  std::future<void> end = ending.get_future();
  std::atomic<double> share = 0;
};

}  // namespace

void SideBySide::run(std::size_t tasks) const {
  std::vector<Task> all(tasks);
  std::atomic<std::size_t> next = 0;
  const auto serve = [&](const std::stop_token& stop, int lane) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, head_start * lane, [] { return false; });
    for (std::size_t task = 0; !stop.stop_requested() && (task = next++) < tasks;) {
      try {
        work(task, lane, [&](double share) {
          if (stop.stop_requested()) throw Unwanted();
          all[task].share = share;
        });
        all[task].ending.set_value();
      } catch (...) {
        all[task].ending.set_exception(std::current_exception());
      }
    }
  };
  std::vector<std::jthread> threads;
  for (int lane = 0; lanes > 1 && lane < lanes; ++lane) threads.emplace_back(serve, lane);
  for (std::size_t task = 0; task < tasks; ++task) {
    if (const ReportShare show = watch(task); threads.empty()) {
      work(task, 0, show);
    } else {
      while (all[task].end.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) show(all[task].share);
      all[task].end.get();
    }
    finish(task);
  }
}

}  // namespace ulpgate::engine
