// From a gradient's entries to their comparison: the upstream factor, the options, and the rule for the top class.

/// Takes an entry of the gradient for x, the scaled logits, to that for z.
class Chain {
 public:
  Chain(const Problem& problem, const Softmax& s)
      : problem_(problem), s_(s), adjusts_(problem.resolved.adjusts_gradient) {
    if (problem.signature.op->shape == Shape::per_row)
      upstream_ = Exact(problem.rows.per_row(kUpstream) * problem.sign);
    const Mask no_upstream = real(upstream_) == 0.0;
    if (adjusts_ || problem.resolved.squared) take_options(no_upstream);
    upstream_ = upstream_ / problem.divisor();
    upstream_size = abs(real(upstream_));
    upstream_scale_ = problem.scale_of_factor(upstream_size, no_upstream | problem.weightless());
  }

  Expected operator()(const Index& k, const Expected& x) {
    Expected product{x.value * upstream_, x.scale * upstream_scale_, x.allowance * upstream_size,
                     x.terms * upstream_size};
    if (adjusts_) [[unlikely]]
      return adjusted(k, product);
    return product;
  }

  Real upstream_size = 1.0;
  /// The options make the top class's allowance a into a * top_slope + top_added, in the lane that met it.
  Allowance top_slope = both(1.0);
  Allowance top_added = both(0.0);

 private:
  [[gnu::noinline]] void take_options(Mask no_upstream) {
    const ResolvedOptions& resolved = problem_.resolved;
    upstream_ = upstream_ / Exact(resolved.temperature);
    if (resolved.z_loss > 0) {
      const Exact strength = Exact(2 * resolved.z_loss) * upstream_ / Exact(resolved.divisor.of_z_loss);
      const Real size = only(!problem_.ignored(), abs(real(strength)));
      const Expected lse = s_.log_sum(s_.dl(real(s_.top_l)));
      // The coefficient magnifies an underflow too, beyond the options' gain.
      const double coefficient = std::max(1.0, 2 * resolved.z_loss);
      const Real scale = problem_.scale_of_factor(size / coefficient, no_upstream | problem_.ignored()) * coefficient;
      pull_ = {only(!problem_.ignored(), strength * lse.value), scale * lse.scale, lse.allowance * size};
      log_sum_rounding_ = problem_.w * abs(real(lse.value));
      const Real late_factor = max(abs(real(lse.value)), 1.0);
      pull_bound_ = size * late_factor;
      pull_underflow_ = problem_.partial_underflow() * coefficient * late_factor;
    }
    upstream_ = upstream_ * problem_.factor();
  }

  [[gnu::noinline]] Expected adjusted(const Index& k, Expected x) {
    const ResolvedOptions& resolved = problem_.resolved;
    Allowance added = (problem_.w + resolved.divisor.error) * abs(real(x.value)) + problem_.tiny * resolved.gain;
    Allowance slope = both(1.0);
    Allowance flushed = both(0.0);
    if (resolved.z_loss > 0) {
      // This term's q may be exp(x - logsumexp), which takes in the rounding of that.
      const Softmax::Class c = s_.rough(k);
      const Allowance dl = s_.dl(c.l) + log_sum_rounding_;
      const Allowance dq = Allowance{Softmax::grown(c, dl.textbook), Softmax::grown(c, dl.strict)} + problem_.tiny;
      const Real pull = abs(real(pull_.value));
      x.value = x.value + pull_.value * s_.q(k);
      x.scale = x.scale + pull_.scale * (c.q + kUnderflowScale);
      added = added + dq * (pull_.allowance + pull) + (pull_.allowance + problem_.w * pull) * c.q;
      flushed = min(pull_underflow_, max(both(c.q), problem_.tiny) * pull_bound_);
    }
    if (resolved.softcap > 0) {
      // Sound code takes the slope as 1 - tanh^2, which cancels. A mask that is kept may have a slope of 0 or 1.
      const Real z = s_.logit(k);
      const Mask live = z > -kInfinity;
      const Exact exact_slope = only(live, capped_slope(problem_, only(live, z)));
      const Allowance slope_error = (problem_.w + problem_.tanh_error()) * 2.0 + only(!live, 1.0);
      slope = slope_error + real(exact_slope);
      added = added * slope + slope_error * abs(real(x.value)) + problem_.tiny * resolved.gain;
      x.value = x.value * exact_slope;
      x.scale = x.scale * (real(exact_slope) + kUnderflowScale);
      x.terms = x.terms * real(exact_slope);
    }
    added = added + flushed;
    top_slope = select(s_.peak.is_top(k), slope, top_slope);
    top_added = select(s_.peak.is_top(k), added, top_added);
    return {x.value, x.scale, x.allowance * slope + added, x.terms};
  }

