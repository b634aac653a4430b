// Highway's vectors of doubles, with operators.

using Doubles = hn::ScalableTag<double>;
using Integers = hn::RebindToSigned<Doubles>;
inline constexpr std::size_t kLanes = hn::MaxLanes(Doubles{});

struct Mask {
  hn::Mask<Doubles> bits;
};

struct Real {
  Real(hn::Vec<Doubles> lanes) : v(lanes) {}     // NOLINT(google-explicit-constructor)
  Real(double x) : v(hn::Set(Doubles{}, x)) {}  // NOLINT(google-explicit-constructor)

  static Real load(const double* from) { return hn::LoadU(Doubles{}, from); }
  void store(double* to) const { hn::StoreU(v, Doubles{}, to); }

  hn::Vec<Doubles> v;
};

inline Mask operator&(Mask a, Mask b) { return {hn::And(a.bits, b.bits)}; }
inline Mask operator!(Mask a) { return {hn::Not(a.bits)}; }
inline bool any(Mask a) { return !hn::AllFalse(Doubles{}, a.bits); }

inline Real operator+(Real a, Real b) { return hn::Add(a.v, b.v); }
inline Real operator-(Real a, Real b) { return hn::Sub(a.v, b.v); }
inline Real operator*(Real a, Real b) { return hn::Mul(a.v, b.v); }
inline Real operator/(Real a, Real b) { return hn::Div(a.v, b.v); }
inline Real operator-(Real a) { return hn::Neg(a.v); }
inline Mask operator==(Real a, Real b) { return {hn::Eq(a.v, b.v)}; }
inline Mask operator<(Real a, Real b) { return {hn::Lt(a.v, b.v)}; }
inline Mask operator>(Real a, Real b) { return {hn::Gt(a.v, b.v)}; }
inline Mask operator<=(Real a, Real b) { return {hn::Le(a.v, b.v)}; }
inline Mask operator>=(Real a, Real b) { return {hn::Ge(a.v, b.v)}; }
inline Mask is_nan(Real a) { return !(a == a); }  // NOLINT(misc-redundant-expression)

/// Fused only where the instruction set can: no bound here relies on it.
inline Real fma(Real a, Real b, Real c) { return hn::MulAdd(a.v, b.v, c.v); }
inline Real abs(Real a) { return hn::Abs(a.v); }
inline Real min(Real a, Real b) { return hn::Min(a.v, b.v); }
inline Real max(Real a, Real b) { return hn::Max(a.v, b.v); }
inline Real select(Mask where, Real a, Real b) { return hn::IfThenElse(where.bits, a.v, b.v); }
inline Real only(Mask where, Real a) { return hn::IfThenElseZero(where.bits, a.v); }

inline hn::Vec<Integers> bits_of(Real a) { return hn::BitCast(Integers{}, a.v); }
inline Real from_bits(hn::Vec<Integers> bits) { return hn::BitCast(Doubles{}, bits); }
inline hn::Vec<Integers> integer(std::int64_t x) { return hn::Set(Integers{}, x); }

inline Real binade(Real a) { return from_bits(hn::And(bits_of(a), integer(0x7ffLL << 52))); }

/// 2 / power, which unlike 1 / power is normal for every normal power of two.
inline Real twice_inverse(Real power) { return from_bits(hn::Sub(integer(0x7ffLL << 52), bits_of(power))); }

/// Adding this rounds to an integer, which the sum's last bits then hold.
inline constexpr double kIntegerShift = 0x1.8p52;

inline Real nearest_integer(Real x) { return (x + kIntegerShift) - kIntegerShift; }

/// 2^n for an integer n from -1022 to 1023.
inline Real exp2_integer(Real n) { return from_bits(hn::ShiftLeft<52>(bits_of(n + (kIntegerShift + 1023)))); }

/// A double-double: the unevaluated sum of two doubles, of which the second is at most half an ULP of the first.
struct Twofold {
  Twofold(Real high_part, Real low_part) : high(high_part), low(low_part) {}
  explicit Twofold(Real x) : high(x), low(0.0) {}

  Real high;
  Real low;
};

/// Knuth's exact sum.
inline Twofold two_sum(Real a, Real b) {
  const Real sum = a + b;
  const Real b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

/// Dekker's, for |a| >= |b|.
inline Twofold ordered_two_sum(Real a, Real b) {
  const Real sum = a + b;
  return {sum, b - (sum - a)};
}

/// (a - a0) - (b - b0) within 3 * 2^-106 of itself, however much cancels: the accurate addition of Joldes, Muller
/// and Popescu, on two exact differences.
inline Twofold twofold_gap(Real a, Real a0, Real b, Real b0) {
  const Twofold x = two_sum(a, -a0);
  const Twofold y = two_sum(b0, -b);
  const Twofold highs = two_sum(x.high, y.high);
  const Twofold lows = two_sum(x.low, y.low);
  const Twofold partial = ordered_two_sum(highs.high, highs.low + lows.high);
  return ordered_two_sum(partial.high, partial.low + lows.low);
}
