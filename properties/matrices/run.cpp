#include "properties/matrices/run.hpp"

#include <tbb/parallel_pipeline.h>

#include <atomic>
#include <memory>

#include "properties/matrices/inputs.hpp"
#include "properties/matrices/probes.hpp"
#include "properties/matrices/tally.hpp"

namespace ulpgate::properties {
namespace {

struct Examined {
  std::uint64_t number;
  Result result;
  Ending ending = Ending::returned;
  std::string layout;
};

/// A baseline needs several drawn calls to take a fault for news, but only one that every seed makes.
void count_as_drawn(Finding& finding) {
  const auto* family = std::ranges::find(kMatrixFamilies, finding.origin, &MatrixFamily::name);
  const auto& [region, severity] = *finding.reach.severities.begin();
  if (family != kMatrixFamilies.end() && family->is_mild() && info(finding.kind).level == Level::textbook &&
      severity >= Onset::kClearSeverity)
    finding.reach.on_mild_rows[region] = Onset::kClearSeverity;
  finding.reach.count_as_one_batch();
}

}  // namespace

Result run_on_matrices(Kernel& kernel, const Source& source, const RunOptions& options) {
  const MatrixExaminer examiner(kernel, options.criteria, options.known);
  MatrixTally tally(examiner);
  std::mutex for_tally;
  std::atomic<bool> has_stopped = false;
  std::mutex room_for_a_large_call;
  std::uint64_t next = options.shard.index - 1;
  const auto take_number = [&](tbb::flow_control& control) {
    if (next >= source.size() || has_stopped) control.stop();
    return std::exchange(next, next + options.shard.count);
  };
  const auto examine = [&](std::uint64_t number) {
    auto examined = std::make_shared<Examined>(Examined{number});
    if (has_stopped) return examined;
    const auto room =
        source.is_large(number) ? std::unique_lock(room_for_a_large_call) : std::unique_lock<std::mutex>();
    Batch batch;
    kernel.signature().stamp(batch);
    source.fill(number, batch);
    examined->layout = FatalLayouts::name_of(batch);
    if (const std::scoped_lock lock(for_tally); !tally.wants(examined->layout)) return examined;
    const MatrixExamination examination = examiner.examine(batch, {source.repeats(number), {options.mpfr_only}});
    examined->result = result_of(kernel.signature(), batch, examination, number);
    examined->ending = examination.outcome.ending;
    for (Finding& finding : examined->result.findings) {
      finding.origin = source.origin(number, 0);
      if (source.is_drawn()) count_as_drawn(finding);
    }
    return examined;
  };
  const auto count = [&](const std::shared_ptr<Examined>& examined) {
    if (options.progress) options.progress(examined->number);
    const std::scoped_lock lock(for_tally);
    tally.add(examined->result, examined->ending, examined->layout);
    has_stopped = tally.stopped();
  };
  tbb::parallel_pipeline(
      4 * static_cast<std::size_t>(options.threads),
      tbb::make_filter<void, std::uint64_t>(tbb::filter_mode::serial_in_order, take_number) &
          tbb::make_filter<std::uint64_t, std::shared_ptr<Examined>>(tbb::filter_mode::parallel, examine) &
          tbb::make_filter<std::shared_ptr<Examined>, void>(tbb::filter_mode::serial_in_order, count));
  Result result = std::move(tally).finish(options.confirms_in_new_process);
  if (options.probes == Probing::all && !has_stopped) result.probes = probe_matrices(kernel);
  return result;
}

Explanation explain_on_matrices(Kernel& kernel, const Batch& batch, const Criteria& criteria, int repeats) {
  constexpr std::size_t kMostNumbersShown = 1U << 16U;
  const MatrixExaminer examiner(kernel, criteria);
  MatrixExamination examination = examiner.examine(batch, {repeats, {true, numbers_in(batch) <= kMostNumbersShown}});
  Explanation explanation{.batch = batch, .elements = std::move(examination.judgement.elements)};
  explanation.result.merge(result_of(kernel.signature(), batch, examination, 0));
  explanation.result.signature = kernel.signature();
  return explanation;
}

}  // namespace ulpgate::properties
