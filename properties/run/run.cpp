#include "properties/run/run.hpp"

#include <tbb/enumerable_thread_specific.h>
#include <tbb/global_control.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <semaphore>

#include "properties/causes/causes.hpp"
#include "properties/matrices/run.hpp"
#include "properties/probe/cliff.hpp"
#include "properties/probe/impact.hpp"
#include "properties/probe/probes.hpp"
#include "properties/run/tally.hpp"
#include "src/core/call/digest.hpp"

namespace ulpgate::properties {
namespace {

class Run {
 public:
  Run(Kernel& kernel, const Source& source, const RunOptions& options)
      : kernel_(kernel),
        signature_(kernel.signature()),
        source_(source),
        options_(options),
        examiner_(kernel, options.criteria, options.mpfr_only, options.known),
        room_for_large_calls_(options.large_calls_at_once),
        digests_(source.size() > 0 ? source.parts_of(source.size() - 1).second : 0),
        tally_(kernel.slow_to_restart()) {}

  Result result() && {
    using Token = std::shared_ptr<Summary>;
    const Shard& shard = options_.shard;
    const std::uint64_t end = std::min(options_.end, source_.size());
    std::uint64_t next = options_.first + (shard.index - 1 + shard.count - options_.first % shard.count) % shard.count;
    const auto number = [&](tbb::flow_control& control) {
      const std::scoped_lock lock(mutex_);
      if (next >= end || tally_.stopped()) control.stop();
      return std::exchange(next, next + shard.count);
    };
    const auto count = [&](const Token& summary) {
      if (options_.progress) options_.progress(summary->number);
      const std::scoped_lock lock(mutex_);
      tally_.add(std::move(*summary));
    };
    tbb::parallel_pipeline(16 * static_cast<std::size_t>(options_.threads),
                           tbb::make_filter<void, std::uint64_t>(tbb::filter_mode::serial_in_order, number) &
                               tbb::make_filter<std::uint64_t, Token>(
                                   tbb::filter_mode::parallel, [&](std::uint64_t batch) { return summarise(batch); }) &
                               tbb::make_filter<Token, void>(tbb::filter_mode::serial_in_order, count));

    const bool wants_probes =
        options_.probes == Probing::all && signature_.derivative == Derivative::none && !tally_.cut_short();
    Result result = std::move(tally_).finish(examiner_, options_.confirms_in_new_process);
    find_causes(kernel_, result.findings);
    if (wants_probes) result.probes = probe(kernel_);
    return result;
  }

 private:
  /// A thread's buffers, kept from batch to batch.
  struct Bench {
    Batch batch;
    Examination examination;
  };

