// All that an op's formula is given: the rows, the rule's units, and a comparer for each output.

struct Problem {
  Problem(const JudgedCall& call, Rows& all_rows)
      : rows(all_rows),
        signature(call.signature),
        options(call.batch.options),
        resolved(call.resolved),
        units(signature),
        classes(static_cast<double>(call.batch.classes)),
        w{units.w_textbook, units.w_strict},
        tiny{units.tiny_textbook, units.tiny_strict},
        student(peak_of(kLogits)),
        teacher(signature.op->takes(Role::teacher) ? peak_of(kSecond) : student),
        // A NaN on one side must spread only if the other side has an agreed answer.
        state(max(max(student.state, teacher.state), state_by_options())),
        regular(rows.active() & (state == Peak::code(RowState::regular))),
        value(rows, kValue, *signature.output_format[kValue], units, regular, epsilon(), underflow()),
        gradient(rows, kGradient, *signature.output_format[has_gradient() ? kGradient : kValue], units, regular,
                 epsilon(), (1.0 + largest_upstream()) * underflow()) {
    if (!has_gradient() || (!resolved.adjusts_gradient && resolved.divisor.parts[0] == 1)) return;
    // A fused forward pass keeps the gradient, options and divisor applied, until the upstream one is known.
    const double summed = signature.op->shape == Shape::per_row ? 1 : classes;
    late_underflow = late_underflow * max(largest_upstream(), 1.0) * summed;
    gradient.allow_underflow(both(late_underflow));
  }

  [[nodiscard]] bool has_gradient() const { return signature.has(kGradient); }

  [[nodiscard]] double tanh_error() const { return resolved.softcap > 0 ? signature.scope.tanh_error : 0; }
  /// The relative error of a scaled logit.
  [[nodiscard]] Allowance scaling_error() const { return w * resolved.steps + tanh_error(); }

  /// Rows that turn out to have no agreed answer.
  void leave_out(Mask found) {
    state = select(regular & found, Peak::code(RowState::undefined), state);
    regular = regular & !found;
    value.leave_out(found);
    gradient.leave_out(found);
  }

  /// Autodiff multiplies a cost by the upstream gradient before its probability brings it down, and may overflow.
  void leave_out_huge_costs(Real largest) {
    const Real upstream = has_gradient() ? abs(rows.per_row(kUpstream)) : Real(0.0);
    leave_out(largest * max(upstream, 1.0) > largest_span() / (4 * resolved.gain));
  }

  /// Strict's third demand: allowances shrink with the gap between student and teacher.
  [[nodiscard]] Allowance scaled(const Allowance& allowance) const {
    return {allowance.textbook, only(gap_scale > 0.0, allowance.strict * gap_scale)};
  }

  /// What a gradient's entry loses where a partial product underflows, and the options or the upstream gradient follow.
  /// The latter may not magnify an underflow in fp16: a loss scale is there to prevent that.
  [[nodiscard]] Allowance partial_underflow() const { return max(tiny * resolved.gain, both(late_underflow)); }

  /// A probability as a term of a conditioned size. One that is flushed loses a ULP of this floor.
  [[nodiscard]] Real floored(Real probability) const { return probability + units.tiny_strict / units.u; }

  [[nodiscard]] Mask ignored() const { return (resolved.targets.empty() ? Real(0.0) : rows.target()) < 0.0; }
  [[nodiscard]] Exact divisor() const { return Exact(resolved.divisor.parts[0]) + Exact(resolved.divisor.parts[1]); }

  [[nodiscard]] Mask weightless() const {
    return (resolved.row_weights.empty() ? Real(1.0) : rows.per_row(resolved.row_weights)) == 0.0;
  }

  /// What a row's loss is multiplied by: its target's weight, and the temperature's square.
  [[nodiscard]] Exact factor() const {
    const Exact root(resolved.squared ? resolved.temperature : 1.0);
    return Exact(rows.per_row(resolved.row_weights)) * root * root;
  }

  /// A factor that is a product of options may underflow, and then a large entry magnifies what it has lost:
  /// at most kUnderflow * gain. The scale covers that in the answer. An allowance has only its slack, so the row goes
  /// to the next tier, by an infinite scale, where the factor is too coarse for that.
  [[nodiscard]] Real scale_of_factor(Real size, Mask is_zero) const {
    return only(!is_zero, select(is_coarse(size), kInfinity, size + kUnderflowScale * resolved.gain));
  }
  [[nodiscard]] Mask is_coarse(Real size) const { return size < kUnderflow * resolved.gain * (2 / kAllowanceSlack); }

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
  [[nodiscard]] Allowance dot(Real magnitude, Size size) const {
    return w * magnitude + tiny * classes + order(magnitude, size);
  }

  void report() const {
    rows.note_conditioned(kValue, value.conditioned());
    rows.note_conditioned(kGradient, gradient.conditioned());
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
  const Options& options;
  const ResolvedOptions& resolved;
  Units units;
  double classes;
  Allowance w;
  Allowance tiny;
  Peak student;
  Peak teacher;
  Real state;
  Mask regular;
  Comparer value;
  Comparer gradient;
  Real late_underflow = units.tiny_strict * resolved.gain;  ///< the accumulator's part of partial_underflow()
  double sign = 1;                                          ///< of a loss and its gradient
  Real gap_scale = 1.0;
  Real top_probability = 0.0;

 private:
  [[nodiscard]] double largest_span() const {
    return std::min(signature.format->accumulator().largest(), signature.format_of_second().accumulator().largest());
  }
  [[nodiscard]] Peak peak_of(Column logits) const {
    return signature.op->is_elementwise() ? Peak(logits) : Peak(rows, logits, largest_span());
  }
  [[nodiscard]] Real epsilon() const { return rows.epsilon() * resolved.growth; }
  [[nodiscard]] double underflow() const { return kUnderflow * classes * resolved.floor_growth; }

  [[nodiscard]] Real state_by_options() const {
    return resolved.undefined.empty() ? Real(0.0) : rows.per_row(resolved.undefined) * Peak::code(RowState::undefined);
  }

  [[nodiscard]] Real largest_upstream() const {
    if (!has_gradient()) return 0.0;
    if (signature.op->shape == Shape::per_row) return abs(rows.per_row(kUpstream));
    Real largest = 0.0;
    rows.each([&](const Index& k) { largest = max(largest, abs(rows.load(kUpstream, k))); });
    return rows.largest(largest);
  }
};
