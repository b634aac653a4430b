#include "fuzz/matrix_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "properties/matrices/edits.hpp"
#include "properties/matrices/schedule.hpp"
#include "properties/matrices/tally.hpp"

namespace ulpgate::fuzz {
namespace {

using properties::Random;

/// Edits of larger calls would be too slow to climb anywhere.
constexpr std::size_t kMostNumbersKept = 2048;
/// As far as the rule has been searched.
constexpr double kLargestEntry = 6e4;

Batch edited(Batch batch, const Signature& signature, Random& random) {
  if (const Dim dim = kDims.at(random.below(kDims.size()));
      random.one_in(8) && length_of(batch, dim) > 1 && !signature.compiles()) {
    Batch shorter = properties::without_stretch(batch, dim, random.below(length_of(batch, dim)), 1);
    if (signature.fits(shorter)) return shorter;
  }
  const std::vector<Operand> operands = operands_of(batch);
  const auto slot = operands[random.below(operands.size())].slot;
  std::vector<double>& numbers = batch.matrices.numbers.at(slot);
  const bool is_boolean = slot == kBias && batch.options.mask_type() == MaskType::boolean;
  const std::size_t count = random.one_in(4) && !is_boolean ? numbers.size() : 1;
  const double factor = random.pick(
      {-1.0, 0.0, random.log_uniform(0.1, 10), random.uniform(0.9, 1.1), 1 + 2 * batch.format->unit_roundoff()});
  const double offset = random.one_in(3) ? random.bell() : 0;
  for (double& x : std::span(numbers).subspan(random.below(numbers.size() - count + 1), count))
    x = is_boolean ? 1 - x : std::isfinite(x) ? std::clamp(x * factor + offset, -kLargestEntry, kLargestEntry) : x;
  batch.round();
  signature.conform(batch);
  return batch;
}

class Climb {
 public:
  Climb(Kernel& kernel, const MatrixCampaign& campaign, const properties::RunOptions& options)
      : signature_(kernel.signature()),
        campaign_(campaign),
        examiner_(kernel, options.criteria),
        tally_(examiner_),
        metric_(options.criteria.level == Level::strict ? kOverStrict : kOverTextbook) {}

  void run(Random random) {
    for (std::unique_lock lock(mutex_); !is_over_;) {
      const std::uint64_t number = started_++;
      const Batch batch = number < campaign_.corpus.size() ? campaign_.corpus[number] : next_call(random);
      lock.unlock();
      const properties::MatrixExamination examination = examiner_.examine(batch, {});
      Result result = properties::result_of(signature_, batch, examination, number);
      for (Finding& finding : result.findings) finding.origin = "fuzzing";
      lock.lock();
      tally_.add(result, examination.outcome.ending);
      keep_if_best(batch, examination.judgement);
      is_over_ = is_over_ || tally_.stopped() || !campaign_.goes_on(tally_.so_far(), ++calls_);
    }
  }

  MatrixFindings finish() && {
    MatrixFindings findings{std::move(tally_).finish(false), calls_};
    for (auto& [name, entry] : best_) findings.best.emplace(name, std::move(entry.second));
    return findings;
  }

 private:
  Batch next_call(Random& random) const {
    Batch batch;
    // An edit could take the logits past a declared limit.
    if (best_.empty() || campaign_.blind || signature_.scope.max_logit < kInfinity || random.one_in(3)) {
      expand(properties::drawn_recipe(signature_, random), signature_, batch);
      return batch;
    }
    return edited(std::next(best_.begin(), static_cast<std::ptrdiff_t>(random.below(best_.size())))->second.second,
                  signature_, random);
  }

  void keep_if_best(const Batch& batch, const oracles::MatrixJudgement& judgement) {
    const std::size_t numbers = numbers_in(batch);
    if (numbers > kMostNumbersKept) return;
    const std::vector<Option> options = properties::varied_in(signature_, batch).members();
    for (const auto& [about, worst] : judgement.tensors) {
      const std::string name =
          fmt::format("{}-{}-{}", about.name, options.empty() ? "plain" : info(options.back()).name,
                      numbers > 64 ? "larger" : "small");
      auto& [severity, call] = best_.try_emplace(name, -1, batch).first->second;
      if (worst[metric_].error > severity) std::tie(severity, call) = std::tie(worst[metric_].error, batch);
    }
  }

  const Signature& signature_;
  const MatrixCampaign& campaign_;
  properties::MatrixExaminer examiner_;
  properties::MatrixTally tally_;
  ErrorMetric metric_;
  std::mutex mutex_;
  std::map<std::string, std::pair<double, Batch>> best_;
  std::uint64_t started_ = 0;
  std::uint64_t calls_ = 0;
  bool is_over_ = false;
};

}  // namespace

MatrixFindings search_matrices(Kernel& kernel, const MatrixCampaign& campaign, const properties::RunOptions& options) {
  Climb climb(kernel, campaign, options);
  Random seeds(campaign.seed);
  std::vector<std::future<void>> jobs(static_cast<std::size_t>(options.threads));
  for (std::future<void>& job : jobs) job = std::async(std::launch::async, &Climb::run, &climb, Random(seeds.bits()));
  for (std::future<void>& job : jobs) job.get();
  return std::move(climb).finish();
}

}  // namespace ulpgate::fuzz
