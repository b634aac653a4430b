// linear_cross_entropy: z = H W' + b, cross-entropy's gradient g of those logits, and g W, g' H and the sum of g.
#pragma once

#include <atomic>

#include "oracles/matrices/softmax.hpp"
#include "oracles/rule/resolved_options.hpp"

namespace ulpgate::oracles {

template <class Real>
class LinearOracle {
 public:
  LinearOracle(const Batch& batch, std::span<const MatrixRule> rules, bool with_gradients)
      : batch_(batch), options_(batch.options), rules_(rules), with_gradients_(with_gradients) {}

  References<Real> run() && {
    losses_ = {rows_, rules_.size()};
    if (with_gradients_) {
      result_.gradients[kLeft] = {rows_ * depth_, rules_.size()};
      result_.gradients[kRight] = {classes_ * depth_, rules_.size()};
      result_.gradients[kBias] = {bias_.size(), rules_.size()};
    }
    const std::size_t step = term_by_term_ ? rows_ : std::max<std::size_t>(1, (1U << 22U) / classes_);
    for (std::size_t first = 0; first < rows_; first += step) add_block(first, std::min(step, rows_ - first));
    if (with_gradients_) allow_late_scaling();
    result_.output = options_.reduces() ? total() : losses_;
    settle_what_is_not_finite();
    return std::move(result_);
  }

 private:
  using View = MatrixView<Real>;

  struct Block {
    std::size_t first;
    FirstProduct<Real> logits;
    Matrix<Real> gradient;
    std::vector<Matrix<Real>> errors;  ///< of the gradient, for each rule
  };

  /// The loss of a row is sum(y l), for these weighted and smoothed labels y.
  struct Labels {
    std::size_t hot;
    std::vector<Real> y;
    Real total;
  };

  void add_block(std::size_t first, std::size_t count) {
    Block block{first, {hidden_, first, count, weight_, rules_[0].u, term_by_term_}, {count, classes_}};
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) block.errors.emplace_back(count, classes_);
    in_runs_of_rows(count, classes_, [&](std::size_t from, std::size_t end) {
      InexactSoftmax<Real> softmax(classes_);
      Labels labels{0, std::vector<Real>(classes_), 0};
      for (std::size_t r = from; r < end; ++r) add_row(block, r, softmax, labels);
    });
    if (!with_gradients_) return;

