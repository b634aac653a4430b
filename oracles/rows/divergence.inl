// What the divergences and the entropy share.

/// Compares the value with sum(p log(p / q)), where p is the distribution `t`, and q the pair's other one, `s`.
[[gnu::noinline]] inline void expect_divergence(Problem& problem, const Pair& pair, const Softmax& t,
                                                const Softmax& s) {
  Rows& rows = problem.rows;
  const Allowance s_top_dl = s.demanded_top_dl();
  const Allowance t_top_dl = t.demanded_top_dl();
  // Sound code may sum p log p and p log q apart, so both count in full.
  const auto term_size = [&](const Index& k) { return t.rough_q(k) * s.rough(k).l + t.rough_q(k) * t.rough(k).l; };

  ExactSum weighted_gaps{};
  Sum scale{};
  Sum sizes{};
  Sum on_masked{};
  Sum floors{};
  AllowanceSum plain{};
  AllowanceSum demanded{};
  rows.each([&](const Index& k) {
    const Weight p = Pair::weight_of(t, k);
    const Exact gap = pair.gap(k);
    const Softmax::Class of_s = s.rough(k);
    const Softmax::Class of_t = t.rough(k);
    weighted_gaps.add(k, p.value * gap);
    scale.add(k, (of_t.q + p.underflow_scale) * pair.gap_scale(gap));
    sizes.add(k, term_size(k));
    floors.add(k, only(of_t.live, problem.floored(0.0) * of_s.l + problem.floored(0.0) * of_t.l));
    on_masked.add(k, only(of_t.live & !of_s.live, 1.0));
    const Allowance from_weight = p.error * of_s.l + p.error * of_t.l;
    const Allowance s_dl = s.dl(of_s.l);
    const Allowance t_dl = t.dl(of_t.l);
    plain.add(k, from_weight + (s_dl + t_dl) * of_t.q);
    const Allowance dl = select(s.peak.is_top(k), s_top_dl, s_dl) + select(t.peak.is_top(k), t_top_dl, t_dl);
    demanded.add(k, from_weight + dl * of_t.q);
  });

  const Exact log_ratio = pair.log_sum_ratio();
  const Exact forward = log_ratio - weighted_gaps.total(rows);
  const Allowance summing = problem.dot(sizes.total(rows), term_size);
  const Allowance underflow = problem.tiny * problem.classes;
  const Expected finite{
      &t == &pair.teacher ? forward : -forward, scale.total(rows) + abs(real(log_ratio)) + pair.log_sum_ratio_scale(),
      plain.total(rows) + summing + underflow, problem.gap_scale * sizes.total(rows) + floors.total(rows)};
  problem.value.accept_any_number_for_infinity();
  expect_loss(problem, pair.student, finite, problem.scaled(demanded.total(rows) + summing) + underflow,
              on_masked.total(rows) > 0.0);
}

/// For each class, the derivative of a loss by the student's probability, up to a constant.
struct Costs {
  explicit Costs(Rows& rows) : values(rows), scales(rows), sizes(rows), textbook_errors(rows), strict_errors(rows) {}

  /// `size` is the sum of the sizes of its terms in sound code, and the allowance their error.
  void set(const Index& k, Mask live, const Expected& cost, Real size) {
    values.set(k, only(live, cost.value));
    scales.set(k, only(live, cost.scale));
    sizes.set(k, only(live, size));
    textbook_errors.set(k, only(live, cost.allowance.textbook));
    strict_errors.set(k, only(live, cost.allowance.strict));
  }

  ExactArray values;
  RealArray scales;
  RealArray sizes;
  RealArray textbook_errors;
  RealArray strict_errors;
};

/// Compares the gradient with q (cost - sum(q cost)): that of softmax, for an upstream gradient with an error.
/// `share` is a factor of every cost, which sound code may apply to q instead.
[[gnu::noinline]] inline void expect_centred(Problem& problem, const Softmax& s, const Costs& costs, double share = 1) {
  Rows& rows = problem.rows;
  Chain chain(problem, s);
  // The product of q and the other factors may underflow before the cost magnifies it.
  const Allowance partial = problem.partial_underflow();
  const Allowance of_q{partial.textbook / chain.upstream_size, partial.strict / chain.upstream_size};
  const Allowance most_flushed = max(of_q, problem.tiny) * (1 / share);
  const auto dq = [&](const Index& k) { return s.dq(k, most_flushed); };
  const auto term_size = [&](const Index& k) { return s.rough_q(k) * costs.sizes.get(k); };
  const auto term_error = [&](const Index& k) {
    const Allowance error{costs.textbook_errors.get(k), costs.strict_errors.get(k)};
    return dq(k) * costs.sizes.get(k) + error * (s.dq(k) + s.rough_q(k));
  };
  ExactSum at_top{};
  Sum scale_at_top{};
  rows.each([&](const Index& k) {
    at_top.add(k, only(s.peak.is_top(k), costs.values.get(k)));
    scale_at_top.add(k, only(s.peak.is_top(k), costs.scales.get(k)));
  });
  // Taking the top class's own cost from each removes the cancellation in a confident row.
  const Exact pivot = at_top.total(rows);
  const Real pivot_scale = scale_at_top.total(rows);
  const auto term = [&](const Index& k) { return only(!s.peak.is_top(k), s.q(k) * (costs.values.get(k) - pivot)); };
  const auto term_scale = [&](const Index& k) {
    const Real q = s.rough_q(k) + Pair::weight_of(s, k).underflow_scale;
    return only(!s.peak.is_top(k), q * (costs.scales.get(k) + pivot_scale));
  };
  ExactSum terms{};
  Sum scales{};
  Sum sizes{};
  Sum floored_sizes{};
  AllowanceSum errors{};
  rows.each([&](const Index& k) {
    terms.add(k, term(k));
    scales.add(k, term_scale(k));
    sizes.add(k, term_size(k));
    floored_sizes.add(k, problem.floored(s.rough_q(k)) * costs.sizes.get(k));
    errors.add(k, term_error(k));
  });
  const Exact mean = terms.total(rows);
  const Real mean_scale = scales.total(rows);
  const Real magnitude = sizes.total(rows);
  const Real mean_size = floored_sizes.total(rows);
  const Allowance mean_error = errors.total(rows) + problem.dot(magnitude, term_size);
  if (problem.resolved.softcap > 0) {
    // So may that of q and the cap's slope. The cap bounds the costs.
    Real largest = 0.0;
    rows.each([&](const Index& k) { largest = max(largest, costs.sizes.get(k)); });
    problem.gradient.allow_underflow(partial * ((rows.largest(largest) + magnitude) / share));
  }
  expect_zero_sum(problem, s, chain, [&](const Index& k) {
    const Allowance error = term_error(k) + dq(k) * magnitude + mean_error * (s.dq(k) + s.rough_q(k));
    return Expected{term(k) - s.q(k) * mean, term_scale(k) + (s.rough_q(k) + kUnderflowScale) * mean_scale,
                    problem.scaled(error) + problem.tiny,
                    (problem.gap_scale * s.rough_q(k) + problem.floored(0.0)) * (costs.sizes.get(k) + mean_size)};
  });
}
