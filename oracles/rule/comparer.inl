// Compares one output with what is expected of it, and keeps each row's largest errors as intervals.

class Comparer {
 public:
  /// `floor` bounds what underflow in the arithmetic may add to any element's error.
  Comparer(Rows& rows, Output output, const Format& format, const Units& units, Mask regular, Real floor)
      : rows_(rows),
        output_(output),
        format_(format),
        regular_(regular),
        floor_(floor),
        tiny_{units.tiny_textbook, units.tiny_strict},
        beyond_(std::min(2 * power_of_two(format.max_exponent), kFp64.largest())),
        least_infinite_(-std::log(units.tiny_strict)) {}

  /// Where a mask makes a log-probability or its loss infinite, a finite number passes if exp of it underflows too.
  /// After this call any number does, as it must for a sum whose weight on the masked class may have underflowed.
  void accept_any_number_for_infinity() { least_infinite_ = -kFp64.largest(); }

  /// Compares `entry(k)` for every class but the top one, and returns that one's for top().
  template <class Entry>
  Expected others(const Peak& peak, Entry entry) {
    Expected at_top{Exact(0.0), 0.0, both(0.0)};
    Sum drift{};
    Sum allowed{};
    rows_.each([&](const Index& k) {
      const Expected expected = entry(k);
      const Real got = rows_.load(output_ == kValue ? kGotValue : kGotGradient, k);
      const Mask is_top = peak.is_top(k);
      if (any(is_top)) {
        at_top = select(is_top, expected, at_top);
        top_got_ = select(is_top, got, top_got_);
        top_at_ = select(is_top, k.position, top_at_);
      }
      const Mask counted = regular_ & peak.is_other(k);
      const Deviation deviation = compare(k, counted, got, expected);
      drift.add(k, only(counted, deviation.error));
      allowed.add(k, only(counted, deviation.allowance.strict));
    });
    drift_ = drift.total(rows_);
    allowed_drift_ = allowed.total(rows_);
    others_ = largest_[kOverStrict].low;
    return at_top;
  }

  /// Compares the top class, in the lane where others() met it. `demanded` is its allowance under strict's demands,
  /// in the units of each level, and `gap_scale` is strict's further factor, where `demanded.textbook` lacks it.
  void top(const Expected& expected, const Levels& demanded, Real gap_scale = 1.0) {
    const Mask counted = regular_ & (top_at_ >= 0.0);
    const Expected judged{expected.value, expected.scale, {expected.allowance.textbook, demanded.strict}};
    const Deviation deviation = compare(Rows::single(top_at_), counted, top_got_, judged);
    const Real size = only(counted, abs(deviation.error));
    const Real lost_from = demanded.textbook + tiny_.textbook + 2.0 * ulp(real(expected.value));
    top_ = size / deviation.allowance.strict;
    top_lost_ = size / lost_from;
    const Real allowed = max(allowed_drift_ + deviation.allowance.strict, 2.0 * gap_scale * lost_from);
    drift_ = only(counted, abs(drift_ + deviation.error) / allowed);
  }

  /// Compares the one value of a row.
  void row_value(const Expected& expected, const Levels& demanded) {
    top_got_ = rows_.per_row(kGotValue);
    top_at_ = select(rows_.first_lane_of_row(), 0.0, -1.0);
    top(expected, demanded);
  }

  void report() const {
    const auto keep_largest = [&](Real lanes, double OutputError::*field) {
      rows_.scatter(rows_.largest(lanes), [&](RowError& row, double x) { row.output[output_].*field = x; });
    };
    keep_largest(others_, &OutputError::others);
    keep_largest(top_, &OutputError::top);
    keep_largest(top_lost_, &OutputError::top_lost);
    keep_largest(drift_, &OutputError::drift);
    for (const Gauge gauge : kGauges) {
      const Record& record = largest_[gauge];
      const Real low = rows_.largest(record.low);
      const Mask holder = record.low == low;
      rows_.scatter(low, [&](RowError& row, double x) { row.output[output_].largest[gauge].low = x; });
      rows_.scatter(rows_.largest(record.high),
                    [&](RowError& row, double x) { row.output[output_].largest[gauge].high = x; });
      rows_.scatter(-rows_.largest(select(holder, -record.where, -kInfinity)),
                    [&](RowError& row, double x) { row.output[output_].where[gauge] = static_cast<std::uint32_t>(x); });
      if (gauge == kOverStrict) keep_largest(only(holder, relative_), &OutputError::relative);
    }
  }

 private:
  struct Deviation {
    Real error;
    Levels allowance;
  };

  struct Record {
    Record() : low(0.0), high(0.0), where(0.0) {}

