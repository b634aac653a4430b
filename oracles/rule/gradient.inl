// From a gradient's entries to their comparison: the upstream factor, and the rule for the top class.

/// `entry(k)` is the gradient for an upstream gradient of 1, or the whole product for an op with a value a class.
template <class Entry>
void expect_gradient(Problem& problem, Entry entry) {
  Rows& rows = problem.rows;
  const Peak& peak = problem.student;
  const bool per_row = problem.signature.op->shape == Shape::per_row;
  const Exact upstream = per_row ? Exact(rows.per_row(kUpstream)) / Exact(problem.divisor) : Exact(1.0);
  const Real upstream_size = abs(real(upstream));
  const auto times_upstream = [&](const Expected& x) {
    return Expected{x.value * upstream, x.scale * upstream_size, x.allowance * upstream_size};
  };

  if (!problem.signature.shift_invariant()) {
    const Expected top = problem.gradient.others(peak, [&](const Index& k) {
      if (!problem.signature.stablemax) return times_upstream(entry(k));
      // StableMax is softmax of sign(z) log1p|z|, whose slope is one more rounded factor.
      const Real z = rows.load(kLogits, k);
      const Exact slope = only(z > -kInfinity, Exact(1.0) / (Exact(1.0) + Exact(only(z > -kInfinity, abs(z)))));
      const Expected x = entry(k);
      const Levels allowance = (x.allowance + problem.w * abs(real(x.value))) * real(slope) + problem.tiny;
      return times_upstream({x.value * slope, x.scale * real(slope), allowance});
    });
    problem.gradient.top(top, top.allowance);
    return;
  }

  Sum sizes{};
  rows.each([&](const Index& k) { sizes.add(k, only(peak.is_other(k), abs(real(entry(k).value)))); });
  const Real magnitude = sizes.total(rows);
  LevelsSum allowances{};
  Expected top = problem.gradient.others<true>(peak, [&](const Index& k) {
    const Expected x = entry(k);
    allowances.add(k, only(peak.is_other(k), x.allowance + problem.order_term(magnitude, abs(real(x.value)))));
    return times_upstream(x);
  });
  // The top entry may be computed as minus the sum of the others. Strict's second demand allows it no more than that.
  // Each of them may be flushed after the product with the upstream gradient, however small that is.
  const Levels as_sum = allowances.total(rows) * upstream_size + problem.units.tiny_strict * problem.classes;
  top.allowance = top.allowance + as_sum;
  problem.gradient.top(top, as_sum, problem.gap_scale);
}
