// Value -l. Gradient v - q sum(v), where v is the upstream gradient.

inline void log_softmax(Problem& problem) {
  const Softmax s(problem, problem.student);
  const Expected top = problem.value.others(s.peak, [&](const Index& k) {
    const Softmax::Class c = s.rough(k);
    return select(c.live, Expected{-s.l(k), c.l, s.dl(c.l)}, infinite(-1));
  });
  problem.value.top(top, s.demanded_top_dl());
  if (!problem.has_gradient()) return;

  const auto upstream = [&](const Index& k) { return problem.rows.load(kUpstream, k); };
  const WeightedGradient v(problem, s, [&](const Index& k) { return Exact(upstream(k)); });
  expect_gradient(problem, s, [&](const Index& k) {
    const Expected x = v.entry(k, s.dq(k) * v.magnitude + v.summing * s.rough_q(k) + problem.w * abs(upstream(k)));
    return Expected{-x.value, x.scale, x.allowance};
  });
}
