// The MPFR tier against the plain defining formulas at thousands of bits, which share no code with it. Their gradients
// are difference quotients, so no derivation is shared either.
#include <gtest/gtest.h>

#include <boost/multiprecision/mpfr.hpp>

#include "oracles/judge.hpp"
#include "reports/text/wording.hpp"
#include "tests/support/hostile.hpp"

namespace ulpgate::testing {
namespace {

constexpr unsigned kDigits = 1500;  // 4,985 bits
using Big =
    boost::multiprecision::number<boost::multiprecision::mpfr_float_backend<kDigits>, boost::multiprecision::et_off>;
using Row = std::vector<Big>;

/// Stands for -inf, so that a masked logit can be moved too.
const Big& mask() {
  static const Big lowest("-1e400");
  return lowest;
}

Row widened(std::span<const double> numbers) {
  Row row(numbers.begin(), numbers.end());
  std::ranges::replace(row, Big(-kInfinity), mask());
  return row;
}

struct Distribution {
  Distribution(Row logits, const Signature& signature) : logs(std::move(logits)) {
    const Options& options = signature.options;
    const double cap = options[Option::softcap];
    for (Big& z : logs) {
      if (signature.stablemax) z = z < mask() / 2 ? z : (z >= 0 ? log(1 + z) : -log(1 - z));
      if (cap > 0 && (z > mask() / 2 || !options.has(Option::softcap_masks))) z = cap * tanh(z / cap);
      z /= options[Option::temperature];
    }
    const Big top = std::ranges::max(logs);
    Big sum = 0;
    for (const Big& z : logs) sum += probabilities.emplace_back(exp(z - top));
    const Big log_rest = log(sum);
    log_sum = top + log_rest;
    for (Big& z : logs) z = (z - top) - log_rest;
    for (Big& q : probabilities) q /= sum;
  }

