// A call of an op on rows. Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_ROWS
#undef ULPGATE_DROPINS_ROWS
#else
#define ULPGATE_DROPINS_ROWS
#endif

#include <vector>

#include "src/dropins/across-inl.h"
#include "src/dropins/options-inl.h"
#include "src/dropins/parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpgate::highway::HWY_NAMESPACE::detail {

template <class R>
class Rows {
 public:
  explicit Rows(const dropins::Call& call)
      : call_(call),
        settings_(call.settings),
        classes_(call.shape[call.axes + settings_.axis]),
        rows_(size_of(call) / classes_),
        strip_(length_of_strip(call)),
        weight_buffer_(call.weight.data != nullptr ? classes_ : 0),
        losses_(settings_.reduction != Reduction::none ? rows_ : 0) {
    if (!weight_buffer_.empty()) weight_ = Line<R>{&call.weight, 0, call.weight.strides[0]}.read(weight_buffer_);
    if (settings_.reduction == Reduction::batchmean) divisor_ = rows_;
    if (settings_.reduction == Reduction::mean) find_divisor_of_mean();
  }

  dropins::Status run(const dropins::Threads& threads) {
    if (is_faster_across_rows()) {
      const std::size_t tiles = (strip_ + kTile - 1) / kTile;
      share_out<R>(threads, rows_ / strip_ * tiles, kTile * classes_, 1,
                   [&](std::size_t tile, std::span<R> buffers) HWY_ATTR {
                     const std::size_t start = tile % tiles * kTile;
                     run_tile(tile / tiles * strip_ + start, std::min(kTile, strip_ - start), buffers);
                   });
    } else {
      share_out<R>(threads, rows_, classes_, kOwnBuffers + Row<R>::kBuffers,
                   [&](std::size_t row, std::span<R> buffers) HWY_ATTR { run_row(row, buffers); });
    }
    write_total<R>(call_, losses_, divisor_);
    return has_stray_target_ ? dropins::Status::stray_target : dropins::Status::done;
  }

 private:
  static constexpr R kNaN = std::numeric_limits<R>::quiet_NaN();
  static constexpr std::size_t kTile = 64;
  enum Buffer : std::uint8_t { kLogits, kSecond, kValue, kGradient, kOwnBuffers };

  /// In JAX, padding often has a target that is no class, and the caller discards its loss.
  static R gradient_of_stray(R upstream) { return upstream == 0 ? 0 : kNaN; }

  /// A strip is the rows along the last axis that is not that of the classes.
  static std::size_t length_of_strip(const dropins::Call& call) {
    return call.axes == 1 ? 1 : call.shape[call.axes - (call.settings.axis == -1 ? 2 : 1)];
  }

  /// Tells the rows of a strip apart, from one of them on.
  struct Targets {
    Targets(const dropins::Call& call, const Position& at)
        : call(call), mask(at.numbers<R>(call.mask)), indices(at.numbers<R>(call.second)) {}

    [[nodiscard]] std::int64_t index(std::size_t k) const {
      return call.second.format == ULPGATE_INT64 ? indices.template integer<std::int64_t>(k)
                                                 : indices.template integer<std::int32_t>(k);
    }
    /// Beyond every class if it is negative.
    [[nodiscard]] std::size_t operator[](std::size_t k) const { return static_cast<std::size_t>(index(k)); }

    [[nodiscard]] bool counts(std::size_t k) const {
      if (call.mask.data != nullptr && mask.template integer<std::uint8_t>(k) == 0) return false;
      return call.settings.op != Op::index || index(k) != call.settings.ignore_index;
    }

    const dropins::Call& call;
    Line<R> mask;
    Line<R> indices;
  };

  /// The z-loss's mean is over the rows that count, whatever their weights.
  void find_divisor_of_mean() {
    const bool is_weighted = settings_.op == Op::index && !weight_.empty();
    std::size_t count = 0;
    long double weights = 0;
    for (std::size_t first = 0; first < rows_; first += strip_) {
      const Targets targets(call_, Position(call_, first));
      for (std::size_t k = 0; k < strip_; ++k) {
        if (!targets.counts(k)) continue;
        ++count;
        if (is_weighted && targets[k] < classes_) weights += weight_[targets[k]];
      }
    }
    divisor_ = is_weighted ? weights : count;
    if (is_weighted && count > 0) settings_.z_loss *= static_cast<double>(weights / count);
  }

  /// As for images, whose classes are a whole plane apart, and for classifiers with few classes.
  [[nodiscard]] bool is_faster_across_rows() const {
    const bool is_plain = settings_.label_smoothing == 0 && settings_.temperature == 1 && settings_.softcap == 0 &&
                          settings_.z_loss == 0 && call_.temperature.data == nullptr;
    const bool is_packed = call_.logits.strides[call_.axes + settings_.axis] == 1;
    return settings_.op == Op::index && is_plain && strip_ >= 8 && classes_ <= (is_packed ? 32 : 1024);
  }

