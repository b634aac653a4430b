// A gradient's entry is a product. Sound code takes its factors in any order, and a partial product may underflow.

#include <gtest/gtest.h>

#include <numeric>

#include "oracles/judge.hpp"
#include "tests/support/hostile.hpp"

namespace ulpgate::testing {
namespace {

/// Equal rows of two classes, whose scaled logits are `gap` apart. The second class's entry is a sum of products.
struct Products {
  Products(std::string_view op, const Format& format, double upstream, double gap,
           const std::vector<std::pair<Option, std::string>>& options)
      : signature(Signature::plain(op_named(op), format)) {
    for (const auto& [option, text] : options) signature.options.parse(option, text);
    const double temperature = signature.options[Option::temperature];
    const double cap = signature.options[Option::softcap];
    const double half = gap * temperature / 2;
    const double logit = format.round(cap > 0 ? cap * std::atanh(half / cap) : half);
    const double capped = cap > 0 ? cap * std::tanh(logit / cap) : logit;
    gap = 2 * capped / temperature;

    batch = signature.blank_batch(signature.options.reduces() ? 32 : 1, 2);
    for (std::size_t k = 0; k < batch.logits.size(); ++k) batch.logits[k] = k % 2 == 0 ? logit : -logit;
    std::ranges::fill(batch.upstream, upstream);
    if (op == "softmax") batch.upstream[0] = 0;

    const double q = 1 / (1 + std::exp(gap));
    const auto add = [&](std::vector<double> factors) {
      factors.insert(factors.end(), {upstream, q, 1 / temperature, 1 / static_cast<double>(batch.rows)});
      if (cap > 0) factors.push_back(1 - (capped / cap) * (capped / cap));
      std::erase(factors, 1.0);
      terms.push_back(std::move(factors));
    };
    const double beta = signature.options[Option::beta];
    const double z_loss = signature.options[Option::z_loss];
    // A teacher is uniform, and a target is the first class.
    if (op == "entropy") add({gap});
    if (op == "reverse_kl") add({-gap});
    if (op == "jsd") add({1 - beta, std::log((2 - beta) / beta) - gap});
    if (op == "softmax" || op == "cross_entropy") add({});
    if (z_loss == 0) return;
    add({2 * z_loss, gap / 2 - std::log1p(-q)});
    row_sum =
        static_cast<double>(std::accumulate(terms.back().begin(), terms.back().end(), 1.0L / q, std::multiplies()));
  }

  /// The largest error over its allowance, if that entry is `got` and the first makes up for its error.
  [[nodiscard]] double excess(double got, ErrorMetric level) const {
    Outputs outputs = zero_outputs(signature, batch);
    for (std::size_t k = 0; k < batch.logits.size(); ++k)
      outputs[kGradient][k] = signature.format->round(k % 2 == 0 ? row_sum - got : got);
    oracles::Judgement judgement;
    oracles::Judge{}({signature, batch, outputs}, oracles::kNoMaxima, judgement);
    return judgement.rows[0].output[kGradient].largest[level].low;
  }

  /// The least and the greatest entry, over all orders of the factors.
  [[nodiscard]] std::array<double, 2> extremes() const {
    const Format& format = *signature.format;
    const auto times = [&](double a, double b) {
      return std::abs(a * b) >= format.smallest_normal() ? a * b : &format == &kFp16 ? format.round(a * b) : 0;
    };
    std::array<double, 2> sum{};
    for (std::vector<double> factors : terms) {
      std::vector<double> products;
      std::ranges::sort(factors);
      for (bool more = true; more; more = std::ranges::next_permutation(factors).found)
        products.push_back(std::accumulate(factors.begin(), factors.end(), 1.0, times));
      sum[0] += std::ranges::min(products);
      sum[1] += std::ranges::max(products);
    }
    return sum;
  }

  Signature signature;
  Batch batch;
  std::vector<std::vector<double>> terms;
  double row_sum = 0;
};

template <class Check>
void for_each_product(const Format& format, double upstream, double gap, Check check) {
  using Set = std::vector<std::pair<Option, std::string>>;
  const Set::value_type mean{Option::reduction, "batchmean"};
  const Set::value_type warm{Option::temperature, "16"};
  const Set::value_type capped{Option::softcap, std::to_string(gap / 1.98)};
  for (const auto& [op, options] : std::vector<std::pair<std::string_view, Set>>{
           {"entropy", {}},
           {"entropy", {mean}},
           {"entropy", {capped}},
           {"reverse_kl", {}},
           {"reverse_kl", {mean, warm}},
           {"jsd", {{Option::beta, "0.99"}}},
           {"softmax", {warm}},
           {"cross_entropy", {mean}},
           {"cross_entropy", {warm}},
           {"cross_entropy", {capped}},
           {"cross_entropy", {{Option::z_loss, "0.01"}}},
           {"cross_entropy", {{Option::z_loss, "100"}, mean}},
           {"cross_entropy", {{Option::z_loss, "0.5"}, capped}},
       }) {
    SCOPED_TRACE(std::string(op) + " " + std::string(format.name) + ", upstream " + std::to_string(upstream) +
                 ", gap " + std::to_string(gap) + (options.empty() ? "" : ", option " + options.back().second));
    check(Products(op, format, upstream, gap, options));
  }
}

TEST(Underflow, OfAPartialProductPassesInEveryOrder) {
  for (const Format* format : kFormats) {
    // Only textbook lets fp16 hold an intermediate, and then not ahead of a loss scale.
    const bool is_fp16 = format == &kFp16;
    for (const double upstream : {0x1p-6, 1.0, is_fp16 ? 0.125 : 1024.0}) {
      for (int above = 0; above < 12; ++above) {
        const double gap = -std::log(is_fp16 ? format->ulp(0) : format->smallest_normal()) - 0.25 - above;
        for_each_product(*format, upstream, gap, [&](const Products& products) {
          for (const double got : products.extremes())
            EXPECT_LE(products.excess(got, is_fp16 ? kOverTextbook : kOverStrict), 1);
        });
      }
    }
  }
}

TEST(Underflow, ExcusesNoLostEntryWhereNoPartialProductUnderflows) {
  for (const double upstream : {0x1p-6, 1.0, 1024.0}) {
    for_each_product(kFp32, upstream, 70,
                     [](const Products& products) { EXPECT_GT(products.excess(0, kOverTextbook), 1); });
  }
}

TEST(Underflow, InFp16AheadOfTheLossScaleFails) {
  const Products products("cross_entropy", kFp16, 1024, 14, {{Option::reduction, "mean"}});
  EXPECT_EQ(products.extremes()[0], 0);
  EXPECT_GT(products.excess(0, kOverTextbook), 1);
}

}  // namespace
}  // namespace ulpgate::testing
