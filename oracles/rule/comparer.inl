// Compares one output with what is expected of it, and keeps each row's largest errors as intervals.

class Comparer {
 public:
  /// `floor` bounds what underflow in the arithmetic may add to any element's error.
  Comparer(Rows& rows, Output output, const Format& format, const Units& units, Mask regular, Real epsilon, Real floor)
      : rows_(rows),
        output_(output),
        column_(output == kValue ? kGotValue : kGotGradient),
        smallest_normal_(format.smallest_normal()),
        largest_power_(power_of_two(format.max_exponent)),
        two_ulps_(4 * format.unit_roundoff()),
        ulps_per_two_(power_of_two(format.precision - 2)),
        regular_(regular),
        epsilon_(epsilon),
        floor_(floor),
        tiny_{units.tiny_textbook, units.tiny_strict},
        beyond_(std::min(2 * power_of_two(format.max_exponent), kFp64.largest())),
        least_infinite_(-std::log(units.tiny_strict)),
        least_conditioned_(std::max(format.smallest_normal(), 0x1p26 * units.tiny_strict)) {}

  /// Where a mask makes a log-probability or its loss infinite, a finite number passes if exp of it underflows too.
  /// After this call any number does, as it must for a sum whose weight on the masked class may have underflowed.
  void accept_any_number_for_infinity() { least_infinite_ = -kFp64.largest(); }

  /// For an infinity that stands for an overflow.
  void accept_only_the_largest_for_infinity() { least_infinite_ = beyond_ / 4; }

  /// Adds to every element's allowance.
  void allow_underflow(const Allowance& more) { tiny_ = tiny_ + more; }

  /// See Histogram.
  [[nodiscard]] Real conditioned() const { return conditioned_; }

  void leave_out(Mask rows) { regular_ = regular_ & !rows; }

  /// Compares `entry(k)` for every class but the top one, and returns that one's for top().
  /// `kSummed` asks for the error of the row's sum as well.
  template <bool kSummed = false, class Entry>
  Expected others(const Peak& peak, Entry entry) {
    Expected at_top{Exact(0.0), 0.0, both(0.0)};
    Sum drift{};
    Sum allowed{};
    const auto add = [&](const Index& k, Real error, Real allowance) {
      if constexpr (kSummed) {
        drift.add(k, error);
        allowed.add(k, allowance);
      }
    };
    const Real end = only(regular_, rows_.classes());
    const bool observed = rows_.observed();
    rows_.each([&](const Index& k) {
      const Expected expected = entry(k);
      const Real got = rows_.load(column_, k);
      if (!observed) {
        const Deviation seen = glance(got, expected);
        if (all(seen.ordinary & (k.position < end) & !peak.is_top(k))) [[likely]] {
          rows_.count(output_, k, seen.ulps);
          add(k, seen.error, seen.allowed);
          return;
        }
      }
      const Mask is_top = peak.is_top(k);
      at_top = select(is_top, expected, at_top);
      top_got_ = select(is_top, got, top_got_);
      top_at_ = select(is_top, k.position, top_at_);
      const Mask counted = (k.position < end) & !is_top;
      if (!any(counted)) return;
      const Deviation deviation = compare(k.position, counted, got, expected.value, expected.scale,
                                          conditioned_size(expected), expected.allowance);
      rows_.count(output_, k, deviation.ulps, counted);
      add(k, only(counted, deviation.error), only(counted, deviation.allowed));
    });
    drift_ = drift.total(rows_);
    allowed_drift_ = allowed.total(rows_);
    others_ = largest_[kOverStrict].low;
    return at_top;
  }

