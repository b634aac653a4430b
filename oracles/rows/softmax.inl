// The distribution of a row: q = softmax(z) and l = -log q, and the errors dq and dl that sound code may have in them.

class Softmax {
 public:
  /// A class in ordinary precision, for allowances. Where a class is masked, q is 0 and l is only a stand-in.
  struct Class {
    Real q;
    Real l;
    Mask live;
  };

  Softmax(Problem& problem, const Peak& row_peak)
      : peak(row_peak),
        problem_(problem),
        rows_(problem.rows),
        scaled_(problem.signature.stablemax || problem.resolved.scales_logits),
        e_(rows_),
        log_ratios_(rows_),
        strict_growth_(rows_),
        textbook_growth_(rows_) {
    if (scaled_) {
      rows_.each([&](const Index& k) { log_ratios_.set(k, scaled_gap(problem, finite(logit(k)), peak.max)); });
    }
    top_x = problem.resolved.scales_logits ? scaled_gap(problem, peak.max, 0.0) : Exact(peak.max);
    ExactSum others{};
    Sum weighted_gaps{};
    rows_.each([&](const Index& k) {
      const Real z = logit(k);
      const Exact d = log_ratio(k);
      const Exact e = only(z > -kInfinity, exp(d));
      e_.set(k, e);
      others.add(k, only(!peak.is_top(k), e));
      weighted_gaps.add(k, real(e) * real(d));
    });
    // The top class's 1 stays out of the sum, so that a small rest is not rounded away.
    const Exact others_total = others.total(rows_);
    sum = Exact(1.0) + others_total;
    top_q = Exact(1.0) / sum;
    rest = others_total * top_q;
    top_l = log1p(others_total);
    real_top_q_ = real(top_q);
    real_top_l_ = real(top_l);
    if (peak.column == kLogits) problem.top_probability = real_top_q_;

    // Rounding z - max moves exp by w l, and moves the sum by w H, with H the entropy.
    const Real entropy = real_top_l_ - weighted_gaps.total(rows_) * real_top_q_;
    order = problem.order(1.0, [&](const Index& k) { return rough_q(k); });
    base_dl_ = problem.w * (1.0 + entropy) + problem.tiny * problem.classes + order;
    // A step on the logits themselves rounds x by w |x|, and |x| is at most |max| + l: here, and in the sum.
    if (problem.resolved.steps > 0) {
      base_dl_ = base_dl_ + problem.scaling_error() * 2.0 * (abs(real(top_x)) + 0.5 * entropy);
      per_l_ = problem.w + problem.scaling_error();
    }

    const auto grow = [&](Real w, Real base, RealArray& growth) {
      Sum total{};
      rows_.each([&](const Index& k) {
        const Class c = rough(k);
        const Real x = grown(c, fma(w, c.l, base));
        growth.set(k, x);
        total.add(k, only(!peak.is_top(k), x));
      });
      return total.total(rows_);
    };
    const Real strict = grow(per_l_.strict, base_dl_.strict, strict_growth_);
    const Real textbook = same_units() ? strict : grow(per_l_.textbook, base_dl_.textbook, textbook_growth_);
    others_dq = Allowance{textbook, strict} + problem.tiny * (problem.classes - 1);
  }

  Softmax(const Softmax&) = delete;
  Softmax& operator=(const Softmax&) = delete;

  [[nodiscard]] Real logit(const Index& k) const { return rows_.load(peak.column, k); }
  [[nodiscard]] Exact e(const Index& k) const { return e_.get(k); }
  [[nodiscard]] Exact q(const Index& k) const { return e_.get(k) * top_q; }
  /// z - max
  [[nodiscard]] Exact log_ratio(const Index& k) const {
    return scaled_ ? log_ratios_.get(k) : difference(finite(logit(k)), peak.max);
  }
  [[nodiscard]] Exact l(const Index& k) const { return top_l - log_ratio(k); }
  [[nodiscard]] Exact l_at(Real z) const {
    return top_l - (scaled_ ? scaled_gap(problem_, finite(z), peak.max) : difference(finite(z), peak.max));
  }

