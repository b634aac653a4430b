// Ops whose elements stand alone: from one element's formulas to the comparison of a row of them.

/// What an op makes of a logit x and its partner y.
struct ElementRule {  // NOLINT(cppcoreguidelines-pro-type-member-init): an aggregate that is always given whole
  Expected value;     ///< with the allowance of the usual formula
  Expected slope;     ///< of the value by x
  Allowance demanded_of_value;  ///< by strict, in the units of each level
  Allowance demanded_of_slope;
  Mask has_value;  ///< sound code may overflow elsewhere
  Mask has_slope;
};

/// `rule(x, y)` is given only finite numbers. An infinite input has no agreed answer.
template <class Rule>
void expect_elements(Problem& problem, Rule rule) {
  Rows& rows = problem.rows;
  ExactArray slopes(rows);
  RealArray scales(rows);
  RealArray terms(rows);
  RealArray of_textbook(rows);
  RealArray of_strict(rows);
  RealArray usual(rows);
  RealArray lost_from(rows);  // negative where the slope is not judged
  const auto has_nan = [&](const Index& k) -> Mask {
    return is_nan(rows.load(kLogits, k)) | is_nan(rows.load(kSecond, k));
  };
  Real judged = 0.0;
  problem.value.each([&](const Index& k) {
    const Real x = rows.load(kLogits, k);
    const Real y = rows.load(kSecond, k);
    const Mask finite = k.present & (abs(x) < kInfinity) & (abs(y) < kInfinity);
    ElementRule e = rule(only(finite, x), only(finite, y));
    slopes.set(k, e.slope.value);
    scales.set(k, e.slope.scale);
    terms.set(k, e.slope.terms);
    of_textbook.set(k, e.slope.allowance.textbook);
    of_strict.set(k, min(e.slope.allowance.strict, e.demanded_of_slope.strict));
    usual.set(k, e.slope.allowance.strict);
    lost_from.set(k, select(finite & e.has_slope, e.demanded_of_slope.textbook, -1.0));
    judged = select(finite & e.has_value, 1.0, select(has_nan(k), 1.0, judged));
    const Real usual_value = e.value.allowance.strict;
    e.value.allowance.strict = min(usual_value, e.demanded_of_value.strict);
    return Standalone{e.value, e.demanded_of_value.textbook, usual_value, finite & e.has_value, has_nan(k)};
  });
  problem.leave_out(rows.largest(judged) == 0.0);
  if (!problem.has_gradient()) return;

  const Exact share = Exact(1.0) / problem.divisor();
  problem.gradient.each([&](const Index& k) {
    const Real undivided = rows.load(kUpstream, k);
    const Exact upstream = Exact(undivided) * share;
    const Real size = abs(real(upstream));
    const Real scale = scales.get(k) * problem.scale_of_factor(size, undivided == 0.0);
    const Allowance allowance = (Allowance{of_textbook.get(k), of_strict.get(k)} + problem.tiny) * size;
    // The upstream gradient may underflow when it is divided, and a large slope magnifies that.
    const Allowance flushed = min(problem.tiny, both(size)) * abs(slopes.real(k));
    return Standalone{{slopes.get(k) * upstream, scale, allowance + flushed, terms.get(k) * size},
                      lost_from.get(k) * size,
                      usual.get(k) * size,
                      lost_from.get(k) >= 0.0,
                      has_nan(k) & (abs(undivided) > 0.0)};
  });
}
