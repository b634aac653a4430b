// Attention of one key head's group of queries: q = softmax(s Q K' + mask) and O = q V; and with c = dO V' and
// g = q (c - sum(q c)), the gradients s g K, s g' Q and q' dO. A sink is one more key, which is 0 and has no value.
#pragma once

#include <atomic>
#include <numbers>

#include "oracles/matrices/softmax.hpp"

namespace ulpgate::oracles {

template <class Real>
class AttentionOracle {
 public:
  /// `key_head` counts through the whole batch.
  AttentionOracle(const Batch& batch, std::size_t key_head, std::span<const MatrixRule> rules, References<Real>& result)
      : batch_(batch), key_head_(key_head), rules_(rules), result_(result) {}

  /// Writes its own part of the result. Returns whether that is judged.
  bool run() && {
    const std::size_t step = term_by_term_ ? rows_ : std::max<std::size_t>(16, (1U << 17U) / width_);
    for (std::size_t first = 0; first < rows_; first += step) add_block(first, std::min(step, rows_ - first));
    if (with_gradients_) finish_gradients();
    return settle_what_is_not_finite();
  }

 private:
  using View = MatrixView<Real>;

  struct Row {
    std::size_t top = 0;
    std::size_t visible = 0;
    bool sees_nan_key = false;
    std::vector<std::size_t> nan_values;  ///< the keys with a NaN in their value that it gives weight
  };

  /// What one rule makes of a block's probabilities.
  struct Errors {
    Errors(std::size_t rows, std::size_t width) : high(rows, width), rounded(rows, width), dq(rows, width) {}
    Matrix<Real> high, rounded, dq;
  };

  struct Block {
    std::size_t first, count;
    FirstProduct<Real> scores;
    Matrix<Real> q;
    std::vector<Errors> errors;
  };

  [[nodiscard]] Factor<Real> factor(Slot slot, std::size_t rows, std::size_t padded_rows, std::size_t columns) const {
    return {std::span(batch_.matrices.numbers[slot]).subspan(key_head_ * rows * columns, rows * columns), padded_rows,
            columns};
  }
  [[nodiscard]] View rows_of(std::vector<Real>& all, const Block& block, std::size_t columns) const {
    return {&all[(key_head_ * rows_ + block.first) * columns], block.count, columns};
  }
  [[nodiscard]] std::size_t head_of(std::size_t row) const {
    return key_head_ * batch_.matrices.group + row / batch_.rows;
  }

