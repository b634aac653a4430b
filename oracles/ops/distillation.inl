// Value sum(p l), for p = softmax(teacher). Gradient q - p.

inline void distillation(Problem& problem) {
  const Pair pair(problem);
  expect_weighted_loss(problem, pair.student, [&](const Index& k) { return Pair::weight_of(pair.teacher, k); });
  if (problem.has_gradient()) pair.expect_difference();
}
