// Value b sum(p log(p / m)) + (1 - b) sum(q log(q / m)), for p = softmax(teacher) and m = b p + (1 - b) q.
// Gradient (1 - b) q (log(q / m) - its mean under q).
// That vanishes at b = 0 and 1, where the loss is what it tends to over b (1 - b): KL(p, q) and KL(q, p).

inline void kl_divergence(Problem& problem);
inline void reverse_kl(Problem& problem);

/// One class. Each `allowance` is left 0.
struct Mixture {             // NOLINT(cppcoreguidelines-pro-type-member-init): an aggregate that is always given whole
  Expected student;          ///< log(q / m)
  Expected teacher;          ///< log(p / m)
  Real student_share = 0.0;  ///< (1 - b) q / m
  Real teacher_share = 0.0;
  Real l = 0.0;  ///< -log m
};

/// With A the larger of q and p, B = A exp(-d) the other, and c the weight of B, m = A (1 - c + c exp(-d)). So
/// log(A / m) = log1p(c (1 - exp(-d)) / (1 - c + c exp(-d))), which keeps the relative accuracy of d.
[[gnu::noinline]] inline Mixture mixture_at(const Pair& pair, const Index& k, double beta, const Expected& log_ratio) {
  const Softmax::Class q = pair.student.rough(k);
  const Softmax::Class p = pair.teacher.rough(k);
  const Mask both_live = q.live & p.live;
  const Exact gap = pair.gap(k);
  const Exact r = gap - log_ratio.value;
  const Real r_scale = only(both_live, pair.gap_scale(gap) + log_ratio.scale);
  const Mask ahead = q.live & !(p.live & (real(r) < 0.0));
  const Exact minus_d = only(both_live, select(ahead, -r, r));
  const Exact of_smaller = select(ahead, Exact(beta), difference(1.0, beta));
  const Exact of_larger = select(ahead, difference(1.0, beta), Exact(beta));
  const Exact smaller_part = only(both_live, of_smaller * exp(minus_d));
  const Exact inverse = Exact(1.0) / (of_larger + smaller_part);
  const Exact gain = log1p(of_smaller * select(both_live, -expm1(minus_d), Exact(1.0)) * inverse);
  const Real smaller_share = real(smaller_part * inverse);
  const Real larger_share = real(of_larger * inverse);
  const Expected larger{gain, real(gain) + smaller_share * r_scale, both(0.0)};
  const Expected smaller{gain + minus_d, larger.scale + r_scale, both(0.0)};
  return {select(ahead, larger, smaller), select(ahead, smaller, larger), select(ahead, larger_share, smaller_share),
          select(ahead, smaller_share, larger_share), select(ahead, q.l, p.l) + real(gain)};
}

inline void jsd(Problem& problem) {
  const double beta = problem.options[Option::beta];
  if (beta == 0 || beta == 1) return (beta == 0 ? kl_divergence : reverse_kl)(problem);
  Rows& rows = problem.rows;
  const Pair pair(problem);
  const Softmax& s = pair.student;
  const Softmax& t = pair.teacher;
  const Exact rest = difference(1.0, beta);
  const Exact sums = pair.log_sum_ratio();
  const Expected log_ratio{sums, abs(real(sums)) + pair.log_sum_ratio_scale(), both(0.0)};
  const Allowance mixing = problem.w * (1 / std::min(beta, 1 - beta));  // either weight may be 1 less the other
  const Allowance student_top_dl = s.demanded_top_dl();
  const Allowance teacher_top_dl = t.demanded_top_dl();

  Costs costs(rows);
  RealArray term_sizes(rows);
  ExactSum terms{};
  Sum scale{};
  Sum sizes{};
  AllowanceSum plain{};
  AllowanceSum demanded{};
  rows.each([&](const Index& k) {
    const Mixture m = mixture_at(pair, k, beta, log_ratio);
    const Softmax::Class q = s.rough(k);
    const Softmax::Class p = t.rough(k);
    const Weight of_q = Pair::weight_of(s, k);
    const Weight of_p = Pair::weight_of(t, k);
    terms.add(k, rest * of_q.value * m.student.value + Exact(beta) * of_p.value * m.teacher.value);
    scale.add(k, (q.q + of_q.underflow_scale) * m.student.scale + (p.q + of_p.underflow_scale) * m.teacher.scale);
    term_sizes.set(k, (1 - beta) * q.q * q.l + beta * p.q * p.l + ((1 - beta) * q.q + beta * p.q) * m.l);
    sizes.add(k, term_sizes.get(k));

    const auto mixture_dl = [&](const Allowance& dl, const Allowance& teacher_dl, Real rounded) {
      return dl * m.student_share + teacher_dl * m.teacher_share + mixing * rounded + problem.w * m.l;
    };
    const auto term_error = [&](const Allowance& dl, const Allowance& teacher_dl, Real rounded) {
      const Allowance dm = mixture_dl(dl, teacher_dl, rounded);
      return (of_q.error * q.l + of_q.error * m.l + (dl + dm) * q.q) * (1 - beta) +
             (of_p.error * p.l + of_p.error * m.l + (teacher_dl + dm) * p.q) * beta;
    };
    const Allowance dl = s.dl(q.l);
    const Allowance teacher_dl = t.dl(p.l);
    plain.add(k, term_error(dl, teacher_dl, 1.0));
    // Where both sides are confident in one class, strict's first demand holds for log m too.
    demanded.add(k, term_error(select(s.peak.is_top(k), student_top_dl, dl),
                               select(t.peak.is_top(k), teacher_top_dl, teacher_dl),
                               select(q.live & p.live, min(q.l + p.l, 1.0), 1.0)));
    // Autodiff adds two terms of size 1, through q and through m, that cancel.
    const Real size = (1 - beta) * q.l + (1 - beta) * (m.l + 1.0);
    const Allowance error = (dl + mixture_dl(dl, teacher_dl, 1.0) * 2.0) * (1 - beta) + mixing * size;
    costs.set(k, q.live, {rest * m.student.value, m.student.scale, error}, size);
  });

  const Real magnitude = sizes.total(rows);
  const Allowance summing =
      problem.dot(magnitude, [&](const Index& k) { return term_sizes.get(k); }) + mixing * magnitude;
  const Allowance underflow = problem.tiny * problem.classes;
  expect_loss(
      problem, s,
      {terms.total(rows), scale.total(rows), plain.total(rows) + summing + underflow, problem.gap_scale * magnitude},
      problem.scaled(demanded.total(rows) + summing) + underflow, magnitude < 0.0);
  if (problem.has_gradient()) expect_centred(problem, s, costs, 1 - beta);
}