  void add_block(std::size_t first, std::size_t count) {
    Block block{first, count, {query_, first, count, key_, rules_[0].u, term_by_term_}, {count, width_}};
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) block.errors.emplace_back(count, width_);
    in_runs_of_rows(count, width_, [&](std::size_t from, std::size_t end) {
      InexactSoftmax<Real> softmax(width_);
      std::vector<double> added(width_);
      for (std::size_t r = from; r < end; ++r) add_row(block, r, softmax, added);
    });
    add_product(View(block.q), View(value_.exact), rows_of(result_.output.exact, block, value_depth_));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      LaterProduct<Real>{rules_[rule], term_by_term_}.carry(
          block.errors[rule].high, block.errors[rule].rounded, value_.size, width_,
          rows_of(result_.output.allowances[rule], block, value_depth_));
    }
    if (with_gradients_) add_gradients(block);
  }

  /// What is added to each score of a row: -inf for a hidden key, and the sink's logit last.
  void set_added(std::size_t row, std::vector<double>& added) {
    const auto [first, end] = keys_in_reach(batch_, row % batch_.rows);
    const auto mask = mask_row(batch_, head_of(row), row % batch_.rows);
    const bool is_boolean = batch_.options.mask_type() == MaskType::boolean;
    std::ranges::fill(added, -kInfinity);
    for (std::size_t k = first; k < end; ++k)
      added[k] = mask.empty() ? 0 : !is_boolean ? mask[k] : mask[k] != 0 ? 0 : -kInfinity;
    if (width_ > keys_) added[keys_] = batch_.matrices.numbers[kSinks][head_of(row) % batch_.matrices.heads()];
    for (double& x : added) {
      if (x < kInfinity) continue;
      x = 0;
      is_outside_rule_ = true;
    }
  }

  [[nodiscard]] Real error_of_score(const Block& block, std::size_t r, std::size_t k, const MatrixRule& rule) const {
    // A scaled query or key may be rounded to the format, and underflow there.
    const Real underflow = rule.tiny * (1 + query_.row_sizes[block.first + r] + key_.row_sizes[k]);
    return scale_ * (block.scores.error(r, k, rule.w) + underflow) + rule.tiny;
  }

  void add_row(Block& block, std::size_t r, InexactSoftmax<Real>& softmax, std::vector<double>& added) {
    const std::size_t row = block.first + r;
    const std::size_t at = key_head_ * rows_ + row;
    const auto score = [&](std::size_t k) { return Real(scale_ * block.scores.exact(r, k)); };
    set_added(row, added);
    for (std::size_t k = 0; k < width_; ++k)
      softmax.x[k] = added[k] > -kInfinity ? Real(cap_(score(k)) + added[k]) : Real(-kInfinity);
    if (std::ranges::max(block.scores.size.row(r)) * std::max<Real>(1, scale_) > room_) is_outside_rule_ = true;
    if (!softmax.normalise()) return;
    if (abs(softmax.x[softmax.top]) > room_) is_outside_rule_ = true;
    Row& facts = facts_[row] = {softmax.top, softmax.live - (width_ > keys_ && softmax.is_live(keys_) ? 1 : 0)};
    for (std::size_t k = 0; (key_.has_any_nan || value_.has_any_nan) && k < keys_; ++k) {
      facts.sees_nan_key = facts.sees_nan_key || (key_.has_nan[k] && softmax.is_live(k));
      if (value_.has_nan[k] && softmax.q[k] > 0.01) facts.nan_values.push_back(k);
    }
    std::ranges::copy(softmax.q, block.q.row(r).begin());
    result_.lse.exact[at] = softmax.lse / log_of_base_;
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const MatrixRule& units = rules_[rule];
      for (std::size_t k = 0; k < width_; ++k) {
        softmax.dx[k] =
            !softmax.is_live(k)
                ? Real(0)
                : Real(cap_.error(score(k), error_of_score(block, r, k, units), units) + units.w * std::abs(added[k]));
      }
      softmax.allow(units, false);
      result_.lse.allowances[rule][at] = softmax.dlse / log_of_base_;
      allow_shift(softmax, rows_of(result_.output.allowances[rule], block, value_depth_).row(r));
      Errors& errors = block.errors[rule];
      std::ranges::copy(softmax.high, errors.high.row(r).begin());
      std::ranges::copy(softmax.rounded, errors.rounded.row(r).begin());
      std::ranges::copy(softmax.dq, errors.dq.row(r).begin());
    }
  }

  /// The scores' errors only move probability, and so move the output by at most sum(shifted |V - V at the top|).
  void allow_shift(InexactSoftmax<Real>& softmax, std::span<Real> allowances) const {
    const std::span<const Real> top = value_.exact.row(softmax.top);
    for (std::size_t k = 0; k < width_; ++k) {
      const Real shifted = softmax.shifted[k];
      if (shifted == 0) continue;
      if (!term_by_term_) {
        softmax.rounded[k] += shifted;
        softmax.rounded[softmax.top] += shifted;
        continue;
      }
      const std::span<const Real> own = value_.exact.row(k);
      for (std::size_t d = 0; d < value_depth_; ++d) allowances[d] += shifted * abs(own[d] - top[d]);
    }
  }

  void add_gradients(Block& block) {
    const FirstProduct<Real> c(upstream_, block.first, block.count, value_, rules_[0].u, term_by_term_);
    Matrix<Real> g(block.count, width_);
    in_runs_of_rows(block.count, width_, [&](std::size_t from, std::size_t end) {
      for (std::size_t r = from; r < end; ++r) add_gradient_of_scores(block, c, r, g.row(r));
    });
    const auto of_keys = [&](std::vector<Real>& all) { return View{all.data(), width_, all.size() / width_}; };
    const auto own = [&](const Matrix<Real>& all) { return all.block(block.first, block.count); };
    TensorReference<Real>& of_query = result_.gradients[kLeft];
    add_product(View(g), View(key_.exact), rows_of(of_query.exact, block, depth_));
    add_product(g.transposed(), own(query_.exact), of_keys(of_key_.exact));
    add_product(block.q.transposed(), own(upstream_.exact), of_keys(of_value_.exact));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const LaterProduct<Real> product{rules_[rule], term_by_term_};
      const View dg = block.errors[rule].rounded;
      product.carry(g, dg, key_sizes_, width_, rows_of(of_query.allowances[rule], block, depth_));
      product.carry(g.transposed(), dg.transposed(), own(query_sizes_), rows_, of_keys(of_key_.allowances[rule]));
      product.carry(block.q.transposed(), block.errors[rule].dq.transposed(), own(upstream_.size), rows_,
                    of_keys(of_value_.allowances[rule]));
    }
  }

  /// Its errors take the place of `rounded`.
  void add_gradient_of_scores(Block& block, const FirstProduct<Real>& c, std::size_t r, std::span<Real> g) {
    const std::size_t top = facts_[block.first + r].top;
    const std::span<const Real> q = block.q.row(r);
    const std::span<const Real> size = c.size.row(r);
    const auto score = [&](std::size_t k) { return Real(scale_ * block.scores.exact(r, k)); };
    if (std::ranges::max(size) > room_) is_outside_rule_ = true;
    Real mean = 0;
    Real mean_size = 0;
    Real largest_size = 0;
    Real all_sizes = 0;
    for (std::size_t k = 0; k < width_; ++k) {
      g[k] = c.exact(r, k) - c.exact(r, top);
      mean += q[k] * g[k];
      mean_size += q[k] * size[k];
      const Real seen = block.errors[0].dq(r, k) > 0 ? size[k] : Real(0);
      largest_size = std::max(largest_size, seen);
      all_sizes += seen;
    }
    all_sizes += static_cast<double>(facts_[block.first + r].visible) * mean_size;
    for (std::size_t k = 0; k < width_; ++k) g[k] = q[k] * (g[k] - mean);
    make_zero_sum(g, top);

    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      const MatrixRule& units = rules_[rule];
      const std::span<const Real> dq = block.errors[rule].dq.row(r);
      const std::span<Real> dg = block.errors[rule].rounded.row(r);
      // The row's term sum(q c) may be taken as dO . O, from the rounded output.
      Real of_mean = units.tiny;
      const View of_output = rows_of(result_.output.allowances[rule], block, value_depth_);
      for (std::size_t d = 0; d < value_depth_; ++d)
        of_mean += upstream_.size(block.first + r, d) * (of_output(r, d) + units.tiny);
      for (std::size_t k = 0; k < width_; ++k) {
        dg[k] = c.error(r, k, units.w) + units.tiny;
        of_mean += dq[k] * size[k] + (q[k] + dq[k]) * (dg[k] + units.operand * size[k]);
      }
      const Real underflow = units.tiny / std::min<Real>(1, scale_);
      for (std::size_t k = 0; k < width_; ++k) {
        const Real reach = q[k] + dq[k];
        // Autodiff of blocks that have a maximum or an lse of their own goes through each block's mean of c, and puts
        // the rounding of a sum over the block on its top key. No key of that block has more weight than this one.
        Real of_block = dq[k] * mean_size;
        if (!units.is_demanding) {
          if (q[k] > 0) of_block = dq[k] * std::min<Real>(largest_size, mean_size / q[k]);
          of_block += 8 * units.u * std::min<Real>(2 * mean_size, reach * all_sizes);
        }
        // The product of q and the scale may underflow before c magnifies it. dq has the first tiny of that.
        const Real flushed = underflow + std::min<Real>(q[k], underflow - units.tiny) * (size[k] + mean_size);
        dg[k] = reach == 0                ? Real(0)
                : reach > units.too_large ? Real(kInfinity)
                                          : Real(dq[k] * size[k] + of_block + reach * (dg[k] + of_mean) + flushed);
      }
      allow_zero_sum<Real>(g, dg, top, units);
      for (std::size_t k = 0; cap_.cap > 0 && k < width_; ++k) {
        if (dq[k] == 0) continue;
        // Autodiff multiplies by the cap, the slope and 1 / cap in turn. Other code may give q the slope before c.
        dg[k] = cap_.error_behind(g[k], dg[k], score(k), error_of_score(block, r, k, units), units) +
                underflow / std::min(1.0, cap_.cap) +
                std::min<Real>(q[k] * cap_.slope(score(k)), underflow) * (size[k] + mean_size);
        if ((abs(g[k]) + dg[k]) * cap_.cap > units.too_large) dg[k] = kInfinity;
      }
    }
    for (std::size_t k = 0; cap_.cap > 0 && k < width_; ++k) g[k] *= cap_.slope(score(k));
  }

  void finish_gradients() {
    const auto finish = [&](const TensorReference<Real>& from, Slot slot, std::size_t count, const Real& factor) {
      TensorReference<Real>& to = result_.gradients[slot];
      // Each head of a group may round its own gradient, before they are summed.
      const auto heads = static_cast<double>(slot == kLeft ? 0 : batch_.matrices.group - 1);
      for (std::size_t k = 0, at = key_head_ * count; k < count; ++k, ++at) {
        const std::size_t own = slot == kLeft ? at : k;
        // The product may be rounded to the format before it is scaled.
        const bool may_overflow = factor < 1 && abs(from.exact[own]) + from.allowances[0][own] > room_;
        to.exact[at] = factor * from.exact[own];
        for (std::size_t rule = 0; rule < rules_.size(); ++rule)
          to.allowances[rule][at] = factor * from.allowances[rule][own] + heads * rules_[rule].tiny;
        if (may_overflow) to.leave_unjudged(at, 1);
      }
    };
    finish(result_.gradients[kLeft], kLeft, rows_ * depth_, scale_);
    finish(of_key_, kRight, keys_ * depth_, scale_);
    finish(of_value_, kValues, keys_ * value_depth_, 1);
  }

  bool settle_what_is_not_finite() {
    const bool has_no_answer = is_outside_rule_ || value_.largest == kInfinity ||
                               std::max(query_.largest, key_.largest) * std::max<Real>(1, scale_) > room_;
    const bool spoils_every_row = has_no_answer || key_.has_any_nan || value_.has_any_nan;
    auto& [dq, dk, dv, unused] = result_.gradients;
    for (std::size_t row = 0; row < rows_; ++row) {
      const Row& facts = facts_[row];
      const std::size_t at = key_head_ * rows_ + row;
      // Libraries differ on whether the lse has the sink in it.
      if (width_ > keys_) result_.lse.leave_unjudged(at, 1);
      if (!spoils_every_row && !query_.has_nan[row] && facts.visible > 0) continue;
      result_.output.leave_unjudged(at * value_depth_, value_depth_);
      result_.lse.leave_unjudged(at, 1);
      dq.leave_unjudged(at * depth_, depth_);
      if (!std::exchange(has_spoilt_sums_, true)) {
        dk.leave_unjudged(key_head_ * keys_ * depth_, keys_ * depth_);
        dv.leave_unjudged(key_head_ * keys_ * value_depth_, keys_ * value_depth_);
      }
      if (has_no_answer || facts.visible < 2) continue;
      if (query_.has_nan[row] || facts.sees_nan_key) {
        result_.output.demand_nan(at * value_depth_, value_depth_);
        if (upstream_.terms[row] > 0) dq.demand_nan(at * depth_, depth_);
      }
      for (const std::size_t k : facts.nan_values) {
        for (std::size_t d = 0; d < value_depth_; ++d) {
          if (std::isnan(batch_.matrices.numbers[kValues][(key_head_ * keys_ + k) * value_depth_ + d]))
            result_.output.demand_nan(at * value_depth_ + d, 1);
        }
      }
    }
    return !has_no_answer;
  }

  /// With the underflow of an operand that is scaled first.
  [[nodiscard]] Matrix<Real> with_underflow(const Matrix<Real>& sizes) const {
    Matrix<Real> more(sizes.rows, sizes.columns);
    for (std::size_t at = 0; at < sizes.rows * sizes.columns; ++at) more.data[at] = sizes.data[at] + rules_[0].tiny;
    return more;
  }

  const Batch& batch_;
  std::size_t key_head_;
  std::span<const MatrixRule> rules_;
  References<Real>& result_;
  bool with_gradients_ = !result_.gradients[kLeft].exact.empty();
  std::size_t rows_ = batch_.matrices.group * batch_.rows;
  std::size_t keys_ = batch_.classes;
  std::size_t width_ = keys_ + (batch_.options.has(Option::sinks) ? 1 : 0);
  std::size_t depth_ = batch_.matrices.depth;
  std::size_t value_depth_ = batch_.matrices.value_depth;
  bool term_by_term_ = is_judged_term_by_term(batch_);
  double room_ = rules_[0].too_large;
  Real scale_ = batch_.options.has(Option::scale) ? Real(scale_of(batch_))
                                                  : Real(exp(-log(Real(static_cast<double>(depth_))) / 2));
  Real log_of_base_ = batch_.options.has(Option::lse_base) ? Real(log(Real(2))) : Real(1);
  SoftCap<Real> cap_{batch_.options[Option::softcap]};
  Factor<Real> query_ = factor(kLeft, rows_, rows_, depth_);
  Factor<Real> key_ = factor(kRight, keys_, width_, depth_);
  Factor<Real> value_ = factor(kValues, keys_, width_, value_depth_);
  Factor<Real> upstream_ = factor(kUpstream, rows_, rows_, value_depth_);
  Matrix<Real> query_sizes_ = with_underflow(query_.size);
  Matrix<Real> key_sizes_ = with_underflow(key_.size);

  std::vector<Row> facts_{rows_};
  TensorReference<Real> of_key_{width_ * depth_, rules_.size()};
  TensorReference<Real> of_value_{width_ * value_depth_, rules_.size()};
  std::atomic<bool> is_outside_rule_ = false;
  bool has_spoilt_sums_ = false;
};

template <class Real>
References<Real> attention_references(const Batch& batch, std::span<const MatrixRule> rules, bool with_gradients) {
  const Matrices& m = batch.matrices;
  References<Real> result{{m.numbers[kUpstream].size(), rules.size()},
                          {m.batch * m.heads() * batch.rows, rules.size()}};
  for (const Slot slot : {kLeft, kRight, kValues})
    result.gradients[slot] = {with_gradients ? m.numbers[slot].size() : 0, rules.size()};
  const std::size_t logits_of_key_head = m.group * batch.rows * batch.classes;
  std::atomic<std::uint64_t> judged = 0;
  in_runs_of_rows(m.batch * m.key_heads, logits_of_key_head, [&](std::size_t first, std::size_t end) {
    for (std::size_t head = first; head < end; ++head)
      judged += AttentionOracle<Real>(batch, head, rules, result).run() ? logits_of_key_head : 0;
  });
  result.judged_logits = judged;
  return result;
}

}  // namespace ulpgate::oracles
