// Kernels whose one numerical fault must get exactly one set of kinds. ULPGATE_TEST_VARIANT chooses.
#include <cfloat>
#include <map>
#include <numeric>

#include "sound.hpp"

namespace {

using test_plugins::cross_entropy;
using ulpgate::BFloat16;
using Row = ulpgate::Row<float>;

/// The usual ending, in fp32.
void finish(const Row& row, float max, float sum) {
  const auto target = static_cast<std::size_t>(row.target);
  row.value[0] = std::log(sum) - (row.logits[target] - max);
  for (std::size_t k = 0; k < row.logits.size(); ++k) {
    const float probability = std::exp(row.logits[k] - max) / sum;
    row.gradient[k] = row.upstream[0] * (k == target ? probability - 1 : probability);
  }
}

float sum_of_exp(std::span<const float> logits, float max) {
  return std::accumulate(logits.begin(), logits.end(), 0.0F,
                         [=](float sum, float z) { return sum + std::exp(z - max); });
}

void sequential(const Row& row) {
  const float max = std::ranges::max(row.logits);
  finish(row, max, sum_of_exp(row.logits, max));
}

void online_without_masks(const Row& row) {
  float max = -INFINITY;
  float sum = 0;
  for (const float logit : row.logits) {
    const float next = std::max(max, logit);
    sum = sum * std::exp(max - next) + std::exp(logit - next);
    max = next;
  }
  finish(row, max, sum);
}

/// Stands for a race: of two equal calls in a row, the second is wrong.
void wrong_on_a_repeat(const ulpgate::Call<float>& call) {
  static std::vector<float> last;
  const std::span logits(call.logits, static_cast<std::size_t>(call.rows * call.classes));
  for (std::int64_t r = 0; r < call.rows; ++r) cross_entropy(call.row(r));
  if (call.rows > 1 && std::ranges::equal(logits, last)) call.value[0] += 1;
  last.assign(logits.begin(), logits.end());
}

void log_added_to_maximum(const Row& row) {
  sequential(row);
  const float max = std::ranges::max(row.logits);
  row.value[0] = (max + std::log(sum_of_exp(row.logits, max))) - row.logits[static_cast<std::size_t>(row.target)];
}

void log_of_an_underflow(const Row& row) {
  cross_entropy(row);
  if (std::exp(-row.value[0]) < FLT_MIN) row.value[0] = INFINITY;
}

void swallowed_nan(const Row& row) {
  cross_entropy(row);
  if (std::isnan(row.value[0])) row.value[0] = 0;
}

void negative_loss(const Row& row) {
  cross_entropy(row);
  if (row.value[0] < 1e-6F) row.value[0] = -1e-3F;
}

void upstream_ignored(const Row& row) {
  const float one = 1;
  Row unit = row;
  unit.upstream = {&one, 1};
  cross_entropy(unit);
}

void log_of_rounded_sum(const Row& row) {
  cross_entropy(row);
  if (row.value[0] < 1) row.value[0] = std::log(1 + std::expm1(row.value[0]));
}

void one_subtracted(const Row& row) {
  cross_entropy(row);
  row.gradient[static_cast<std::size_t>(row.target)] = row.upstream[0] * (std::exp(-row.value[0]) - 1);
}

template <std::size_t kWidth>
void tail_dropped(const Row& row) {
  const float max = std::ranges::max(row.logits);
  const bool dropped = row.logits.size() == kWidth && row.logits.back() < max;
  finish(row, max, sum_of_exp(dropped ? row.logits.first(kWidth - 1) : row.logits, max));
}

void narrow_accumulator(const Row& row) {
  const float max = std::ranges::max(row.logits);
  float sum = 0;
  for (const float logit : row.logits) sum = static_cast<float>(BFloat16(sum + std::exp(logit - max)));
  finish(row, max, sum);
}

/// In bf16 the budget is wide, so only a long row shows the narrow sum.
void all_bf16_accumulator(const ulpgate::Row<BFloat16>& row) {
  cross_entropy(row);
  const auto max = static_cast<double>(std::ranges::max(row.logits, {}, [](BFloat16 z) { return double{z}; }));
  BFloat16 sum(0.0);
  for (const BFloat16 logit : row.logits) sum = BFloat16(double{sum} + std::exp(double{logit} - max));
  row.value[0] = BFloat16(std::log(double{sum}) - (double{row.logits[static_cast<std::size_t>(row.target)]} - max));
}

void wrong_everywhere(const Row& row) {
  sequential(row);
  row.value[0] += 1;
  for (float& entry : row.gradient) entry = 1.5F * entry + 0.25F;
}

void narrow_gaps(const ulpgate::Row<BFloat16>& row) {
  test_plugins::cross_entropy_with(row,
                                   [](double gap) { return static_cast<float>(BFloat16(static_cast<float>(gap))); });
}

void maximum_of_the_batch(const ulpgate::Call<float>& call) {
  const float max = std::ranges::max(std::span(call.logits, static_cast<std::size_t>(call.rows * call.classes)));
  for (std::int64_t r = 0; r < call.rows; ++r) finish(call.row(r), max, sum_of_exp(call.row(r).logits, max));
}

/// Distillation whose probabilities are right to fp32, and are then subtracted.
void probabilities_subtracted(const Row& row) {
  const auto log_softmax = [](std::span<const float> logits) {
    const auto top = std::ranges::max_element(logits);
    double below_top = 0;
    for (const float& logit : logits) below_top += &logit != &*top ? std::exp(double{logit} - *top) : 0;
    return [max = double{*top}, log_sum = std::log1p(below_top)](float logit) { return (logit - max) - log_sum; };
  };
  const auto student = log_softmax(row.logits);
  const auto teacher = log_softmax(row.second);
  double loss = 0;
  for (std::size_t k = 0; k < row.logits.size(); ++k) {
    const double p = std::exp(teacher(row.second[k]));
    const double log_q = student(row.logits[k]);
    const bool teacher_masked = row.second[k] == -INFINITY;
    if (!teacher_masked || std::isnan(log_q)) loss -= log_q == -INFINITY && p == 0 ? log_q : p * log_q;
    row.gradient[k] = row.upstream[0] * (static_cast<float>(std::exp(log_q)) - static_cast<float>(p));
  }
  row.value[0] = static_cast<float>(loss);
}

}  // namespace

