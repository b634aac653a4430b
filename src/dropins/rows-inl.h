// A call of an op on rows. Highway includes this file once for each instruction set.
#if defined(ULPGATE_DROPINS_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPGATE_DROPINS_ROWS
#undef ULPGATE_DROPINS_ROWS
#else
#define ULPGATE_DROPINS_ROWS
#endif

#include <vector>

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
        weight_buffer_(call.weight.data != nullptr ? classes_ : 0),
        losses_(settings_.reduction != Reduction::none ? rows_ : 0) {
    if (!weight_buffer_.empty()) weight_ = Line<R>{&call.weight, 0, call.weight.strides[0]}.read(weight_buffer_);
    if (settings_.reduction == Reduction::batchmean) divisor_ = rows_;
    if (settings_.reduction == Reduction::mean) find_divisor_of_mean();
  }

  dropins::Status run(const dropins::Threads& threads) {
    share_out<R>(threads, rows_, classes_, kOwnBuffers + Row<R>::kBuffers,
                 [&](std::size_t row, std::span<R> buffers) HWY_ATTR { run_row(row, buffers); });
    write_total<R>(call_, losses_, divisor_);
    return has_stray_target_ ? dropins::Status::stray_target : dropins::Status::done;
  }

 private:
  enum Buffer : std::uint8_t { kLogits, kSecond, kValue, kGradient, kOwnBuffers };

  [[nodiscard]] std::int64_t target(const Position& at) const {
    const std::int64_t offset = at.offset(call_.second);
    return call_.second.format == ULPGATE_INT64 ? static_cast<const std::int64_t*>(call_.second.data)[offset]
                                                : static_cast<const std::int32_t*>(call_.second.data)[offset];
  }

  [[nodiscard]] bool counts(const Position& at) const {
    const auto* mask = static_cast<const std::uint8_t*>(call_.mask.data);
    if (mask != nullptr && mask[at.offset(call_.mask)] == 0) return false;
    return settings_.op != Op::index || target(at) != settings_.ignore_index;
  }

  /// The z-loss's mean is over the rows that count, whatever their weights.
  void find_divisor_of_mean() {
    const bool is_weighted = settings_.op == Op::index && !weight_.empty();
    std::size_t count = 0;
    long double weights = 0;
    for (std::size_t row = 0; row < rows_; ++row) {
      const Position at(call_, row);
      if (!counts(at)) continue;
      ++count;
      if (is_weighted && static_cast<std::size_t>(target(at)) < classes_) weights += weight_[target(at)];
    }
    divisor_ = is_weighted ? weights : count;
    if (is_weighted && count > 0) settings_.z_loss *= static_cast<double>(weights / count);
  }

  void run_row(std::size_t index, std::span<R> buffers) {
    const Position at(call_, index);
    const auto buffer = [&](Buffer k) { return buffers.subspan(k * classes_, classes_); };
    const Line<R> destination = at.line<R>(call_.gradient);
    std::span<R> gradient;
    if (call_.gradient.data != nullptr)
      gradient = call_.gradient.data == call_.logits.data ? buffer(kGradient) : destination.room(buffer(kGradient));
    R loss = 0;
    if (!counts(at)) {
      std::ranges::fill(gradient, 0);
    } else if (settings_.op == Op::index && static_cast<std::size_t>(target(at)) >= classes_) {
      has_stray_target_ = true;
      std::ranges::fill(gradient, loss = std::numeric_limits<R>::quiet_NaN());
    } else {
      const R temperature = call_.temperature.data != nullptr ? at.number<R>(call_.temperature).first()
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
    if (!losses_.empty()) {
      losses_[index] = loss;
    } else if (call_.value.data != nullptr && !is_softmax()) {
      at.number<R>(call_.value).write({&loss, 1});
    }
  }

  [[nodiscard]] bool is_softmax() const { return settings_.op == Op::softmax || settings_.op == Op::log_softmax; }

  void normalise(Row<R>& row, const Position& at, std::span<R> for_upstream, std::span<R> for_value,
                 std::span<R> gradient) const {
    const Line<R> destination = at.line<R>(call_.value);
    const std::span<R> value = call_.value.data != nullptr ? destination.room(for_value) : for_value;
    row.normalise(value, gradient.empty() ? gradient : at.line<R>(call_.upstream).read(for_upstream), gradient);
    if (call_.value.data != nullptr) destination.write(value);
  }

  R loss_of(Row<R>& row, const Position& at, std::span<R> for_second, std::span<R> gradient) const {
    const R upstream = gradient.empty() ? 1 : at.number<R>(call_.upstream).first() / static_cast<R>(divisor_);
    if (settings_.op == Op::entropy) return row.entropy(upstream, gradient);
    if (settings_.op == Op::index) return row.of_target(static_cast<std::size_t>(target(at)), upstream, gradient);
    const std::span<const R> second = at.line<R>(call_.second).read(for_second);
    return settings_.op == Op::soft ? row.of_labels(second, upstream, gradient)
                                    : row.of_teacher(second, upstream, gradient);
  }

  long double divisor_ = 1;
  const dropins::Call& call_;
  dropins::Settings settings_;
  std::size_t classes_;
  std::size_t rows_;
  std::vector<R> weight_buffer_;
  std::span<const R> weight_;
  std::vector<R> losses_;  ///< of each row, if they are to be reduced
  std::atomic<bool> has_stray_target_ = false;
};

}  // namespace ulpgate::highway::HWY_NAMESPACE::detail
HWY_AFTER_NAMESPACE();

#endif
