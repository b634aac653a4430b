// Value sum(p log(p / q)), for p = softmax(teacher). Gradient q - p.

inline void kl_divergence(Problem& problem) {
  Rows& rows = problem.rows;
  const Pair pair(problem);
  const Softmax& s = pair.student;
  const Softmax& t = pair.teacher;
  const Levels student_top_dl = s.demanded_top_dl();
  const Levels teacher_top_dl = t.demanded_top_dl();
  // Sound code may sum p log p and p log q apart, so both count in full.
  const auto term_size = [&](const Index& k) { return t.rough_q(k) * s.rough(k).l + t.rough_q(k) * t.rough(k).l; };

  ExactSum weighted_gaps{};
  Sum scale{};
  Sum sizes{};
  Sum on_masked{};
  LevelsSum plain{};
  LevelsSum demanded{};
  rows.each([&](const Index& k) {
    const Weight p = pair.teacher_weight(k);
    const Exact gap = pair.gap(k);
    const Softmax::Class student = s.rough(k);
    const Softmax::Class teacher = t.rough(k);
    weighted_gaps.add(k, p.value * gap);
    scale.add(k, (teacher.q + p.underflow_scale) * abs(real(gap)));
    sizes.add(k, term_size(k));
    on_masked.add(k, only(teacher.live & !student.live, 1.0));
    const Levels from_weight = p.error * student.l + p.error * teacher.l;
    const Levels student_dl = s.dl(student.l);
    const Levels teacher_dl = t.dl(teacher.l);
    plain.add(k, from_weight + (student_dl + teacher_dl) * teacher.q);
    const Levels dl =
        select(s.peak.is_top(k), student_top_dl, student_dl) + select(t.peak.is_top(k), teacher_top_dl, teacher_dl);
    demanded.add(k, from_weight + dl * teacher.q);
  });

  const Exact log_ratio = pair.log_sum_ratio();
  const Levels summing = problem.dot(sizes.total(rows), term_size);
  const Levels underflow = problem.tiny * problem.classes;
  const Expected finite{log_ratio - weighted_gaps.total(rows),
                        scale.total(rows) + abs(real(log_ratio)) + pair.log_sum_ratio_scale(),
                        plain.total(rows) + summing + underflow};
  problem.value.accept_any_number_for_infinity();
  problem.value.row_value(select(on_masked.total(rows) > 0.0, infinite(1), finite),
                          pair.scaled(demanded.total(rows) + summing) + underflow);
  if (problem.has_gradient()) pair.expect_difference();
}
