// Cross-entropy with smoothing, or with weights on soft labels: sum(x l) for x = weight ((1 - e) p + e / n).

[[gnu::noinline]] inline void expect_smoothed(Problem& problem, const Softmax& s) {
  Rows& rows = problem.rows;
  const bool hard = problem.signature.op->takes(Role::target);
  const Real target = hard ? rows.target() : Real(0.0);
  const double smoothing = problem.options[Option::label_smoothing];
  const bool over_others = problem.options.has(Option::smoothing_over);
  const Exact share = Exact(smoothing) / Exact(std::max(problem.classes - (over_others ? 1 : 0), 1.0));
  const Exact kept = difference(1.0, smoothing);
  const auto label = [&](const Index& k) { return hard ? only(k.position == target, 1.0) : rows.load(kSecond, k); };

  ExactArray x(rows);
  // 1 - e is rounded by u, however small it is. A label, or the product, may underflow.
  const auto error = [&](const Index& k) {
    const Real p = label(k);
    const Real weight = rows.load(kWeights, k);
    const Allowance flushed = min(problem.tiny * problem.resolved.gain, both(x.real(k)));
    return problem.w * (2.0 * weight * (p + real(share))) + flushed + weight * only(p < problem.units.tiny_strict, p);
  };
  AllowanceSum errors{};
  ExactSum labels{};
  rows.each([&](const Index& k) {
    const Exact p(label(k));
    x.set(k, Exact(rows.load(kWeights, k)) * (p * kept + (over_others ? share * (Exact(1.0) - p) : share)));
    errors.add(k, error(k));
    labels.add(k, p);
  });
  expect_weighted_loss(problem, s, [&](const Index& k) {
    const Mask positive = (label(k) + smoothing > 0.0) & (rows.load(kWeights, k) > 0.0);
    // Unless it is magnified over 2^20 times, what x has lost is within the slack of the allowance's `tiny`.
    const Real l = s.rough(k).l;
    const Mask coarse = problem.is_coarse(x.real(k)) & (l + s.dl(l).textbook > 0x1p20);
    const Real underflow_scale = only(positive & (x.real(k) < 0x1p-900), select(coarse, kInfinity, kUnderflowScale));
    return Weight{x.get(k), positive, error(k), underflow_scale};
  });
  if (!problem.has_gradient()) return;

  const WeightedGradient sum(problem, s, [&](const Index& k) { return x.get(k); });
  const Real miss = problem.options.has(Option::weight) ? Real(0.0) : abs(real(labels.total(rows) - Exact(1.0)));
  const Allowance mass_error = sum.summing + errors.total(rows) + miss;
  expect_zero_sum(problem, s, [&](const Index& k) {
    // Under small weights q sum(x) underflows before q does.
    return sum.entry(k, s.dq(k) * sum.magnitude + mass_error * s.rough_q(k) + error(k) + problem.tiny);
  });
}