  const Problem& problem_;
  const Softmax& s_;
  bool adjusts_;
  Exact upstream_{1.0};
  Real upstream_scale_ = 1.0;
  Expected pull_{Exact(0.0), 0.0, both(0.0)};  ///< the z-loss adds this times q
  Allowance log_sum_rounding_ = both(0.0);
  /// A partial product of the z-loss's term may underflow. That loses this much, and at most q times the bound.
  Allowance pull_underflow_ = both(0.0);
  Real pull_bound_ = 0.0;
};

/// For a gradient with no rule for its top class.
template <class Entry>
void expect_entries(Problem& problem, const Softmax& s, Entry entry) {
  Chain chain(problem, s);
  const Expected top = problem.gradient.others(s.peak, [&](const Index& k) { return chain(k, entry(k)); });
  problem.gradient.top(top, top.allowance);
}

/// For a gradient whose entries sum to zero before the options. `entry(k)` is that for an upstream gradient of 1, or
/// the whole product for an op with a value a class.
template <class Entry>
[[gnu::flatten]] void expect_zero_sum(Problem& problem, const Softmax& s, Chain& chain, Entry entry) {
  Rows& rows = problem.rows;
  const Peak& peak = s.peak;
  Sum sizes{};
  rows.each([&](const Index& k) { sizes.add(k, only(peak.is_other(k), abs(real(entry(k).value)))); });
  const Real magnitude = sizes.total(rows);
  AllowanceSum allowances{};
  Sum terms{};
  Expected top = problem.gradient.others<true>(peak, [&](const Index& k) {
    const Expected x = entry(k);
    allowances.add(k, only(peak.is_other(k), x.allowance + problem.order_term(magnitude, abs(real(x.value)))));
    terms.add(k, only(peak.is_other(k), conditioned_size(x)));
    return chain(k, x);
  });
  // The top entry may be computed as minus the sum of the others. Strict's second demand allows it no more than that.
  // Each of them may be flushed after the product with the upstream gradient, however small that is.
  const Real flushed = problem.late_underflow * problem.classes;
  const Allowance as_sum = (allowances.total(rows) * chain.upstream_size + flushed) * chain.top_slope;
  top.allowance = top.allowance + as_sum;
  top.terms = terms.total(rows) * chain.upstream_size * chain.top_slope.strict;
  problem.gradient.top(top, as_sum + chain.top_added, problem.gap_scale);
}

template <class Entry>
[[gnu::flatten]] void expect_zero_sum(Problem& problem, const Softmax& s, Entry entry) {
  Chain chain(problem, s);
  expect_zero_sum(problem, s, chain, entry);
}

/// The same for an op that StableMax has too. That is softmax of sign(z) log1p|z|, whose slope is one more rounded
/// factor.
template <class Entry>
void expect_gradient(Problem& problem, const Softmax& s, Entry entry) {
  if (!problem.signature.stablemax) return expect_zero_sum(problem, s, entry);
  expect_entries(problem, s, [&](const Index& k) {
    const Real z = s.logit(k);
    const Exact slope = only(z > -kInfinity, Exact(1.0) / (Exact(1.0) + Exact(only(z > -kInfinity, abs(z)))));
    const Expected x = entry(k);
    const Allowance allowance = (x.allowance + problem.w * abs(real(x.value))) * real(slope) + problem.tiny;
    return Expected{x.value * slope, x.scale * real(slope), allowance, x.terms * real(slope)};
  });
}