ULPGATE_PLUGIN(plugin) {
  const std::map<std::string, void (*)(const Row&)> cross_entropies{
      {"sound", cross_entropy<float>},
      {"online-without-masks", online_without_masks},
      {"log-added-to-maximum", log_added_to_maximum},
      {"log-of-an-underflow", log_of_an_underflow},
      {"swallowed-nan", swallowed_nan},
      {"negative-loss", negative_loss},
      {"upstream-ignored", upstream_ignored},
      {"log-of-rounded-sum", log_of_rounded_sum},
      {"one-subtracted", one_subtracted},
      {"tail-at-77", tail_dropped<77>},
      {"tail-at-4097", tail_dropped<4097>},
      {"narrow-accumulator", narrow_accumulator},
      {"wrong-everywhere", wrong_everywhere},
  };
  const std::string name = test_plugins::variant();
  if (name == "maximum-of-the-batch") {
    plugin.add<float>("cross_entropy", maximum_of_the_batch);
  } else if (name == "wrong-on-a-repeat") {
    plugin.add<float>("cross_entropy", wrong_on_a_repeat);
  } else if (name == "all-bf16-accumulator") {
    plugin.add_rows<BFloat16>("cross_entropy", all_bf16_accumulator);
  } else if (name == "narrow-gaps") {
    plugin.add_rows<BFloat16>("cross_entropy", narrow_gaps);
  } else if (name == "probabilities-subtracted") {
    plugin.add_rows<float>("distillation", probabilities_subtracted);
  } else {
    plugin.add_rows<float>("cross_entropy", cross_entropies.at(name));
  }
}