    Matrix<Real> ones(count, 1);
    std::ranges::fill(ones.all(), 1);
    const View g = block.gradient;
    const auto of_hidden = [&](std::vector<Real>& all) { return View{all.data(), rows_, depth_}.block(first, count); };
    const auto of_weight = [&](std::vector<Real>& all) { return View{all.data(), classes_, depth_}; };
    const auto of_bias = [&](std::vector<Real>& all) { return View{all.data(), classes_, 1}; };
    auto& [dh, dw, unused, db] = result_.gradients;
    add_product(g, View(weight_.exact), of_hidden(dh.exact));
    add_product(g.transposed(), hidden_.exact.block(first, count), of_weight(dw.exact));
    if (!bias_.empty()) add_product(g.transposed(), View(ones), of_bias(db.exact));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const LaterProduct<Real> product{rules_[rule], term_by_term_};
      const View dg = block.errors[rule];
      std::vector<Real> at_targets(count);
      const auto swap_at_targets = [&] {
        for (std::size_t r = 0; r < count && !rules_[rule].is_demanding; ++r) {
          if (!batch_.is_ignored(first + r)) std::swap(at_targets[r], g(r, target_of(first + r)));
        }
      };
      // Usual code may multiply the softmax and the label apart, so a confident row's sums hold a term of their size.
      for (std::size_t r = 0; r < count && divisor_.parts[0] != 0; ++r) {
        if (batch_.is_ignored(first + r)) continue;
        const Real size = abs(g(r, target_of(first + r)));
        at_targets[r] = std::max<Real>(size, class_weight(target_of(first + r)) * abs(factor_of(first + r)) - size);
      }
      swap_at_targets();
      product.carry(g, dg, weight_.size, classes_, of_hidden(dh.allowances[rule]));
      product.carry(g.transposed(), dg.transposed(), hidden_.size.block(first, count), rows_,
                    of_weight(dw.allowances[rule]));
      if (!bias_.empty()) product.carry(g.transposed(), dg.transposed(), ones, rows_, of_bias(db.allowances[rule]));
      swap_at_targets();
    }
  }

  [[nodiscard]] double bias(std::size_t k) const { return bias_.empty() || std::isnan(bias_[k]) ? 0 : bias_[k]; }
  [[nodiscard]] std::size_t target_of(std::size_t row) const { return static_cast<std::size_t>(batch_.targets[row]); }
  [[nodiscard]] double class_weight(std::size_t k) const { return options_.weight.empty() ? 1 : options_.weight[k]; }
  [[nodiscard]] double upstream(std::size_t row) const {
    return batch_.matrices.numbers[kUpstream][options_.reduces() ? 0 : row];
  }
  [[nodiscard]] Real logit(const Block& block, std::size_t r, std::size_t k) const {
    return block.logits.exact(r, k) + bias(k);
  }

  /// The products may be added to the bias one by one.
  [[nodiscard]] Real error_of_logit(const Block& block, std::size_t r, std::size_t k, const MatrixRule& rule) const {
    Real error = block.logits.error(r, k, temperature_ != 1 && cap_.cap == 0 ? 2 * rule.w : rule.w) + rule.tiny;
    if (bias_.empty()) return error;
    const double size = std::abs(bias(k));
    return error + (temperature_ != 1 ? 2 : 1) * rule.w * size +
           4 * std::min<Real>(hidden_.terms[block.first + r] * rule.u * size, block.logits.size(r, k));
  }

  void set_labels(std::size_t hot, Labels& labels) const {
    const bool to_others = options_.has(Option::smoothing_over);
    const Real share = Real(smoothing_) / static_cast<double>(std::max<std::size_t>(classes_ - (to_others ? 1 : 0), 1));
    labels.y[labels.hot] = 0;
    for (std::size_t k = 0; smoothing_ > 0 && k < classes_; ++k) labels.y[k] = class_weight(k) * share;
    labels.total = labels.y[hot] = class_weight(hot) * (1 - Real(smoothing_) + (to_others ? Real(0) : share));
    for (std::size_t k = 0; smoothing_ > 0 && k < classes_; ++k) labels.total += k == hot ? Real(0) : labels.y[k];
    labels.hot = hot;
  }

  void add_row(Block& block, std::size_t r, InexactSoftmax<Real>& softmax, Labels& labels) {
    const std::size_t row = block.first + r;
    for (std::size_t k = 0; k < classes_; ++k) {
      softmax.x[k] = cap_(logit(block, r, k));
      if (temperature_ != 1) softmax.x[k] /= temperature_;
    }
    if (!softmax.normalise() || may_overflow(block, r, softmax)) {
      is_outside_rule_ = true;
      return;
    }
    if (batch_.is_ignored(row) || divisor_.parts[0] == 0) return;
    set_labels(target_of(row), labels);

    Real loss = 0;
    const std::span<Real> g = block.gradient.row(r);
    for (std::size_t k = 0; k < classes_; ++k) {
      if (labels.y[k] != 0) loss += labels.y[k] * softmax.l[k];
      g[k] = softmax.q[k] * labels.total - labels.y[k];
    }
    make_zero_sum(g, softmax.top);
    losses_.exact[row] = loss + z_loss_ * softmax.lse * softmax.lse;
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const MatrixRule& units = rules_[rule];
      for (std::size_t k = 0; k < classes_; ++k) {
        softmax.dx[k] =
            softmax.is_live(k) ? cap_.error(logit(block, r, k), error_of_logit(block, r, k, units), units) : Real(0);
        if (temperature_ != 1)
          softmax.dx[k] = softmax.dx[k] / temperature_ + (cap_.cap > 0 ? units.w * abs(softmax.x[k]) : Real(0));
      }
      softmax.allow(units, true);
      losses_.allowances[rule][row] = error_of_loss(softmax, labels, loss, units);
      if (with_gradients_) allow_gradient(block, r, softmax, labels, units, block.errors[rule].row(r));
    }
    const Real factor = factor_of(row);
    for (std::size_t k = 0; k < classes_; ++k) {
      if (z_loss_ > 0) g[k] += 2 * z_loss_ * softmax.lse * softmax.q[k];
      g[k] *= cap_.cap > 0 ? Real(factor * cap_.slope(logit(block, r, k))) : factor;
    }
  }

  [[nodiscard]] Real factor_of(std::size_t row) const { return upstream(row) / divided_by_ / temperature_; }

  [[nodiscard]] bool may_overflow(const Block& block, std::size_t r, const InexactSoftmax<Real>& softmax) const {
    const double room = rules_[0].too_large;
    if (std::ranges::max(block.logits.size.row(r)) * std::max(1.0, 1 / temperature_) > room) return true;
    if (abs(softmax.x[softmax.top]) > room) return true;
    if (gain_ == 1 && z_loss_ == 0 && smoothing_ == 0 && cap_.cap == 0) return false;
    Real span = 0;
    for (std::size_t k = 0; k < classes_; ++k) span = std::max<Real>(span, softmax.is_live(k) ? softmax.l[k] : Real(0));
    const Real squared = z_loss_ > 0 ? Real(softmax.lse * softmax.lse * std::max<Real>(z_loss_, 1)) : Real(0);
    const double pulled = std::abs(upstream(block.first + r)) * gain_ * std::max(1.0, cap_.cap);
    return span * gain_ > room || squared > room || pulled > room ||
           (smoothing_ > 0 &&
            span * gain_ * static_cast<double>(classes_) > batch_.format->accumulator().largest() / 2);
  }

  /// Rounding 1 - smoothing loses u, however small the label is.
  [[nodiscard]] Real error_of_label(const Labels& labels, std::size_t k, const MatrixRule& rule) const {
    return 2 * rule.w * (k == labels.hot ? Real(class_weight(k) + labels.y[k]) : labels.y[k]) + gain_ * rule.tiny;
  }

  [[nodiscard]] Real error_of_loss(const InexactSoftmax<Real>& softmax, const Labels& labels, const Real& loss,
                                   const MatrixRule& rule) const {
    if (!(loss < kInfinity) || (smoothing_ > 0 && softmax.live < classes_) || !softmax.is_live(labels.hot))
      return kInfinity;
    const std::size_t top = softmax.top;
    Real at_top = softmax.dl[top];
    if (rule.is_demanding) {
      Real others = order_of<Real>(classes_, rule.u, [&](std::size_t k) { return k == top ? Real(0) : softmax.q[k]; });
      for (std::size_t k = 0; k < classes_; ++k) others += k == top ? Real(0) : softmax.dq[k];
      at_top = std::min<Real>(at_top, others / softmax.q[top]);
    }
    Real error = options_.weight.empty() && smoothing_ == 0 ? Real(0) : Real(rule.w * loss + gain_ * rule.tiny);
    for (std::size_t k = 0; k < classes_; ++k) {
      if (labels.y[k] != 0) error += labels.y[k] * (k == top ? at_top : softmax.dl[k]);
      if (smoothing_ > 0) error += error_of_label(labels, k, rule) * softmax.l[k];
    }
    // Fused code sums the logits themselves, and takes that from the lse.
    if (smoothing_ > 0)
      error += order_of<Real>(classes_, rule.u,
                              [&](std::size_t k) { return Real(labels.y[k] * (softmax.l[k] + abs(softmax.x[k]))); });
    if (z_loss_ == 0) return error;
    const Real size = abs(softmax.lse);
    return error + z_loss_ * softmax.dlse * (2 * size + softmax.dlse) + rule.w * (loss + 2 * z_loss_ * size * size);
  }

  void allow_gradient(const Block& block, std::size_t r, const InexactSoftmax<Real>& softmax, const Labels& labels,
                      const MatrixRule& rule, std::span<Real> dg) const {
    const std::span<const Real> g = block.gradient.row(r);
    Real of_total =
        smoothing_ > 0 ? order_of<Real>(classes_, rule.u, [&](std::size_t k) { return labels.y[k]; }) : Real(0);
    Real of_others = 0;
    for (std::size_t k = 0; k < classes_; ++k) {
      if (smoothing_ > 0) of_total += error_of_label(labels, k, rule);
      if (k != labels.hot) of_others += softmax.dq[k] + rule.w * softmax.q[k];
    }
    for (std::size_t k = 0; k < classes_; ++k) {
      dg[k] = softmax.dq[k] * labels.total + (k == labels.hot ? Real(labels.y[k] * of_others) : Real(0));
      if (smoothing_ > 0) dg[k] += softmax.q[k] * of_total + error_of_label(labels, k, rule);
      if (softmax.q[k] + softmax.dq[k] > rule.too_large) dg[k] = kInfinity;
    }
    allow_zero_sum(g, dg, softmax.top, rule);

    const Real pull = 2 * z_loss_ * softmax.lse;
    const Real of_pull = 2 * z_loss_ * softmax.dlse + rule.w * abs(pull) * (2 + abs(softmax.lse));
    const Real factor = abs(factor_of(block.first + r));
    const bool is_scaled = divided_by_ != 1 || temperature_ != 1 || !options_.weight.empty() || cap_.cap > 0;
    // A fused forward pass keeps the gradient before the upstream one is known, and there it may underflow.
    const double late = rule.tiny * gain_ * std::max(1.0, std::abs(upstream(block.first + r)));
    const double underflow = is_scaled ? late : rule.tiny;
    // So may a partial product of the z-loss's term, before the lse or the coefficient magnifies it.
    const Real late_lse = std::max<Real>(1, abs(softmax.lse));
    const Real most_flushed = late * std::max<Real>(1, 2 * z_loss_);
    for (std::size_t k = 0; k < classes_; ++k) {
      const Real entry = z_loss_ > 0 ? Real(abs(g[k]) + abs(pull) * softmax.q[k]) : Real(abs(g[k]));
      if (z_loss_ > 0) dg[k] += softmax.dq[k] * (abs(pull) + of_pull) + softmax.q[k] * of_pull + rule.w * entry;
      if (is_scaled) dg[k] += (rule.w + divisor_.error) * entry;
      if (cap_.cap > 0)
        dg[k] = cap_.error_behind(entry, dg[k], logit(block, r, k), error_of_logit(block, r, k, rule), rule);
      dg[k] = (factor != 0 || dg[k] == kInfinity ? Real(dg[k] * factor) : Real(0)) + underflow;
      if (z_loss_ > 0) dg[k] += late_lse * std::min<Real>(most_flushed, 2 * z_loss_ * factor * softmax.q[k]);
    }
  }

  /// The products too may be made before the upstream gradient and the divisor are applied, and underflow or overflow
  /// then.
  void allow_late_scaling() {
    double all = 0;
    for (std::size_t r = 0; r < (options_.reduces() ? 1 : rows_); ++r) all += std::abs(upstream(r));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const double tiny = rules_[rule].tiny;
      for (std::size_t at = 0; at < rows_ * depth_; ++at)
        result_.gradients[kLeft].allowances[rule][at] += tiny * std::abs(upstream(at / depth_));
      for (const Slot slot : {kRight, kBias}) {
        for (Real& allowance : result_.gradients[slot].allowances[rule]) allowance += tiny * all;
      }
    }
    for (const Slot slot : {kLeft, kRight, kBias}) {
      TensorReference<Real>& gradient = result_.gradients[slot];
      for (std::size_t at = 0; at < gradient.exact.size() && (slot == kLeft || options_.reduces()); ++at) {
        const Real factor = abs(factor_of(slot == kLeft ? at / depth_ : 0));
        if (factor < 1 && abs(gradient.exact[at]) > factor * rules_[0].too_large) gradient.leave_unjudged(at, 1);
      }
    }
  }

  /// The rows' allowances, their sum in any order, and a step for the division, which may be done to each row.
  [[nodiscard]] TensorReference<Real> total() const {
    TensorReference<Real> total(1, rules_.size());
    Real sum = 0;
    for (const Real& loss : losses_.exact) sum += loss;
    total.exact[0] = sum / divided_by_;
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const MatrixRule& units = rules_[rule];
      Real error = order_of<Real>(rows_, units.u, [&](std::size_t r) { return losses_.exact[r]; }) +
                   (units.w + divisor_.error) * sum;
      for (const Real& of_row : losses_.allowances[rule]) error += of_row;
      total.allowances[rule][0] = error / divided_by_ + units.tiny * static_cast<double>(rows_);
    }
    if (divisor_.parts[0] == 0 || std::ranges::max(losses_.exact) > rules_[0].too_large ||
        sum > batch_.format->accumulator().largest() / 2)
      total.leave_unjudged();
    return total;
  }

  void settle_what_is_not_finite() {
    const auto is_nan = [](double x) { return std::isnan(x); };
    const bool spoils_every_row = weight_.has_any_nan || std::ranges::any_of(bias_, is_nan);
    const bool has_no_answer = is_outside_rule_ || std::max(hidden_.largest, weight_.largest) == kInfinity ||
                               (cap_.cap > 0 && std::ranges::any_of(bias_, [](double x) { return std::isinf(x); })) ||
                               (divisor_.parts[0] == 0 && !batch_.is_all_ignored());
    auto& [dh, dw, unused, db] = result_.gradients;
    if (has_no_answer || spoils_every_row || hidden_.has_any_nan) {
      for (auto* sums : {&dw, &db, options_.reduces() ? &result_.output : &db}) sums->leave_unjudged();
    }
    for (std::size_t r = 0; r < rows_; ++r) {
      if (!has_no_answer && !spoils_every_row && !hidden_.has_nan[r]) continue;
      dh.leave_unjudged(r * depth_, depth_);
      if (!options_.reduces()) result_.output.leave_unjudged(r, 1);
      // Code may skip what has no weight, so a NaN there need not spread.
      if (has_no_answer || batch_.is_ignored(r) || std::ranges::count(options_.weight, 0.0) != 0 || classes_ == 1)
        continue;
      result_.output.demand_nan(options_.reduces() ? 0 : r, 1);
      if (upstream(r) != 0) dh.demand_nan(r * depth_, depth_);
    }
    result_.judged_logits = has_no_answer ? 0 : batch_.call_logits();
  }

  const Batch& batch_;
  const Options& options_;
  std::span<const MatrixRule> rules_;
  bool with_gradients_;
  std::size_t rows_ = batch_.rows;
  std::size_t classes_ = batch_.classes;
  std::size_t depth_ = batch_.matrices.depth;
  bool term_by_term_ = is_judged_term_by_term(batch_);
  Factor<Real> hidden_{batch_.matrices.numbers[kLeft], rows_, depth_};
  Factor<Real> weight_{batch_.matrices.numbers[kRight], classes_, depth_};
  std::span<const double> bias_ = batch_.matrices.numbers[kBias];
  SoftCap<Real> cap_{options_[Option::softcap]};
  double temperature_ = options_[Option::temperature];
  double smoothing_ = options_[Option::label_smoothing];
  Divisor divisor_{batch_};
  Real divided_by_ = divisor_.parts[0] > 0 ? Real(Real(divisor_.parts[0]) + divisor_.parts[1]) : Real(1);
  /// Whatever the weights, it is divided by the number of rows.
  Real z_loss_ = options_[Option::z_loss] * divided_by_ / std::max(divisor_.of_z_loss, 1.0);
  /// The most by which the options magnify an underflow.
  double gain_ = std::max(1.0, 1 / temperature_) *
                 (options_.weight.empty() ? 1 : std::max(1.0, std::ranges::max(options_.weight))) /
                 (divisor_.parts[0] > 0 ? std::min(1.0, divisor_.parts[0]) : 1);

  TensorReference<Real> losses_;
  References<Real> result_;
  std::atomic<bool> is_outside_rule_ = false;
};

}  // namespace ulpgate::oracles
