// From a row's plain loss to its comparison: the row's factor, the z-loss, and the divisor of a single row.

/// `demanded` is the allowance under strict's demands.
[[gnu::noinline]] inline void apply_options(const Problem& problem, const Softmax& s, Expected& loss,
                                            Allowance& demanded) {
  const ResolvedOptions& resolved = problem.resolved;
  const Exact divisor = resolved.divides_value ? problem.divisor() : Exact(1.0);
  const Exact factor = problem.factor() / divisor;
  loss.value = loss.value * factor;
  loss.scale = loss.scale * problem.scale_of_factor(real(factor), problem.weightless());
  loss.terms = loss.terms * real(factor);
  Allowance added = problem.w * abs(real(loss.value)) + problem.tiny * resolved.gain;
  if (resolved.z_loss > 0) {
    // A total is divided later, by the sum of the weights, which this undoes.
    const Exact share = problem.divisor() / (divisor * Exact(resolved.divisor.of_z_loss));
    const Exact strength = only(!problem.ignored(), Exact(resolved.z_loss) * share);
    const Expected lse = s.log_sum(s.dl(real(s.top_l)));
    const Exact term = strength * lse.value * lse.value;
    const Allowance of_square = lse.allowance * (lse.allowance + 2.0 * abs(real(lse.value)));
    loss.value = loss.value + term;
    loss.scale = loss.scale + 2.0 * problem.scale_of_factor(real(strength), problem.ignored()) * lse.scale * lse.scale;
    added = added + of_square * real(strength) + problem.w * (abs(real(loss.value)) + real(term));
  }
  loss.allowance = loss.allowance * real(factor) + added;
  demanded = demanded * real(factor) + added;
}

/// Compares the value with `loss`, or with infinity where a mask makes it that.
inline void expect_loss(Problem& problem, const Softmax& s, Expected loss, Allowance demanded, Mask on_masked) {
  if (problem.resolved.adjusts_value) {
    apply_options(problem, s, loss, demanded);
    problem.value.accept_any_number_for_infinity();
    on_masked = on_masked & !problem.ignored();
  }
  if (problem.sign < 0) loss.value = -loss.value;
  problem.value.row_value(select(on_masked, infinite(problem.sign), loss), demanded);
}