  /// At most kTile rows of one strip. `buffers` has room for as many times the classes.
  void run_tile(std::size_t first, std::size_t rows, std::span<R> buffers) {
    const Position at(call_, first);
    const Targets targets(call_, at);
    const auto column = [&](std::size_t k) { return buffers.subspan(k * rows, rows); };
    for (std::size_t k = 0; k < classes_; ++k) at.column<R>(call_.logits, k).copy_to(column(k));
    std::array<R, kTile> indices{};
    std::array<R, kTile> weights{};
    std::array<R, kTile> results{};
    const std::span<R> factors = std::span(results).first(rows);
    if (call_.gradient.data != nullptr) at.numbers<R>(call_.upstream).copy_to(factors);
    for (std::size_t k = 0; k < rows; ++k) {
      const bool is_class = targets[k] < classes_;
      indices[k] = is_class ? static_cast<R>(targets.index(k)) : 0;
      weights[k] = !is_class ? kNaN : weight_.empty() ? 1 : weight_[targets[k]];
      factors[k] = is_class ? factors[k] / static_cast<R>(divisor_) * weights[k] : gradient_of_stray(factors[k]);
      if (!is_class && targets.counts(k)) has_stray_target_ = true;
    }
    cross_entropy_across_rows<R>(buffers.first(classes_ * rows), std::span(indices).first(rows), factors);
    for (std::size_t k = 0; k < rows; ++k) {
      results[k] = targets.counts(k) ? results[k] * weights[k] : 0;
      for (std::size_t entry = 0; !targets.counts(k) && entry < classes_; ++entry) column(entry)[k] = 0;
    }
    for (std::size_t k = 0; call_.gradient.data != nullptr && k < classes_; ++k)
      at.column<R>(call_.gradient, k).write(column(k));
    write_losses(at, first, factors);
  }

  void write_losses(const Position& at, std::size_t first, std::span<const R> losses) {
    if (!losses_.empty()) {
      std::ranges::copy(losses, &losses_[first]);
    } else if (call_.value.data != nullptr) {
      at.numbers<R>(call_.value).write(losses);
    }
  }

  void run_row(std::size_t index, std::span<R> buffers) {
    const Position at(call_, index);
    const auto buffer = [&](Buffer k) { return buffers.subspan(k * classes_, classes_); };
    const Line<R> destination = at.line<R>(call_.gradient);
    std::span<R> gradient;
    if (call_.gradient.data != nullptr)
      gradient = call_.gradient.data == call_.logits.data ? buffer(kGradient) : destination.room(buffer(kGradient));
    R loss = 0;
    if (const Targets targets(call_, at); !targets.counts(0)) {
      std::ranges::fill(gradient, 0);
    } else if (settings_.op == Op::index && targets[0] >= classes_) {
      has_stray_target_ = true;
      loss = kNaN;
      if (!gradient.empty()) std::ranges::fill(gradient, gradient_of_stray(at.numbers<R>(call_.upstream).first()));
    } else {
      const R temperature = call_.temperature.data != nullptr ? at.numbers<R>(call_.temperature).first()
                                                              : static_cast<R>(settings_.temperature);
      Row<R> row(settings_, temperature, weight_, at.line<R>(call_.logits).read(buffer(kLogits)),
                 buffers.subspan(kOwnBuffers * classes_));
      if (is_softmax()) {
        normalise(row, at, buffer(kSecond), buffer(kValue), gradient);
      } else {
        loss = loss_of(row, at, buffer(kSecond), gradient);
      }
    }
    if (!gradient.empty()) destination.write(gradient);
    if (!is_softmax()) write_losses(at, index, {&loss, 1});
  }

  [[nodiscard]] bool is_softmax() const {
    return settings_.op == Op::softmax || settings_.op == Op::log_softmax || settings_.op == Op::softmax_of_value;
  }

  void normalise(Row<R>& row, const Position& at, std::span<R> for_upstream, std::span<R> for_value,
                 std::span<R> gradient) const {
    const Line<R> destination = at.line<R>(call_.value);
    const std::span<R> value = call_.value.data != nullptr ? destination.room(for_value) : for_value;
    row.normalise(value, gradient.empty() ? gradient : at.line<R>(call_.upstream).read(for_upstream), gradient);
    if (call_.value.data != nullptr) destination.write(value);
  }

  R loss_of(Row<R>& row, const Position& at, std::span<R> for_second, std::span<R> gradient) const {
    const R upstream = gradient.empty() ? 1 : at.numbers<R>(call_.upstream).first() / static_cast<R>(divisor_);
    if (settings_.op == Op::entropy) return row.entropy(upstream, gradient);
    if (settings_.op == Op::index) return row.of_target(Targets(call_, at)[0], upstream, gradient);
    const std::span<const R> second = at.line<R>(call_.second).read(for_second);
    return settings_.op == Op::soft ? row.of_labels(second, upstream, gradient)
                                    : row.of_teacher(second, upstream, gradient);
  }

  long double divisor_ = 1;
  const dropins::Call& call_;
  dropins::Settings settings_;
  std::size_t classes_;
  std::size_t rows_;
  std::size_t strip_;
  std::vector<R> weight_buffer_;
  std::span<const R> weight_;
  std::vector<R> losses_;  ///< of each row, if they are to be reduced
  std::atomic<bool> has_stray_target_ = false;
};

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