  /// Compares the top class, in the lane where others() met it. `demanded` is its allowance under strict's demands,
  /// in the units of each level, and `gap_scale` is strict's further factor, where `demanded.textbook` lacks it.
  void top(const Expected& expected, const Allowance& demanded, Real gap_scale = 1.0) {
    const Mask counted = regular_ & (top_at_ >= 0.0);
    const Allowance allowance{expected.allowance.textbook, demanded.strict};
    const Deviation deviation =
        compare(top_at_, counted, top_got_, expected.value, expected.scale, conditioned_size(expected), allowance);
    rows_.count(output_, Rows::single(), deviation.ulps, counted);
    const Real size = only(counted, abs(deviation.error));
    const Real lost_from = demanded.textbook + tiny_.textbook + leading_power(real(expected.value)) * two_ulps_;
    top_ = size / deviation.allowed;
    top_lost_ = size / lost_from;
    top_usual_ = size / usual_allowance(expected.allowance.strict, expected.value);
    const Real allowed = max(allowed_drift_ + deviation.allowed, 2.0 * gap_scale * lost_from);
    drift_ = only(counted, abs(drift_ + deviation.error) / allowed);
  }

  /// Compares `entry(k)`, a Standalone, for every element.
  template <class Entry>
  void each(Entry entry) {
    const Real end = only(regular_, rows_.classes());
    const bool observed = rows_.observed();
    Record& strict = largest_[kOverStrict];
    rows_.each([&](const Index& k) {
      const Standalone element = entry(k);
      const Expected& expected = element.expected;
      const Real got = rows_.load(column_, k);
      if (const Mask swallowed = element.spreads_nan & (k.position < end) & (abs(got) < kInfinity); any(swallowed)) {
        largest_[kOverTextbook].update(swallowed, k.position, kInfinity, kInfinity);
        relative_ = select(strict.update(swallowed, k.position, kInfinity, kInfinity), kInfinity, relative_);
      }
      const Mask counted = element.judged & (k.position < end);
      if (!any(counted)) return;
      if (!observed) {
        const Deviation seen = glance(got, expected);
        if (!any(counted & !seen.ordinary)) return rows_.count(output_, k, seen.ulps, counted);
      }
      const Deviation deviation = compare(k.position, counted, got, expected.value, expected.scale,
                                          conditioned_size(expected), expected.allowance);
      rows_.count(output_, k, deviation.ulps, counted);
      const Real lost_from = element.lost_from + tiny_.textbook + leading_power(real(expected.value)) * two_ulps_;
      const Mask worst = counted & (strict.where == k.position);
      top_lost_ = select(worst, abs(deviation.error) / lost_from, top_lost_);
      top_usual_ = select(worst, abs(deviation.error) / usual_allowance(element.usual, expected.value), top_usual_);
    });
    top_usual_ = only(strict.low == rows_.largest(strict.low), top_usual_);
    top_lost_ = only(strict.low == rows_.largest(strict.low), top_lost_);
  }

  /// Compares the one value of a row.
  void row_value(const Expected& expected, const Allowance& demanded) {
    top_got_ = rows_.per_row(kGotValue);
    top_at_ = select(rows_.first_lane_of_row(), 0.0, -1.0);
    top(expected, demanded);
  }

  [[nodiscard]] Mask within(const PerMetric<double>& limits) const {
    const auto holds = [&](ErrorMetric metric) { return largest_[metric].high <= limits[metric]; };
    return holds(kUlps) & holds(kOverTextbook) & holds(kOverStrict);
  }

  void report() const {
    const auto keep_largest = [&](Real lanes, double OutputError::* field) {
      rows_.scatter(rows_.largest(lanes), [&](RowError& row, double x) { row.output[output_].*field = x; });
    };
    keep_largest(others_, &OutputError::others);
    keep_largest(top_, &OutputError::top);
    keep_largest(top_lost_, &OutputError::top_lost);
    keep_largest(top_usual_, &OutputError::top_usual);
    keep_largest(drift_, &OutputError::drift);
    for (const ErrorMetric metric : kErrorMetrics) {
      const Record& record = largest_[metric];
      const Real low = rows_.largest(record.low);
      const Mask holder = record.low == low;
      rows_.scatter(low, [&](RowError& row, double x) { row.output[output_].largest[metric].low = x; });
      rows_.scatter(rows_.largest(record.high),
                    [&](RowError& row, double x) { row.output[output_].largest[metric].high = x; });
      rows_.scatter(-rows_.largest(select(holder, -record.where, -kInfinity)), [&](RowError& row, double x) {
        row.output[output_].where[metric] = static_cast<std::uint32_t>(x);
      });
      if (metric == kOverStrict) keep_largest(only(holder, relative_), &OutputError::relative);
    }
  }