    /// NaN means that the arithmetic overflowed, and knows nothing. Returns where the low end rose.
    Mask update(Mask counted, Real position, Real new_low, Real new_high) {
      const Mask rose = counted & (new_low > low);
      low = select(rose, new_low, low);
      where = select(rose, position, where);
      high = select(counted, select(is_nan(new_high), kInfinity, max(high, new_high)), high);
      return rose;
    }

    Real low;
    Real high;
    Real where;
  };

  [[nodiscard]] Real leading_power(Real x) const {
    return min(max(binade(x), format_.smallest_normal()), power_of_two(format_.max_exponent));
  }
  [[nodiscard]] Real ulp(Real x) const { return leading_power(x) * (2 * format_.unit_roundoff()); }
  [[nodiscard]] Real in_ulps(Real error, Real power) const {
    if constexpr (kJudgesFp64) error = only(!(error < kLeastCountedError), error);
    return error * twice_inverse(power) * power_of_two(format_.precision - 2);
  }

  Deviation compare(const Index& k, Mask counted, Real got, const Expected& expected) {
    const Real exact = real(expected.value);
    Real error = only(!(got == exact), got - exact) - low(expected.value);
    if (any(counted & !(got == exact) & !(abs(got) + abs(exact) < beyond_))) [[unlikely]] {
      error = error_near_overflow(got, exact, error);
    }
    const Real bound = expected.scale * rows_.epsilon() + floor_;
    // The exact value may lie across a power of two, so each end of an interval takes the spacing that widens it.
    const Real signed_low = select(exact < 0.0, -low(expected.value), low(expected.value));
    const Real least_power = leading_power(max(abs(exact) + (signed_low - bound), 0.0));
    const Real most_power = leading_power(abs(exact) + (signed_low + bound));
    const Levels before_rounding = expected.allowance + tiny_;
    const Levels allowance = before_rounding + least_power * (4 * format_.unit_roundoff());
    const Real least = max(abs(error) - bound, 0.0);
    const Real most = abs(error) + bound;
    const Real least_ulps = in_ulps(least, most_power);
    const Real most_ulps = in_ulps(most, least_power);

    rows_.count(output_, k, counted, least_ulps);
    if (rows_.observed()) {
      rows_.observe(output_, k, counted, expected.value, bound, allowance.textbook, allowance.strict, error);
    }
    // Few elements of a wide row set a record, and the rest need no division.
    const Mask ordinary = (most_ulps <= largest_[kUlps].high) &
                          (most <= largest_[kOverTextbook].high * allowance.textbook) &
                          (most <= largest_[kOverStrict].high * allowance.strict);
    if (any(counted & !ordinary)) [[unlikely]] {
      const Levels most_allowed = (before_rounding + most_power * (4 * format_.unit_roundoff())) * (1 + kSlack);
      const Levels least_allowed = allowance * (1 - kSlack);
      const Real at = k.position;
      largest_[kUlps].update(counted, at, least_ulps, most_ulps);
      largest_[kOverTextbook].update(counted, at, least / most_allowed.textbook, most / least_allowed.textbook);
      const Mask worst =
          largest_[kOverStrict].update(counted, at, least / most_allowed.strict, most / least_allowed.strict);
      relative_ = select(worst, select(most < kInfinity, least / abs(exact), kInfinity), relative_);
    }
    return {error, allowance};
  }

  /// Everything past the format's range counts as the first power of two beyond it.
  [[nodiscard, gnu::noinline]] Real error_near_overflow(Real got, Real exact, Real plain_error) const {
    const Real clipped = min(max(got, -beyond_), beyond_) - min(max(exact, -beyond_), beyond_);
    Real error = select((abs(got) < beyond_) & (abs(exact) < beyond_), plain_error, clipped);
    error = select((abs(got) == kInfinity) & (abs(exact) < beyond_ / 4), kInfinity, error);
    const Mask far_enough = select(exact < 0.0, -got, got) >= least_infinite_;
    error = select(abs(exact) == kInfinity, select(far_enough, 0.0, kInfinity), error);
    return select(is_nan(exact), exact, select(is_nan(got), kInfinity, error));
  }

  Rows& rows_;
  Output output_;
  Format format_;
  Mask regular_;
  Real floor_;
  Levels tiny_;
  double beyond_;
  double least_infinite_;

  Record largest_[3];  // NOLINT(modernize-avoid-c-arrays): std::array is not compiled for the vector target
  Real relative_ = 0.0;
  Real others_ = 0.0;
  Real top_ = 0.0;
  Real top_lost_ = 0.0;
  Real drift_ = 0.0;
  Real allowed_drift_ = 0.0;
  Real top_got_ = 0.0;
  Real top_at_ = -1.0;
};
