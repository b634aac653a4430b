#include "src/engine/side_by_side.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

namespace ulpgate::engine {
namespace {

ReportShare unwatched(std::size_t /*task*/) {
  return [](double /*share*/) {};
}

TEST(SideBySide, TasksRunAtOnceAndFinishInOrder) {
  std::latch later_ones(2);
  std::vector<std::size_t> finished;
  const auto work = [&](std::size_t task, int /*lane*/, const ReportShare& /*report*/) {
    task == 0 ? later_ones.wait() : later_ones.count_down();
  };
  SideBySide{2, {}, work, unwatched, [&](std::size_t task) { finished.push_back(task); }}.run(3);
  EXPECT_EQ(finished, (std::vector<std::size_t>{0, 1, 2}));
}

TEST(SideBySide, AnErrorEndsTheOtherTasks) {
  std::latch started(1);
  const auto work = [&](std::size_t task, int /*lane*/, const ReportShare& report) {
    if (task == 0) {
      started.wait();
      throw std::domain_error("the first");
    }
    for (started.count_down();; std::this_thread::yield()) report(0);
  };
  const SideBySide tasks{2, {}, work, unwatched, [](std::size_t /*task*/) { FAIL(); }};
  EXPECT_THROW(tasks.run(2), std::domain_error);
}

TEST(SideBySide, ALaneThatIsNotNeededDoesNotHoldUpTheEnd) {
  std::vector<int> lanes;
  const auto work = [&](std::size_t /*task*/, int lane, const ReportShare& /*report*/) { lanes.push_back(lane); };
  SideBySide{2, std::chrono::hours(1), work, unwatched, [](std::size_t /*task*/) {}}.run(2);
  EXPECT_EQ(lanes, (std::vector{0, 0}));
}

}  // namespace
}  // namespace ulpgate::engine