  [[nodiscard]] Real rough_q(const Index& k) const { return e_.real(k) * real_top_q_; }
  [[nodiscard]] Class rough(const Index& k) const {
    const Real z = logit(k);
    const Mask live = z > -kInfinity;
    return {rough_q(k), real_top_l_ - (scaled_ ? log_ratios_.real(k) : only(live, z - peak.max)), live};
  }

  [[nodiscard]] Allowance dl(Real l) const { return per_l_ * l + base_dl_; }
  [[nodiscard]] Allowance dq(const Index& k) const {
    return Allowance{for_textbook_->get(k), strict_growth_.get(k)} + problem_.tiny;
  }
  /// For a q whose product with small factors may underflow: that loses up to `most` of q, and no more than q.
  [[nodiscard]] Allowance dq(const Index& k, const Allowance& most) const {
    return Allowance{for_textbook_->get(k), strict_growth_.get(k)} + max(min(most, both(rough_q(k))), problem_.tiny);
  }
  [[nodiscard]] Allowance top_dq() const {
    const Class top{real_top_q_, real_top_l_, real_top_q_ > 0.0};
    const Allowance error = dl(real_top_l_);
    return Allowance{grown(top, error.textbook), grown(top, error.strict)} + problem_.tiny;
  }

  /// Strict's first demand: the top log-probability is as accurate as the others' total, with no absolute floor.
  [[nodiscard]] Allowance demanded_top_dl() const {
    const Real summing = problem_.order(real(rest), [&](const Index& k) { return only(!peak.is_top(k), rough_q(k)); });
    return min(dl(real_top_l_), (others_dq + summing) * real(sum));
  }

  /// q expm1(dl). Below 1/16 the series' first dropped term is under 2^-29 of it. No probability is over e.
  static Real grown(const Class& c, Real dl) {
    const Real square = dl * dl;
    const Real small = c.q * dl * fma(square, fma(square, 1 / 120.0, fma(dl, 1 / 24.0, 1 / 6.0)), fma(dl, 0.5, 1.0));
    const Mask large = dl > 0.0625;
    return any(large) ? select(large, only(c.live, rough_exp(min(dl - c.l, 1.0)) - c.q), small) : small;
  }

  /// logsumexp and its error, given that of the top class's l.
  [[nodiscard]] Expected log_sum(const Allowance& top_dl) const {
    const Exact value = top_x + top_l;
    return {value, abs(real(top_x)) + real_top_l_, top_dl + (problem_.w + problem_.scaling_error()) * abs(real(value))};
  }

  const Peak& peak;
  Exact top_x{0.0};
  Exact sum{0.0};    ///< of exp(z - max)
  Exact top_q{0.0};  ///< 1 / sum
  Exact rest{0.0};   ///< 1 - top_q
  Exact top_l{0.0};
  Real order = 0.0;                 ///< of summing q
  Allowance others_dq = both(0.0);  ///< of all probabilities but the top one, together

 private:
  [[nodiscard]] bool same_units() const { return problem_.units.w_textbook == problem_.units.w_strict; }

  /// A masked class stands in at the maximum, so that no infinity enters the arithmetic.
  [[nodiscard]] Real finite(Real z) const { return select(z > -kInfinity, z, peak.max); }

  Problem& problem_;
  Rows& rows_;
  bool scaled_;
  ExactArray e_;
  ExactArray log_ratios_;    ///< kept only for scaled logits, whose are costly
  RealArray strict_growth_;  ///< dq without `tiny`
  RealArray textbook_growth_;
  const RealArray* for_textbook_ = same_units() ? &strict_growth_ : &textbook_growth_;
  Real real_top_q_ = 0.0;
  Real real_top_l_ = 0.0;
  Allowance base_dl_ = both(0.0);
  Allowance per_l_ = problem_.w;
};
