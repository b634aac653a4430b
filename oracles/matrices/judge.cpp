#include "oracles/matrices/judge.hpp"

#include <tbb/task_arena.h>

#include "oracles/matrices/compare.hpp"

namespace ulpgate::oracles {
namespace {

/// About a second. A logit's exponentials cost as much as 30 terms of each product.
bool is_small_enough_for_mpfr(const Batch& batch) { return terms_in(batch) + 30 * batch.call_logits() <= 400000; }

bool needs_long_doubles(const Signature& signature) {
  return signature.format == &kFp64 || std::ranges::count(signature.output_format, &kFp64) != 0;
}

/// The oracle's error over an allowance, with a factor of 2 for the terms of second order.
double radius_of(const Batch& batch, double unit_roundoff, const MatrixRule& rule) {
  const Matrices& m = batch.matrices;
  const std::size_t longest = std::max({m.group * batch.rows, batch.classes, m.depth, m.value_depth, std::size_t{12}});
  return 2 * unit_roundoff * static_cast<double>(longest) / (12 * rule.u) + kAllowanceSlack;
}

}  // namespace

const MatrixJudgement::Tensor* MatrixJudgement::worst_of(Output output, ErrorMetric metric) const {
  const Tensor* found = nullptr;
  for (const Tensor& tensor : tensors) {
    if (tensor.about.output() == output &&
        (found == nullptr || tensor.worst[metric].error > found->worst[metric].error))
      found = &tensor;
  }
  return found;
}

double MatrixJudgement::severity(Output output, ErrorMetric metric) const {
  const Tensor* tensor = worst_of(output, metric);
  return tensor != nullptr ? tensor->worst[metric].error : 0;
}

MatrixJudgement MatrixJudge::operator()(const Signature& signature, const Batch& batch, const Outputs& outputs,
                                        std::span<const MatrixRule> rules) const {
  const MatrixCall call{signature, batch, outputs, rules, with_elements};
  // While it waits for its own pieces, a thread must not start on another call.
  return tbb::this_task_arena::isolate([&] {
    if (prefers_mpfr && is_small_enough_for_mpfr(batch)) return judge_in_mpfr(call);
    const bool is_long = needs_long_doubles(signature);
    MatrixJudgement judgement = is_long ? judge_in<long double>(call) : judge_in<double>(call);
    const double radius = radius_of(batch, is_long ? 0x1p-64 : 0x1p-53, rules[0]);
    for (MatrixJudgement::Tensor& tensor : judgement.tensors) {
      for (const ErrorMetric metric : {kOverTextbook, kOverStrict}) {
        double& severity = tensor.worst[metric].error;
        if (!(std::abs(severity - 1) <= radius)) continue;
        if (is_small_enough_for_mpfr(batch)) return judge_in_mpfr(call);
        severity = std::min(severity, 1.0);
      }
    }
    return judgement;
  });
}

MatrixJudgement MatrixJudge::operator()(const Signature& signature, const Batch& batch, const Outputs& outputs) const {
  return (*this)(signature, batch, outputs, std::array{MatrixRule::textbook(signature)});
}

}  // namespace ulpgate::oracles
