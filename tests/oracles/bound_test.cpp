// MPFR's answer is never outside a fast tier's interval, on any instruction set.
#include <gtest/gtest.h>

#include <iostream>

#include "tests/support/audit.hpp"

namespace ulpgate::testing {
namespace {

Audit hostile_audit(double tightening, std::uint64_t seed, std::uint64_t elements) {
  Audit audit(tightening);
  properties::Random random(seed);
  const std::vector<Signature> signatures = all_signatures();
  for (std::size_t turn = 0; audit.elements < elements; ++turn) {
    Signature signature = signatures[turn % signatures.size()];
    const auto classes = static_cast<std::size_t>(random.log_uniform(1, random.one_in(200) ? 40000 : 300));
    if (random.one_in(2)) signature = with_hostile_options(signature, random, classes);
    audit.add(signature, hostile_batch(signature, random, 1 + 300 / classes, classes));
  }
  return audit;
}

/// In two halves, so that the long form can use two cores.
class Bound : public ::testing::TestWithParam<std::uint64_t> {};

TEST_P(Bound, HoldsOnHostileElements) {
  const Audit audit = hostile_audit(1, GetParam(), by_effort(500'000, 3'000'000, 50'000'000));
  EXPECT_EQ(audit.outside, 0U) << audit.first_failure;
  EXPECT_LT(audit.unknown / oracles::instruction_sets().size(), audit.elements / 1000);
  std::cout << audit.elements << " elements, " << audit.unknown << " left to MPFR. The largest error over its bound:\n";
  for (const auto& [name, used] : audit.most_used) std::cout << "  " << name << ' ' << used << '\n';
}

INSTANTIATE_TEST_SUITE_P(Seeds, Bound, ::testing::Values(1, 2));

TEST(Bounds, HoldWhereAFactorUnderflowsAndALargeEntryMagnifiesIt) {
  Signature signature = Signature::plain(op_named("reverse_kl"), kFp64);
  signature.options.set(Option::temperature, 0.7);
  Batch batch = signature.blank_batch(1, 3);
  batch.logits = {0, -1, 100};
  batch.second = {1e80, -1, 100};
  batch.upstream = {4.9130817e-311};
  Audit audit(1);
  audit.add(signature, batch);
  EXPECT_EQ(audit.elements, 4U);
  EXPECT_EQ(audit.unknown, 0U);
  batch.upstream = {4.9130817e-317};  // coarse enough to be handed on
  audit.add(signature, batch);
  EXPECT_EQ(audit.outside, 0U) << audit.first_failure;
}

TEST(Bounds, HoldForEveryOpWhereFactorsNearUnderflowMeetLargeLogits) {
  Audit audit(1);
  properties::Random random(1);
  const auto faint = [&] { return random.log_uniform(kFp64.ulp(0), 0x1p-1000); };
  for (const Op& op : kOps) {
    for (int turn = 0; turn < by_effort(200, 2000, 20000); ++turn) {
      const std::size_t classes = 1 + random.below(3);
      Signature signature = with_hostile_options(Signature::plain(op, kFp64), random, classes);
      const bool faint_options = random.one_in(3);
      if (faint_options) std::ranges::generate(signature.options.weight, faint);
      if (faint_options && signature.options.has(Option::z_loss)) signature.options.set(Option::z_loss, faint());
      Batch batch = hostile_batch(signature, random, 3, classes);
      if (!faint_options) std::ranges::generate(batch.upstream, faint);
      batch.logits[random.below(batch.logits.size())] =
          random.sign() * random.log_uniform(10, random.pick({700.0, 1e20, 1e150}));
      batch.mend_for_options();
      audit.add(signature, batch);
      // A row that a tier hands on must still get MPFR's verdict.
      ASSERT_EQ(maxima_of_zeros({}, signature, batch), maxima_of_zeros({.mpfr_only = true}, signature, batch))
          << name_of(signature) << ' ' << reports::describe(batch);
    }
  }
  EXPECT_EQ(audit.outside, 0U) << audit.first_failure;
}

TEST(TightenedBound, IsCaught) { EXPECT_GT(hostile_audit(0x1p-9, 1, 100'000).outside, 0U); }

TEST(InstructionSets, IncludeOneWithoutFusedMultiplyAdd) {
  const std::vector<std::string> sets = oracles::instruction_sets();
  EXPECT_TRUE(sets.back() == "scalar" || sets.back() == "emu128") << sets.back();
}

}  // namespace
}  // namespace ulpgate::testing
