#include "oracles/judge.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "properties/diagnose/symptoms.hpp"
#include "reports/text/wording.hpp"
#include "tests/support/hostile.hpp"
#include "tests/support/local_kernel.hpp"

namespace ulpgate::testing {
namespace {

using oracles::Judge;
using oracles::Judgement;

oracles::Recording references(const Signature& signature, const Batch& batch,
                              oracles::Tier tier = oracles::Tier::mpfr) {
  std::vector<oracles::RowError> rows(batch.rows);
  oracles::Recording recording;
  oracles::measure(tier, {signature, batch, zero_outputs(signature, batch)}, {0, rows, nullptr, &recording});
  return recording;
}

Batch row_of_logits(const Signature& signature, std::vector<double> logits) {
  Batch batch = signature.blank_batch(1, logits.size());
  batch.logits = std::move(logits);
  return batch;
}

TEST(Judge, FastTiersGiveTheVerdictsAndMaximaOfMpfr) {
  properties::Random random(3);
  int failing_rows = 0;
  for (const Signature& signature : all_signatures()) {
    LocalKernel kernel(signature.stablemax ? "stablemax" : "standard", *signature.op, *signature.format);
    for (int count = 0; count < by_effort(12, 60, 200); ++count) {
      const auto classes = static_cast<std::size_t>(random.log_uniform(1, 200));
      const Batch batch = hostile_batch(signature, random, 1 + 200 / classes, classes);
      const Outputs outputs = kernel.run(batch).outputs;
      Judgement fast;
      Judgement exact;
      Judge{}({signature, batch, outputs}, {}, fast);
      Judge{.mpfr_only = true}({signature, batch, outputs}, {}, exact);
      ASSERT_EQ(fast.maxima, exact.maxima) << name_of(signature) << ' ' << reports::describe(batch);
      ASSERT_EQ(fast.worst_rows, exact.worst_rows);
      for (const Output output : kOutputs) {
        ASSERT_EQ(fast.histograms[output].total(), exact.histograms[output].total());
        for (std::size_t r = 0; r < batch.rows; ++r) {
          for (const ErrorMetric metric : {kOverTextbook, kOverStrict}) {
            const bool fails = exact.rows[r].output[output].largest[metric].low > 1;
            ASSERT_EQ(fast.rows[r].output[output].largest[metric].low > 1, fails);
            failing_rows += fails ? 1 : 0;
          }
        }
      }
    }
  }
  EXPECT_GT(failing_rows, 100);
}

TEST(Judge, HandsOnARowWhoseAllowanceOverflows) {
  Signature signature = Signature::plain(op_named("kl_divergence"), kFp64);
  signature.options.set(Option::temperature, 3);
  Batch batch = row_of_logits(signature, {-1.6e308, 0, -1.6e308});
  batch.second = {-1.6e308, -1.6e308, -1.6e308};
  const oracles::RunningMaxima exact = maxima_of_zeros({.mpfr_only = true}, signature, batch);
  EXPECT_GT(exact[kValue][kOverTextbook], 0.1);
  EXPECT_EQ(maxima_of_zeros({}, signature, batch), exact);
}

TEST(Judge, PassesTheRoundedExactAnswerAlsoWhenFlushed) {
  properties::Random random(4);
  for (const Signature& signature : all_signatures()) {
    const Format& format = *signature.format;
    for (const properties::Family& family : properties::families_of(*signature.op)) {
      Batch batch{signature.op, &format};
      properties::expand({&family, 12, 1 + random.below(40), random.bits(), 4, random.pick({1.0, 1024.0})}, signature,
                         batch);
      const oracles::Recording exact = references(signature, batch);
      for (const bool flushed : {false, &format != &kFp16}) {
        Outputs outputs;
        for (const Output output : kOutputs) {
          for (const oracles::Reference& reference : exact.references[output]) {
            const double rounded = format.round(reference.high);
            outputs[output].push_back(flushed && std::abs(rounded) < format.smallest_normal() ? 0 : rounded);
          }
        }
        for (std::size_t r = 0; r < batch.rows && !std::isnan(signature.op->all_masked); ++r) {
          const auto logits = row_of(batch.logits, batch.rows, r);
          if (std::ranges::count(logits, -kInfinity) == std::ssize(logits))
            outputs[kValue][r] = signature.op->all_masked;
        }
        Judgement judgement;
        Judge{}({signature, batch, outputs}, oracles::kNoMaxima, judgement);
        ASSERT_TRUE(properties::symptoms({signature, batch, outputs}, judgement, {}).empty())
            << name_of(signature) << ' ' << family.name;
      }
    }
  }
}

TEST(Judge, SendsAnErrorAtTheVeryLimitToAFinerTier) {
  Signature signature = Signature::plain(op_named("softmax"), kFp32);
  signature.output_format[kGradient] = nullptr;
  const Batch batch = row_of_logits(signature, {0, -1});
  const oracles::Reference exact = references(signature, batch).references[kValue][1];
  for (const double excess : {1 - 1e-9, 1 + 1e-9}) {
    const Outputs outputs{std::vector{1 - exact.high, exact.high + excess * exact.strict}, {}};
    Judgement judgement;
    Judge{}({signature, batch, outputs}, oracles::kNoMaxima, judgement);
    EXPECT_GT(judgement.mpfr_logits, 0U);
    EXPECT_EQ(judgement.rows[0].output[kValue].largest[kOverStrict].low > 1, excess > 1);
  }
}

TEST(Judge, CountsEachErrorInItsBucket) {
  Signature signature = Signature::plain(op_named("softmax"), kFp32);
  signature.output_format[kGradient] = nullptr;
  const Batch batch = row_of_logits(signature, std::vector<double>(5, 0));
  const double ulp = kFp32.ulp(0.2);
  const Outputs outputs{std::vector{0.2, 0.2 + 0.75 * ulp, 0.2 - 3 * ulp, 0.2 + 1000 * ulp, kNan}, {}};
  for (const bool mpfr_only : {false, true}) {
    Judgement judgement;
    Judge{mpfr_only}({signature, batch, outputs}, oracles::kNoMaxima, judgement);
    Histogram expected;
    for (const std::size_t bucket : {0, 1, 3, 11, 63}) expected.counts.at(bucket) = 1;
    EXPECT_EQ(judgement.histograms[kValue].counts, expected.counts);
    EXPECT_EQ(expected.percentile(0.5), 4);
  }
}

/// The table of docs/rule.md.
TEST(Rule, IsAsSharpAsDocumented) {
  const auto allowed = [](std::string_view op, const Format& format, std::vector<double> logits, Output output) {
    const Signature signature = Signature::plain(op_named(op), format);
    const oracles::Reference first =
        references(signature, row_of_logits(signature, std::move(logits))).references[output][0];
    return std::pair(first.textbook / std::abs(first.high), first.strict / std::abs(first.high));
  };
  EXPECT_NEAR(allowed("softmax", kFp32, {-1, 0}, kValue).first, 2.1e-6, 1e-7);
  EXPECT_NEAR(allowed("cross_entropy", kFp32, {20, 0}, kGradient).second, 1.1e-5, 1e-6);
  EXPECT_NEAR(allowed("softmax", kBf16, {-1, 0}, kValue).first, 0.05, 0.005);
  EXPECT_NEAR(allowed("softmax", kBf16, {-1, 0}, kValue).second, 0.015, 0.001);
  EXPECT_NEAR(allowed("softmax", kFp32, std::vector<double>(1000), kValue).first, 2.5e-4, 1e-5);
  EXPECT_NEAR(allowed("softmax", kFp32, std::vector<double>(50257), kValue).first, 0.012, 0.001);
}

TEST(Rule, WantsAMaskedLogProbabilityFarBelowZero) {
  Signature signature = Signature::plain(op_named("log_softmax"), kFp32);
  signature.output_format[kGradient] = nullptr;
  const Batch batch = row_of_logits(signature, {0, -kInfinity});
  for (const auto& [got, passes] :
       {std::pair(-kInfinity, true), {-1e4, true}, {-20.0, false}, {0.0, false}, {kNan, false}}) {
    Judgement judgement;
    Judge{}({signature, batch, {std::vector{0.0, got}, {}}}, oracles::kNoMaxima, judgement);
    EXPECT_EQ(judgement.rows[0].output[kValue].largest[kOverTextbook].low <= 1, passes) << got;
  }
}

TEST(Rule, JudgesAMeanAsOneNumber) {
  Signature signature = Signature::plain(op_named("cross_entropy"), kFp32);
  signature.options.parse(Option::reduction, "mean");
  const Batch batch = signature.blank_batch(4, 2);
  const std::vector<double> gradient{-0.125, 0.125, -0.125, 0.125, -0.125, 0.125, -0.125, 0.125};
  using std::numbers::ln2;
  for (const auto& [got, passes] : {std::pair(ln2, true), {ln2 + 5e-5, false}, {4 * ln2, false}}) {
    const Outputs outputs{std::vector{kFp32.round(got)}, gradient};
    Judgement judgement;
    Judge{}({signature, batch, outputs}, {}, judgement);
    EXPECT_EQ(properties::symptoms({signature, batch, outputs}, judgement, {}).empty(), passes) << got;
  }
}

}  // namespace
}  // namespace ulpgate::testing
