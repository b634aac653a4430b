// All that an op's formula is given: the rows, the rule's units, and a comparer for each output.

struct Problem {
  Problem(const Trial& trial, Rows& all_rows)
      : rows(all_rows),
        signature(trial.signature),
        units(*signature.format),
        classes(static_cast<double>(trial.batch.classes)),
        divisor(signature.reduction == Reduction::mean ? static_cast<double>(trial.batch.rows) : 1),
        w{units.w_textbook, units.w_strict},
        tiny{units.tiny_textbook, units.tiny_strict},
        student(rows, kLogits, largest_span()),
        teacher(signature.op->second == Second::teacher ? Peak(rows, kSecond, largest_span()) : student),
        // A NaN on one side must spread only if the other side has an agreed answer.
        state(max(student.state, teacher.state)),
        regular(rows.active() & (state == Peak::code(RowState::regular))),
        value(rows, kValue, *signature.output_format[kValue], units, regular, kUnderflow * classes),
        gradient(rows, kGradient, *signature.output_format[has_gradient() ? kGradient : kValue], units, regular,
                 (1.0 + largest_upstream()) * (kUnderflow * classes)) {}

  [[nodiscard]] bool has_gradient() const { return signature.has(kGradient); }

  /// One term's share of order(): a term cannot lose more than itself, or than a rounding of the whole sum.
  [[nodiscard]] Real order_term(Real magnitude, Real size) const { return 4.0 * min(magnitude * units.u, size); }

  /// The error of summing, in any order, terms whose sizes are `size(k)` and add up to `magnitude`.
  template <class Size>
  [[nodiscard]] Real order(Real magnitude, Size size) const {
    Sum sum{};
    rows.each([&](const Index& k) { sum.add(k, order_term(magnitude, size(k))); });
    return sum.total(rows);
  }

  /// The error of rounding such terms and then summing them.
  template <class Size>
  [[nodiscard]] Levels dot(Real magnitude, Size size) const {
    return w * magnitude + tiny * classes + order(magnitude, size);
  }

  void report() const {
    // At student = teacher no error is small.
    const auto are_small = [&](const auto& small) {
      return regular & (gap_scale > 0.0) & value.within(small[kValue]) & gradient.within(small[kGradient]);
    };
    if (rows.passed_over(are_small)) return;
    rows.scatter(state, [](RowError& row, double x) { row.state = static_cast<RowState>(x); });
    rows.scatter(gap_scale, [](RowError& row, double x) { row.gap_scale = x; });
    rows.scatter(top_probability, [](RowError& row, double x) { row.confident = x > 0.5; });
    value.report();
    gradient.report();
  }

  Rows& rows;
  const Signature& signature;
  Units units;
  double classes;
  double divisor;  ///< of the upstream gradient
  Levels w;
  Levels tiny;
  Peak student;
  Peak teacher;
  Real state;
  Mask regular;
  Comparer value;
  Comparer gradient;
  Real gap_scale = 1.0;
  Real top_probability = 0.0;

 private:
  [[nodiscard]] double largest_span() const { return signature.format->accumulator().largest(); }

  [[nodiscard]] Real largest_upstream() const {
    if (!has_gradient()) return 0.0;
    if (signature.op->shape == Shape::per_row) return abs(rows.per_row(kUpstream));
    Real largest = 0.0;
    rows.each([&](const Index& k) { largest = max(largest, abs(rows.load(kUpstream, k))); });
    return rows.largest(largest);
  }
};