 private:
  struct Deviation {
    Real error;
    Real allowed;   ///< at strict
    Real ulps;      ///< at least
    Mask ordinary;  ///< it sets no record, so nothing more need be known of it
  };

  struct Record {
    Record() : low(0.0), high(0.0), where(0.0) {}

    /// NaN means that the arithmetic overflowed, and knows nothing. Returns where the holder changed. Of equal errors
    /// the first class's holds, so that the order in which a tier visits them does not show.
    Mask update(Mask counted, Real position, Real new_low, Real new_high) {
      const Mask rose = counted & (new_low >= low) & !((new_low == low) & (position >= where));
      low = select(rose, new_low, low);
      where = select(rose, position, where);
      high = select(counted, select(is_nan(new_high), kInfinity, max(high, new_high)), high);
      return rose;
    }

    // NOLINTBEGIN(modernize-use-default-member-init): an implicit constructor is not compiled for the vector target
    Real low;
    Real high;
    Real where;
    // NOLINTEND(modernize-use-default-member-init)
  };

  [[nodiscard]] Real leading_power(Real x) const { return min(max(binade(x), smallest_normal_), largest_power_); }
  [[nodiscard]] Real usual_allowance(Real strict, const Exact& value) const {
    return strict + tiny_.strict + leading_power(real(value)) * two_ulps_;
  }

  /// The least that an allowance may be, if it has overflowed.
  static Real before_overflow(Real allowed) { return select(allowed == kInfinity, kFp64.largest(), allowed); }

  [[nodiscard]] Real in_ulps(Real error, Real power) const {
    if constexpr (kJudgesFp64) error = only(!(error < kLeastCountedError), error);
    return error * twice_inverse(power) * ulps_per_two_;
  }
  static Real plain_error(Real got, const Exact& exact) {
    return only(!(got == real(exact)), got - real(exact)) - low(exact);
  }

