// Counts errors into a histogram. Adding 1 to a counter for each element would cost as much as its exp, so buckets
// are queued as bytes and counted a vector at a time.

class Counter {
 public:
  explicit Counter(Histogram* histogram) : histogram_(histogram) {}

  void add(Mask counted, Real ulps) {
    using Words = hn::RebindToUnsigned<Doubles>;
    constexpr double kLastEdge = 0x1p62;
    const Real clamped = select(counted, min(max(ulps, 0.5), kLastEdge), 2 * kLastEdge);
    // Less one last place, the exponent field is that of the bucket's lower edge.
    const auto bucket = hn::ShiftRight<52>(hn::BitCast(Words{}, hn::Sub(bits_of(clamped), integer((1021LL << 52) + 1))));
    const hn::Rebind<std::uint8_t, Words> narrow;
    hn::StoreU(hn::TruncateTo(narrow, bucket), narrow, queue_.data() + queued_);
    queued_ += kLanes;
    if (queued_ == queue_.size()) flush();
  }

  [[gnu::noinline]] void flush() {
    const hn::ScalableTag<std::uint8_t> bytes;
    const std::size_t step = hn::Lanes(bytes);
    while (queued_ % step != 0) queue_[queued_++] = kSkipped;
    const auto count = [&](std::uint8_t bucket) {
      std::size_t found = 0;
      for (std::size_t at = 0; at < queued_; at += step) {
        found += hn::CountTrue(bytes, hn::Eq(hn::LoadU(bytes, queue_.data() + at), hn::Set(bytes, bucket)));
      }
      return found;
    };
    std::size_t left = histogram_ != nullptr ? queued_ - count(kSkipped) : 0;
    for (std::uint8_t bucket = 0; left > 0 && bucket < kSkipped; ++bucket) {
      const std::size_t found = count(bucket);
      histogram_->counts[bucket] += found;
      left -= found;
    }
    queued_ = 0;
  }

 private:
  static constexpr std::uint8_t kSkipped = Histogram::kBuckets;

  Histogram* histogram_;
  std::size_t queued_ = 0;
  std::array<std::uint8_t, 2048> queue_;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read
};
