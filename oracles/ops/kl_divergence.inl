// Value sum(p log(p / q)), for p = softmax(teacher). Gradient q - p.

inline void kl_divergence(Problem& problem) {
  const Pair pair(problem);
  expect_divergence(problem, pair, pair.teacher, pair.student);
  if (problem.has_gradient()) pair.expect_difference();
}
