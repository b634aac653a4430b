// Value max + l at the top class. Gradient q.

inline void logsumexp(Problem& problem) {
  const Softmax s(problem, problem.student);
  problem.value.row_value(s.log_sum(s.dl(real(s.top_l))), s.log_sum(s.demanded_top_dl()).allowance);
  if (!problem.has_gradient()) return;

  expect_entries(problem, s, [&](const Index& k) { return Expected{s.q(k), s.rough_q(k), s.dq(k)}; });
}
