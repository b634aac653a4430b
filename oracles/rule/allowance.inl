// Allowances, at both levels at once.

struct Allowance {
  Real textbook;
  Real strict;
};

inline Allowance both(Real x) { return {x, x}; }
inline Allowance operator+(const Allowance& a, const Allowance& b) {
  return {a.textbook + b.textbook, a.strict + b.strict};
}
inline Allowance operator+(const Allowance& a, Real b) { return {a.textbook + b, a.strict + b}; }
inline Allowance operator*(const Allowance& a, Real b) { return {a.textbook * b, a.strict * b}; }
inline Allowance operator*(const Allowance& a, const Allowance& b) {
  return {a.textbook * b.textbook, a.strict * b.strict};
}
inline Allowance min(const Allowance& a, const Allowance& b) {
  return {min(a.textbook, b.textbook), min(a.strict, b.strict)};
}
inline Allowance max(const Allowance& a, const Allowance& b) {
  return {max(a.textbook, b.textbook), max(a.strict, b.strict)};
}
inline Allowance select(Mask where, const Allowance& a, const Allowance& b) {
  return {select(where, a.textbook, b.textbook), select(where, a.strict, b.strict)};
}
inline Allowance only(Mask where, const Allowance& a) { return {only(where, a.textbook), only(where, a.strict)}; }

class AllowanceSum {
 public:
  void add(const Index& k, const Allowance& x) {
    textbook_.add(k, x.textbook);
    strict_.add(k, x.strict);
  }
  [[nodiscard]] Allowance total(const Rows& rows) const { return {textbook_.total(rows), strict_.total(rows)}; }

 private:
  // NOLINTBEGIN(readability-redundant-member-init): not in every tier
  Sum textbook_{};
  Sum strict_{};
  // NOLINTEND(readability-redundant-member-init)
};

/// An element as the rule wants it. The comparer adds the output's own rounding to the allowance.
struct Expected {
  Exact value;
  Real scale;  ///< bounds the error of `value`: see rule.inl
  Allowance allowance;
  /// The summed sizes of the terms of a formula that meets strict, where the oracle's own has smaller ones.
  Real terms = 0.0;
};

/// The size whose spacing is one conditioned ULP.
inline Real conditioned_size(const Expected& x) { return max(x.scale, x.terms); }

inline Expected select(Mask where, const Expected& a, const Expected& b) {
  return {select(where, a.value, b.value), select(where, a.scale, b.scale), select(where, a.allowance, b.allowance),
          select(where, a.terms, b.terms)};
}

/// An element that stands alone. Sound code may give anything where it is neither `judged` nor `spreads_nan`.
struct Standalone {  // NOLINT(cppcoreguidelines-pro-type-member-init): an aggregate that is always given whole
  Expected expected;
  Real lost_from;  ///< strict's allowance in textbook's units
  Real usual;      ///< and in its own, but without its demands
  Mask judged;
  Mask spreads_nan;
};

/// An infinity that a mask makes exact.
inline Expected infinite(double sign) { return {Exact(sign * kInfinity), 0.0, both(0.0)}; }