  /// Few elements of a wide row set a record. This tells the rest apart with no division and one spacing, that on
  /// the low side of the exact value's interval.
  [[nodiscard]] Deviation glance(Real got, const Expected& expected) const {
    const Real exact = real(expected.value);
    const Real error = plain_error(got, expected.value);
    const Real bound = fma(expected.scale, epsilon_, floor_);
    const Real most = abs(error) + bound;
    const Real power = leading_power(max(kJudgesFp64 ? fma(abs(exact), 1 - 0x1p-52, -bound) : abs(exact) - bound, 0.0));
    const Allowance allowance = expected.allowance + tiny_ + power * two_ulps_;
    const Real least_ulps = in_ulps(abs(error) - bound, leading_power(exact));
    const Real within_textbook = largest_[kOverTextbook].high * allowance.textbook;
    const Real within_strict = largest_[kOverStrict].high * allowance.strict;
    // This record is of the low side, two bounds under `most`, and many elements of a row may tie with it.
    const Real within_conditioned = fma(conditioned_ * (0.5 * two_ulps_),
                                        max(binade(conditioned_size(expected)), least_conditioned_), bound + bound);
    if constexpr (kJudgesFp64) {
      // Here a spacing may be subnormal, and an allowance NaN from an overflow, which min() may drop.
      const Mask ordinary = (in_ulps(most, power) <= largest_[kUlps].high) & (most <= within_textbook) &
                            (most <= within_strict) & (most <= within_conditioned) & (allowance.textbook < kInfinity);
      return {error, allowance.strict, least_ulps, ordinary};
    }
    const Real within_ulps = largest_[kUlps].high * (0.5 * two_ulps_) * power;
    return {error, allowance.strict, least_ulps,
            most <= min(min(within_ulps, within_textbook), min(within_strict, within_conditioned))};
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): vectors are passed in registers
  [[gnu::noinline, gnu::flatten]] Deviation compare(Real at, Mask counted, Real got, Exact value, Real scale, Real size,
                                                    Allowance allowance) {
    const Real exact = real(value);
    const Real error = error_near_overflow(got, exact, plain_error(got, value));
    const Real bound = fma(scale, epsilon_, floor_);
    // The exact value may lie across a power of two, so each end of an interval takes the spacing that widens it.
    const Real signed_low = select(exact < 0.0, -low(value), low(value));
    const Real least_power = leading_power(max(abs(exact) + (signed_low - bound), 0.0));
    const Real most_power = leading_power(abs(exact) + (signed_low + bound));
    const Allowance allowed = allowance + tiny_ + least_power * two_ulps_;
    const Allowance least_allowed =
        Allowance{before_overflow(allowed.textbook), before_overflow(allowed.strict)} * (1 - kSlack);
    const Allowance most_allowed = (allowance + tiny_ + most_power * two_ulps_) * (1 + kSlack);
    const Real least = max(abs(error) - bound, 0.0);
    const Real most = abs(error) + bound;
    if (rows_.observed())
      rows_.observe(output_, at, counted, value, size, bound, allowed.textbook, allowed.strict, error);

    largest_[kUlps].update(counted, at, in_ulps(least, most_power), in_ulps(most, least_power));
    largest_[kOverTextbook].update(counted, at, least / most_allowed.textbook, most / least_allowed.textbook);
    const Mask worst =
        largest_[kOverStrict].update(counted, at, least / most_allowed.strict, most / least_allowed.strict);
    const Mask normal = counted & (abs(exact) >= least_conditioned_) & (abs(exact) < beyond_ / 4) & (least >= 0.0);
    conditioned_ = max(conditioned_, only(normal, in_ulps(least, leading_power(size))));
    relative_ = select(worst, select(most < kInfinity, least / abs(exact), kInfinity), relative_);
    return {error, allowed.strict, in_ulps(least, leading_power(exact)), counted};
  }

  /// Everything past the format's range counts as the first power of two beyond it.
  [[nodiscard]] Real error_near_overflow(Real got, Real exact, Real in_range) const {
    const Real clipped = min(max(got, -beyond_), beyond_) - min(max(exact, -beyond_), beyond_);
    Real error = select((abs(got) < beyond_) & (abs(exact) < beyond_), in_range, clipped);
    error = select((abs(got) == kInfinity) & (abs(exact) < beyond_ / 4), kInfinity, error);
    const Mask far_enough = select(exact < 0.0, -got, got) >= least_infinite_;
    error = select(abs(exact) == kInfinity, select(far_enough, 0.0, kInfinity), error);
    return select(is_nan(exact), exact, select(is_nan(got), kInfinity, error));
  }

  Rows& rows_;
  Output output_;
  Column column_;
  Real smallest_normal_;
  Real largest_power_;
  Real two_ulps_;  ///< of 1
  Real ulps_per_two_;
  Mask regular_;
  Real epsilon_;
  Real floor_;
  Allowance tiny_;
  double beyond_;
  double least_infinite_;
  /// Under this a result is subnormal, or may be a probability that was, times an upstream gradient.
  double least_conditioned_;
  Real conditioned_ = 0.5;

  Record largest_[3];  // NOLINT(modernize-avoid-c-arrays): std::array is not compiled for the vector target
  Real relative_ = 0.0;
  Real others_ = 0.0;
  Real top_ = 0.0;
  Real top_lost_ = 0.0;
  Real top_usual_ = 0.0;
  Real drift_ = 0.0;
  Real allowed_drift_ = 0.0;
  Real top_got_ = 0.0;
  Real top_at_ = -1.0;
};
