// Sums of log-probabilities with weights x: soft labels, a teacher's probabilities, or an upstream gradient.

/// The gradient of -sum(x log q), which is q sum(x) - x.
class WeightedGradient {
 public:
  WeightedGradient(Problem& problem, const Softmax& softmax, Column weights)
      : rows_(problem.rows), softmax_(softmax), weights_(weights) {
    ExactSum others{};
    Sum others_size{};
    Sum at_top{};
    rows_.each([&](const Index& k) {
      const Real x = weight(k);
      const Mask is_top = softmax.peak.is_top(k);
      others.add(k, Exact(only(!is_top, x)));
      others_size.add(k, only(!is_top, abs(x)));
      at_top.add(k, only(is_top, x));
    });
    const Real top = at_top.total(rows_);
    others_ = others.total(rows_);
    others_size_ = others_size.total(rows_);
    total = others_ + Exact(top);
    magnitude = others_size_ + abs(top);
    summing = problem.dot(magnitude, [&](const Index& k) { return abs(weight(k)); });
  }

  [[nodiscard]] Real weight(const Index& k) const { return rows_.load(weights_, k); }

  /// The top entry is q (the others' x) - x (the others' q): its own q x drops out before anything is rounded.
  [[nodiscard]] Expected entry(const Index& k, const Levels& allowance) const {
    const Mask is_top = softmax_.peak.is_top(k);
    const Exact own = Exact(weight(k)) * select(is_top, softmax_.rest, Exact(1.0));
    return {softmax_.q(k) * select(is_top, others_, total) - own,
            softmax_.rough_q(k) * select(is_top, others_size_, magnitude) + abs(real(own)), allowance};
  }

  Exact total{0.0};
  Real magnitude = 0.0;
  Levels summing = both(0.0);  ///< the error of `total` in sound code

 private:
  Rows& rows_;
  const Softmax& softmax_;
  Column weights_;
  Exact others_{0.0};
  Real others_size_ = 0.0;
};

/// One class's weight in a loss.
struct Weight {  // NOLINT(cppcoreguidelines-pro-type-member-init): an aggregate that is always given whole
  Exact value;
  Mask positive;
  Levels error;
  Real underflow_scale;  ///< covers what `value` may have lost to underflow, which a large l magnifies
};

/// Compares the value with -sum(x log q), in which a weight of 0 makes a term 0 whatever its logit.
template <class WeightOf>
void expect_weighted_loss(Problem& problem, const Softmax& s, WeightOf weight_of) {
  Rows& rows = problem.rows;
  const Levels top_dl = s.demanded_top_dl();
  ExactSum terms{};
  Sum underflow{};
  Sum on_masked{};
  LevelsSum plain{};
  LevelsSum demanded{};
  rows.each([&](const Index& k) {
    const Weight x = weight_of(k);
    const Softmax::Class c = s.rough(k);
    const Levels dl = s.dl(c.l);
    terms.add(k, x.value * s.l(k));
    underflow.add(k, x.underflow_scale * c.l);
    on_masked.add(k, only(x.positive & !c.live, 1.0));
    plain.add(k, x.error * c.l + dl * real(x.value));
    demanded.add(k, x.error * c.l + select(s.peak.is_top(k), top_dl, dl) * real(x.value));
  });
  const Exact loss = terms.total(rows);
  const Levels summing =
      problem.dot(real(loss), [&](const Index& k) { return real(weight_of(k).value) * s.rough(k).l; });
  const Expected finite{loss, real(loss) + underflow.total(rows), plain.total(rows) + summing};
  problem.value.accept_any_number_for_infinity();
  problem.value.row_value(select(on_masked.total(rows) > 0.0, infinite(1), finite), demanded.total(rows) + summing);
}
