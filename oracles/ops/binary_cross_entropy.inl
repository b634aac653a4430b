// With e = exp(-|x|), and t the label's weight on the side that x is against: y below 0, and 1 - y above.
// Value log1p(e) + t |x|, in which nothing cancels. Slope sigmoid(x) - y, which is t - e / (1 + e) up to sign.

inline void binary_cross_entropy(Problem& problem) {
  const Allowance& w = problem.w;
  expect_elements(problem, [&](Real x, Real y) {
    const Real size = abs(x);
    const Mask positive = x > 0.0;
    const Exact against = select(positive, difference(1.0, y), Exact(y));
    const Exact e = exp(Exact(-size));
    const Exact inverse = Exact(1.0) / (Exact(1.0) + e);
    const Exact softplus = log1p(e);
    const Exact loss = softplus + against * Exact(size);

    // Near x = 0 and y = 1/2 that difference would cancel. There it is (1/2 - y) + tanh(x / 2) / 2.
    const Real t = real(against);
    const Real s = real(e * inverse);
    const Mask central = (t > 0.25) & (size < 1.0);
    const Exact half_tanh = Exact(-0.5) * expm1(Exact(-size)) * inverse;
    const Exact slope = select(central, difference(0.5, y) + select(positive, half_tanh, -half_tanh),
                               select(positive, against - e * inverse, e * inverse - against));
    const Real slope_scale = select(central, abs(0.5 - y) + real(half_tanh), t + s);

    // The usual formulas add terms of size 1 and |x|. Under a hard, right label those of size |x| cancel exactly, and
    // can take no more than the loss with them. A subnormal label may be read as 0.
    const Real flushed = only(y < problem.units.tiny_strict, y);
    const Allowance of_large_terms = select(t > 0.0, w * size, min(w * size, both(real(softplus))));
    // A fast exp rounds its argument.
    const Allowance of_exp = w * (1.0 + size);
    // The sigmoid may be exp(x - softplus(x)), as JAX differentiates it. Adding |x| to log1p(e) there loses a rounding
    // of |x| or all of log1p(e), whichever is less, and exp passes that on at most whole.
    const Allowance through_value{min(w.textbook * size, real(softplus)), 0.0};
    const Mask everywhere = size >= 0.0;
    return ElementRule{{loss, real(loss), w + of_large_terms},
                       {slope, slope_scale, w + through_value, t + s},
                       w * (t * size) + of_exp * real(softplus) + flushed * size,
                       w * t + of_exp * s,
                       everywhere,
                       everywhere};
  });
}