  Row logs;
  Row probabilities;
  Big log_sum;
};

Big label_of(const Batch& batch, std::size_t row, const Row& labels, std::size_t k) {
  const Options& options = batch.options;
  const Big p = batch.targets.empty() ? labels[k] : Big(std::cmp_equal(k, batch.targets[row]) ? 1 : 0);
  const Big smoothing = options[Option::label_smoothing];
  const bool over_others = options.has(Option::smoothing_over) && smoothing > 0;
  const Big spread = over_others ? smoothing * (1 - p) / (batch.classes - 1) : smoothing / batch.classes;
  return ((1 - smoothing) * p + spread) * (options.weight.empty() ? 1 : options.weight[k]);
}

Big loss_of(const Batch& batch, std::size_t row, const Row& labels, const Distribution& q, const Distribution& p) {
  const std::string_view op = batch.op->name;
  if (op == "logsumexp") return q.log_sum;
  if (op == "token_log_probability") return q.logs[static_cast<std::size_t>(batch.targets[row])];
  const Big beta = batch.options[Option::beta];
  Big loss = 0;
  for (std::size_t k = 0; k < batch.classes; ++k) {
    if (op.ends_with("cross_entropy")) loss -= label_of(batch, row, labels, k) * q.logs[k];
    if (op == "entropy") loss -= q.probabilities[k] * q.logs[k];
    if (op == "distillation") loss -= p.probabilities[k] * q.logs[k];
    if (op == "kl_divergence" || (op == "jsd" && beta == 0)) loss += p.probabilities[k] * (p.logs[k] - q.logs[k]);
    if (op == "reverse_kl" || (op == "jsd" && beta == 1)) loss += q.probabilities[k] * (q.logs[k] - p.logs[k]);
    if (op != "jsd" || beta == 0 || beta == 1 || p.probabilities[k] + q.probabilities[k] == 0) continue;
    const Big log_m = log(beta * p.probabilities[k] + (1 - beta) * q.probabilities[k]);
    loss += beta * p.probabilities[k] * (p.logs[k] - log_m) + (1 - beta) * q.probabilities[k] * (q.logs[k] - log_m);
  }
  const Big temperature = batch.options[Option::temperature];
  return batch.options.has(Option::temperature_squared) ? loss * temperature * temperature : loss;
}

/// What the losses and the z-losses are divided by.
std::pair<Big, Big> divisors_of(const Batch& batch) {
  const Options& options = batch.options;
  const std::string over = options.text(Option::mean_over);
  if (options.reduction() == Reduction::none || options.reduction() == Reduction::sum) return {1, 1};
  if (options.reduction() == Reduction::batchmean || over == "rows") return {batch.rows, batch.rows};
  if ((batch.op->zero_at_teacher || batch.op->is_elementwise()) && over == "pytorch") return {batch.logits.size(), 1};
  std::pair<Big, Big> sums;
  for (std::size_t r = 0; r < batch.rows; ++r) {
    if (batch.is_ignored(r)) continue;
    const bool weighted = over == "pytorch" && !batch.targets.empty() && !options.weight.empty();
    sums.first += weighted ? options.weight[static_cast<std::size_t>(batch.targets[r])] : 1;
    sums.second += 1;
  }
  return sums;
}

Big element_of(std::string_view op, const Big& x, const Big& y) {
  if (op == "kl_estimator") return exp(y - x) - (y - x) - 1;
  // Split at 0 only so that exp stays within MPFR's range.
  const auto log_sigmoid = [](const Big& z) -> Big { return z < 0 ? z - log(1 + exp(z)) : -log(1 + exp(-z)); };
  return -y * log_sigmoid(x) - (1 - y) * log_sigmoid(-x);
}

/// One row's values, or their parts of a total, as a function of its logits.
auto definition(const Signature& signature, const Batch& batch, std::size_t row, const Row& second) {
  const bool taught = batch.op->takes(Role::teacher) && !batch.op->is_elementwise();
  const Distribution p(taught ? second : Row(1), signature);
  return [&, row, p, second](Row logits) {
    const auto [of_loss, of_z_loss] = divisors_of(batch);
    if (batch.op->is_elementwise()) {
      for (std::size_t k = 0; k < logits.size(); ++k)
        logits[k] = element_of(batch.op->name, logits[k], second[k]) / of_loss;
      return logits;
    }
    const Distribution q(logits, signature);
    if (batch.op->shape == Shape::per_class) return batch.op->name == "softmax" ? q.probabilities : q.logs;
    if (batch.is_ignored(row)) return Row(1);
    return Row{loss_of(batch, row, second, q, p) / of_loss +
               batch.options[Option::z_loss] * q.log_sum * q.log_sum / of_z_loss};
  };
}

auto definition(const Signature& signature, const Batch& batch, std::size_t row) {
  return definition(signature, batch, row, widened(row_of(batch.second, batch.rows, row)));
}

bool is_open(const Element& element) { return element.exact == "nan" || element.exact == "undefined"; }

/// The sum of upstream * value, as far as class k has a say in it.
Big weighted(const Batch& batch, const Row& values, std::size_t k) {
  if (batch.op->is_elementwise()) return batch.upstream[k] * values[k];
  Big sum = 0;
  for (std::size_t j = 0; j < values.size(); ++j) sum += batch.upstream[j] * values[j];
  return sum;
}

Row moved(Row numbers, std::size_t k, const Big& step) {
  numbers[k] += step;
  return numbers;
}

/// Compares the first row. Returns how many elements that was.
std::size_t expect_as_defined(const Signature& signature, const Batch& batch) {
  std::uint64_t mpfr_logits = 0;
  const auto elements = oracles::exact_elements({signature, batch, zero_outputs(signature, batch)}, 0, mpfr_logits);
  if (is_open(elements[kValue][0]) || is_open(elements[kGradient][0])) return 0;
  const auto expect = [&](Output output, std::size_t k, const Big& plain, const Big& unresolved) {
    if (batch.op->is_elementwise() && is_open(elements[output][k])) return;
    const Big exact(elements[output][k].exact);
    const bool masked = std::ranges::count(batch.logits, -kInfinity) + std::ranges::count(batch.second, -kInfinity) > 0;
    EXPECT_TRUE(isinf(exact) ? masked || plain > signature.format->largest()
                             : abs(exact - plain) <= 1e-22 * abs(plain) + unresolved)
        << name_of(signature) << ' ' << reports::describe(batch) << ' ' << kOutputNames[output] << '[' << k
        << "]: " << elements[output][k].exact << " against " << plain.str(30);
  };

  const auto value_at = definition(signature, batch, 0);
  const Row logits = widened(row_of(batch.logits, batch.rows, 0));
  const Row value = value_at(logits);
  Row whole = batch.options.reduces() ? Row(1) : value;
  for (std::size_t r = 0; r < batch.rows && batch.options.reduces(); ++r) {
    for (const Big& part : definition(signature, batch, r)(widened(row_of(batch.logits, batch.rows, r))))
      whole[0] += part;
  }
  // A total is summed from references that are only as exact as judging needs.
  const Big of_total = batch.has_total()
                           ? 1e-6 * (abs(whole[0]) * signature.format->unit_roundoff() + signature.format->ulp(0))
                           : Big(0);
  for (std::size_t k = 0; k < whole.size(); ++k) expect(kValue, k, whole[k], Big("1e-800") + of_total);

  const Big step("1e-700");
  for (std::size_t k = 0; k < batch.classes; ++k) {
    // The slope of a mask that is not squashed is a matter of choice.
    if (logits[k] == mask() && (signature.stablemax || batch.options.has(Option::softcap_masks))) continue;
    Big size = 0;
    for (std::size_t j = 0; j < value.size(); ++j) size += std::abs(batch.upstream[j]);
    const Big slope = (weighted(batch, value_at(moved(logits, k, step)), k) - weighted(batch, value, k)) / step;
    expect(kGradient, k, slope, size * Big("1e-370"));
  }
  return whole.size() + batch.classes;
}

TEST(Definitions, AgreeTo22Digits) {
  properties::Random random(1);
  std::size_t compared = 0;
  for (const Signature& plain : all_signatures()) {
    for (int count = 0; count < by_effort(20, 100, 600) && !HasFailure(); ++count) {
      const std::size_t classes = 1 + random.below(5);
      const Signature signature = count % 3 == 0 ? plain : with_hostile_options(plain, random, classes);
      const std::size_t rows = signature.options.reduces() ? 1 + random.below(3) : 1;
      compared += expect_as_defined(signature, hostile_batch(signature, random, rows, classes));
    }
  }
  EXPECT_GT(compared, 3000U);
}

/// Entry k of a further derivative of a call of one row, by differences.
Big derivative_as_defined(const Signature& signature, const Batch& batch, std::size_t k) {
  const Big step("1e-450");
  const Row logits = widened(batch.logits);
  const auto value_at = definition(signature, batch, 0);
  if (batch.derivative == Derivative::teacher) {
    const Row then = definition(signature, batch, 0, moved(widened(batch.second), k, step))(logits);
    return (weighted(batch, then, k) - weighted(batch, value_at(logits), k)) / step;
  }
  Row ahead = logits;
  for (std::size_t j = 0; j < ahead.size(); ++j) ahead[j] += step * batch.direction[j];
  if (batch.derivative == Derivative::forward) return (value_at(ahead)[k] - value_at(logits)[k]) / step;
  const auto rise = [&](const Row& at) -> Big {
    return weighted(batch, value_at(moved(at, k, step)), k) - weighted(batch, value_at(at), k);
  };
  return (rise(ahead) - rise(logits)) / (step * step);
}

TEST(Definitions, GiveTheFurtherDerivativesTo22Digits) {
  properties::Random random(2);
  std::map<std::pair<const Op*, Derivative>, int> compared;
  for (const Signature& plain : all_signatures()) {
    for (const Derivative derivative : {Derivative::teacher, Derivative::forward, Derivative::second}) {
      if (plain.stablemax || (derivative == Derivative::teacher && !plain.op->has_second_row())) continue;
      int& count = compared[{plain.op, derivative}];
      for (int turn = 0; turn < by_effort(3, 15, 100) && !HasFailure(); ++turn) {
        const std::size_t classes = 1 + random.below(3);
        const Signature signature =
            (turn == 0 ? plain : with_hostile_options(plain, random, classes)).for_derivative(derivative);
        const Batch batch = hostile_batch(signature, random, 1, classes);
        // The slope of a mask that is not squashed is a matter of choice.
        if (batch.options.has(Option::softcap_masks) || (batch.has_total() && derivative == Derivative::forward))
          continue;
        std::uint64_t mpfr_logits = 0;
        const auto elements =
            oracles::exact_elements({signature, batch, zero_outputs(signature, batch)}, 0, mpfr_logits);
        for (std::size_t k = 0;
             const Element& element : elements[derivative == Derivative::forward ? kValue : kGradient]) {
          if (const std::size_t own = k++; !is_open(element)) {
            const Big plain_value = derivative_as_defined(signature, batch, own);
            EXPECT_LE(abs(Big(element.exact) - plain_value), 1e-22 * abs(plain_value) + 1e-100)
                << name_of(signature) << ' ' << ulpgate::name_of(derivative) << '[' << own << "] "
                << reports::describe(batch) << ": " << element.exact;
            ++count;
          }
        }
      }
    }
  }
  for (const auto& [which, count] : compared) EXPECT_GE(count, 3) << which.first->name;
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