  std::shared_ptr<Summary> summarise(std::uint64_t number) {
    if (!source_.is_large(number)) return summarise(number, benches_.local());
    room_for_large_calls_.acquire();
    const auto release = [](std::counting_semaphore<>* room) { room->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> place(&room_for_large_calls_, release);
    Bench own;
    return summarise(number, own);
  }

  std::shared_ptr<Summary> summarise(std::uint64_t number, Bench& bench) {
    auto summary = std::make_shared<Summary>(Summary{number, source_.group(number)});
    summary->is_drawn = source_.is_drawn();
    summary->counts_rows = !source_.repeats_rows(number);
    std::unique_lock lock(mutex_);
    if (!tally_.wants(*summary)) return summary;
    // These come from earlier batches alone, so what falls short of them now would do so in its turn too.
    BestSoFar best_so_far = tally_.best_so_far();
    lock.unlock();

    Batch& batch = bench.batch;
    Examination& examination = bench.examination;
    const Joining joining = summary->counts_rows ? Joining::left : run_joined(number, bench, *summary);
    if (joining == Joining::agrees) return summary;
    if (joining == Joining::left || batch.rows == 0) fill(number, batch);
    summary->layout = FatalLayouts::name_of(batch);
    if (const std::scoped_lock again(mutex_); !tally_.wants(*summary)) return summary;
    const auto add = [&](const Batch& rows, std::size_t first_row) {
      examiner_.examine(rows,
                        {.repeats = source_.repeats(number),
                         .running_maxima = best_so_far.running_maxima,
                         .is_made = joining == Joining::differs},
                        examination);
      summary->add(signature_, rows, examination, best_so_far,
                   [&](std::size_t row) { return source_.origin(number, first_row + row); });
      return examination.outcome.ending == Ending::returned;
    };
    if (!add(batch, 0) || !summary->counts_rows || batch.oddity != Oddity::none) return summary;
    if (number < digests_.size() && !batch.options.reduces()) digests_[number] = digest_of(examination.outcome.outputs);
    if (options_.measures_impact) {
      summary->counts.impact = impact_of(signature_, batch, examination.outcome.outputs);
      // A mean of padding alone has no agreed answer, but no row of the user's goes unchecked by that.
      if (batch.is_all_ignored()) summary->counts.logits_outside_rule = 0;
    }
    if (options_.probes == Probing::cliff_from_rows && has_cliff(signature_) && !signature_.op->takes(Role::teacher)) {
      summary->counts.probes.cliffs = {{2, 0, least_lost_margin(signature_, batch, examination.outcome.outputs)}};
    }
    if (batch.options.reduces() && batch.rows > 1) {
      Result& counts = summary->counts;
      const std::pair counted(counts.logits_checked, counts.logits_outside_rule);
      const std::size_t alone = source_.rows_called_alone(batch);
      for (std::size_t r = 0; r < std::min(batch.rows, alone) && add(batch.slice(r, 1), r);) ++r;
      std::tie(counts.logits_checked, counts.logits_outside_rule) = counted;
    }
    return summary;
  }

  void fill(std::uint64_t number, Batch& batch) const {
    signature_.stamp(batch);
    source_.fill(number, batch);
    signature_.scope.narrow(batch);
  }

  /// Most code gives a row the same bits in any call, and then a batch that joins others needs no judge.
  /// The bench's batch is left without rows, unless the kernel has asked for it.
  Joining run_joined(std::uint64_t number, Bench& bench, Summary& summary) {
    if (signature_.options.reduces() || options_.shard.count > 1) return Joining::left;
    const auto [first, end] = source_.parts_of(number);
    Batch batch;
    const auto part = [&, start = first](std::size_t k) -> const Batch& { return fill(start + k, batch), batch; };
    std::vector<std::uint64_t> digests(digests_.begin() + static_cast<std::ptrdiff_t>(first),
                                       digests_.begin() + static_cast<std::ptrdiff_t>(end));
    for (std::size_t k = 0; k < digests.size(); ++k) {
      if (digests[k] != 0) continue;
      // Its call has failed, or is still under way on another thread.
      const Outcome outcome = kernel_.run(part(k));
      if (outcome.ending != Ending::returned) return Joining::left;
      digests[k] = digest_of(outcome.outputs);
    }
    Batch outline = part(0);
    outline.tiled_rows = source_.joined_rows(number);
    bench = {};
    const auto whole = [&]() -> const Batch& { return fill(number, bench.batch), bench.batch; };
    const Joining joining = kernel_.run_joined({outline, part, digests, whole}, bench.examination.outcome);
    if (joining == Joining::agrees) {
      summary.counts.coverage = {outline.call_rows(), outline.classes, outline.call_logits(),
                                 judged_by(signature_, outline)};
    }
    return joining;
  }

  Kernel& kernel_;
  const Signature& signature_;
  const Source& source_;
  const RunOptions& options_;
  Examiner examiner_;
  tbb::enumerable_thread_specific<Bench> benches_;
  std::counting_semaphore<> room_for_large_calls_;
  std::vector<std::atomic<std::uint64_t>> digests_;  ///< of the outputs of each batch that is a part; 0 until known
  std::mutex mutex_;
  Tally tally_;
};

}  // namespace

Result run(Kernel& kernel, const Source& source, const RunOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  static_cast<std::size_t>(options.threads));
  Result result = tbb::task_arena(options.threads).execute([&] {
    return kernel.signature().op->is_on_matrices() ? run_on_matrices(kernel, source, options)
                                                   : Run(kernel, source, options).result();
  });
  result.signature = kernel.signature();
  result.timings.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace ulpgate::properties
