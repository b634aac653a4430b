// Value max + l at the top class. Gradient q.

inline void logsumexp(Problem& problem) {
  const Softmax s(problem, problem.student);
  const Exact value = Exact(s.peak.max) + s.top_l;
  const Levels adding = problem.w * abs(real(value));
  problem.value.row_value({value, abs(s.peak.max) + real(s.top_l), s.dl(real(s.top_l)) + adding},
                          s.demanded_top_dl() + adding);
  if (!problem.has_gradient()) return;

  expect_gradient(problem, [&](const Index& k) { return Expected{s.q(k), s.rough_q(k), s.dq(k)}; });
}
