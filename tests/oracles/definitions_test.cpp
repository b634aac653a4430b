// The MPFR tier against the plain defining formulas at thousands of bits, which share no code with it.
#include <gtest/gtest.h>

#include <boost/multiprecision/mpfr.hpp>
#include <numeric>

#include "oracles/judge.hpp"
#include "reports/wording.hpp"
#include "tests/support/hostile.hpp"

namespace ulpgate::testing {
namespace {

constexpr unsigned kDigits = 1500;  // 4,985 bits
using Big =
    boost::multiprecision::number<boost::multiprecision::mpfr_float_backend<kDigits>, boost::multiprecision::et_off>;
using Row = std::vector<Big>;

/// What is summed, as a logarithm, so that no exp overflows.
Row log_softmax(std::span<const double> logits, bool stablemax) {
  Row logs(logits.begin(), logits.end());
  for (Big& z : logs) z = !stablemax ? z : (z >= 0 ? log(1 + z) : -log(1 - z));
  const Big top = *std::ranges::max_element(logs);
  Big sum = 0;
  for (const Big& z : logs) sum += exp(z - top);
  for (Big& z : logs) z = (z - top) - log(sum);
  return logs;
}

Big times(const Big& weight, const Big& term) { return weight == 0 ? Big(0) : weight * term; }

PerOutput<Row> by_definition(const Signature& signature, const Batch& batch) {
  const std::string_view op = signature.op->name;
  const std::size_t n = batch.classes;
  const Row log_q = log_softmax(batch.logits, signature.stablemax);
  const Row log_p = signature.op->second == Second::teacher ? log_softmax(batch.second, false) : Row(n);
  // Each gradient is that of sum(weight log q), for the op's own weights.
  Row weights(n);
  Row value(batch.values_per_row());
  for (std::size_t k = 0; k < n; ++k) {
    if (signature.op->shape == Shape::per_class) {
      value[k] = op == "softmax" ? exp(log_q[k]) : log_q[k];
      weights[k] = batch.upstream[k] * (op == "softmax" ? value[k] : Big(1));
    } else if (op != "logsumexp") {
      Big p = batch.second.empty() ? Big(std::cmp_equal(k, batch.targets[0]) ? 1 : 0) : Big(batch.second[k]);
      if (signature.op->second == Second::teacher) p = exp(log_p[k]);
      const bool on_mask = isinf(log_q[k]) && (p > 0 || (signature.op->second == Second::teacher && !isinf(log_p[k])));
      value[0] += on_mask ? Big(kInfinity) : times(p, (op == "kl_divergence" ? log_p[k] : Big(0)) - log_q[k]);
      weights[k] = -p * batch.upstream[0];
    }
  }
  const Big total = std::accumulate(weights.begin(), weights.end(), Big(0));
  Row gradient(n);
  for (std::size_t k = 0; k < n; ++k) {
    gradient[k] = op == "logsumexp" ? exp(log_q[k]) * batch.upstream[0] : weights[k] - exp(log_q[k]) * total;
    if (signature.stablemax) gradient[k] /= 1 + abs(Big(batch.logits[k]));
  }
  if (op == "logsumexp") {
    const auto top = static_cast<std::size_t>(std::ranges::max_element(batch.logits) - batch.logits.begin());
    value[0] = batch.logits[top] - log_q[top];
  }
  return {value, gradient};
}

TEST(Definitions, AgreeTo22Digits) {
  // Below this, the plain formulas' own cancellation has used up their digits.
  const Big unresolved("1e-800");
  properties::Random random(1);
  std::size_t compared = 0;
  for (const Signature& signature : all_signatures()) {
    for (int count = 0; count < (full_effort() ? 600 : 40); ++count) {
      const Batch batch = hostile_batch(signature, random, 1, 1 + random.below(6));
      std::uint64_t mpfr_logits = 0;
      const auto elements = oracles::exact_elements({signature, batch, zero_outputs(signature, batch)}, 0, mpfr_logits);
      if (elements[kValue][0].exact == "nan" || elements[kGradient][0].exact == "undefined") continue;
      const PerOutput<Row> expected = by_definition(signature, batch);
      for (const Output output : kOutputs) {
        for (std::size_t k = 0; k < expected[output].size(); ++k, ++compared) {
          const Big exact(elements[output][k].exact);
          const Big& plain = expected[output][k];
          ASSERT_TRUE(exact == plain || abs(exact - plain) <= 1e-22 * abs(plain) + unresolved)
              << name_of(signature) << ' ' << reports::describe(batch) << ' ' << kOutputNames[output] << '[' << k
              << "]: " << elements[output][k].exact << " against " << plain.str(30);
        }
      }
    }
  }
  EXPECT_GT(compared, 5000U);
}

TEST(Definitions, HoldFarPastTheRangeOfEveryFormat) {
  const Signature signature = Signature::plain(op_named("cross_entropy"), kFp32);
  Batch batch = signature.blank_batch(1, 2);
  batch.logits = {1e9, 0};
  std::uint64_t mpfr_logits = 0;
  const auto elements = oracles::exact_elements({signature, batch, zero_outputs(signature, batch)}, 0, mpfr_logits);
  const Big tiny = exp(Big(-1e9));
  EXPECT_LT(abs(Big(elements[kValue][0].exact) / tiny - 1), 1e-25);
  EXPECT_LT(abs(Big(elements[kGradient][0].exact) / tiny + 1), 1e-25);
}

}  // namespace
}  // namespace ulpgate::testing
