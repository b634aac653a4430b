#include "properties/matrices/shrink.hpp"

#include <algorithm>
#include <set>

#include "properties/matrices/edits.hpp"
#include "properties/shrink/simpler_numbers.hpp"

namespace ulpgate::properties {
namespace {

class MatrixShrinker {
 public:
  MatrixShrinker(const MatrixExaminer& examiner, Finding& finding) : examiner_(examiner), finding_(finding) {
    if (finding.element) {
      request_.tensor = finding.tensor;
      const bool is_bug = info(finding.kind).level == Level::textbook;
      start_.severity = finding.kind == Kind::max_ulp ? 1
                        : is_bug                      ? finding.element->over_textbook
                                                      : finding.element->over_strict;
    }
    if (finding.mishap.seconds_waited > 0) request_.patience = Kernel::Patience::brief;
  }

  void run(std::uint64_t& mpfr_logits) {
    const Finding first = finding_;
    for (int round = 0, before = -1; round < 4 && taken_ > before; ++round) {
      before = taken_;
      take(with_plain_layout(batch()));
      for (const Option option : (varied_in(signature_, batch()) & signature_.varied).members())
        take(without_options(signature_, batch(), {option}));
      for (const Dim dim : kDims) shorten(dim);
      for (const Slot slot : {kUpstream, kValues, kBias, kSinks, kLeft, kRight}) level(slot);
      for (const Slot slot : {kUpstream, kValues, kBias, kSinks, kLeft, kRight}) round_numbers(slot);
    }
    // Shrinking waited only briefly, which a slow call fails too.
    const MatrixExamination last = examiner_.examine(
        batch(), {.repeats = request_.repeats, .judge = {true}, .like = &start_, .tensor = request_.tensor});
    mpfr_logits += last.judgement.mpfr_logits;
    if (!adopt(batch(), last, 1)) {
      if (first.mishap.seconds_waited > 0) finding_ = first;
      if (finding_.element && info(first.kind).level == Level::textbook && last.judgement.severity(first.output) <= 1) {
        finding_.kind = Kind::batch;
        finding_.detail = "the same call passed when it was repeated";
      }
    }
    std::tie(finding_.origin, finding_.rank, finding_.reach) = std::tie(first.origin, first.rank, first.reach);
  }

 private:
  /// A witness that is this far over its allowance may be made smaller at the price of its error.
  static constexpr double kClearSeverity = 8;
  static constexpr std::size_t kFewNumbers = 24;

  [[nodiscard]] const Batch& batch() const { return finding_.witness; }

  bool adopt(const Batch& candidate, const MatrixExamination& examination, double least_severity) {
    const auto found = std::ranges::find_if(examination.failures, [&](const MatrixFailure& x) {
      return x.kind == start_.kind && x.output == start_.output && x.severity >= least_severity &&
             (!x.known || was_known_) && x.element.has_value() == finding_.element.has_value() &&
             (x.tensor == finding_.tensor || info(x.kind).level != Level::textbook);
    });
    if (found != examination.failures.end()) finding_ = found->finding(candidate, examination.outcome);
    return found != examination.failures.end();
  }

  bool take(Batch candidate) {
    candidate.round();
    signature_.conform(candidate);
    if (batch().earlier) candidate.earlier = Extent{candidate.rows, candidate.classes};
    if (effort_left_ <= 0 || candidate == batch() || !signature_.fits(candidate) ||
        realism_of(candidate) > realism_of(batch()))
      return false;
    const MatrixExamination examination = examiner_.examine(candidate, request_);
    const bool compiles = signature_.compiles() &&
                          (shape_of_call(candidate) != shape_of_call(batch()) || candidate.options != batch().options);
    const Ending ending = examination.outcome.ending;
    const bool restarts = ending == Ending::hung || (ending == Ending::died && examiner_.kernel().slow_to_restart());
    const std::size_t size = (terms_in(candidate) / 16 + candidate.call_logits() + numbers_in(candidate)) / 32768;
    effort_left_ -= 1 + static_cast<int>(std::min<std::size_t>(size, 50)) + (compiles ? 25 : 0) + (restarts ? 200 : 0);
    if (!adopt(candidate, examination, std::min(kClearSeverity, (1 + start_.severity) / 2))) return false;
    ++taken_;
    return true;
  }

  /// Calls `attempt(first, count)` on ever smaller stretches of a length that it may shorten, from the end. Where the
  /// length itself is the fault none will go, so only a few of each size may fail.
  template <class Length, class Attempt>
  static void each_stretch(Length length, std::size_t tries, Attempt attempt) {
    for (std::size_t size = std::bit_floor(length()); size > 0; size /= 2) {
      std::size_t failed = 0;
      for (std::size_t end = length(); end > 0 && failed < tries;) {
        const std::size_t first = end > size ? end - size : 0;
        failed += attempt(first, end - first) ? 0 : 1;
        end = first;
      }
    }
  }

  void shorten(Dim dim) {
    // A softmax of one class is a case of its own, and convinces nobody.
    const std::size_t least = dim == Dim::classes ? 2 : 1;
    // The queries of a causal call go with their keys.
    const bool with_keys = dim == Dim::rows && batch().op->is_attention() && batch().rows == batch().classes;
    const auto drop = [&](std::size_t first, std::size_t count) {
      if (length_of(batch(), dim) < least + count || effort_left_ <= 0) return false;
      const Batch shorter = without_stretch(batch(), dim, first, count);
      const bool is_square = with_keys && batch().rows == batch().classes && shorter.rows > 1;
      return (is_square && take(without_stretch(shorter, Dim::classes, first, count))) || take(shorter);
    };
    // The depth of the values differs from the other only if the fault needs that.
    if (dim == Dim::value_depth && batch().matrices.value_depth == batch().matrices.depth) return;
    if (length_of(batch(), dim) > 2 * least) drop(least, length_of(batch(), dim) - least);
    each_stretch([&] { return length_of(batch(), dim); }, 4, drop);
  }

  [[nodiscard]] std::vector<double> distinct(Slot slot) const {
    std::set<double> seen;
    for (const double x : batch().matrices.numbers.at(slot)) {
      if (std::isfinite(x) && seen.size() <= kFewNumbers) seen.insert(x);
    }
    return {seen.begin(), seen.end()};
  }

  /// Makes long stretches equal, so that a witness that must stay large is still short to write.
  void level(Slot slot) {
    const auto fill = [&](std::size_t first, std::size_t count, double value) {
      if (effort_left_ <= 0) return false;
      Batch candidate = batch();
      std::ranges::fill(std::span(candidate.matrices.numbers.at(slot)).subspan(first, count), value);
      return candidate == batch() || take(std::move(candidate));
    };
    const std::size_t size = batch().matrices.numbers.at(slot).size();
    const double plainest =
        slot == kUpstream || (slot == kBias && batch().options.mask_type() == MaskType::boolean) ? 1 : 0;
    if (fill(0, size, plainest) || (slot != kBias && fill(0, size, 1))) return;
    each_stretch([&] { return size; }, size > 256 ? 2 : 8,
                 [&](std::size_t first, std::size_t count) {
                   return fill(first, count, slot == kUpstream ? 0 : plainest) ||
                          (count > 4 && slot != kBias && fill(first, count, 1));
                 });
  }

  void round_numbers(Slot slot) {
    const std::vector<double> numbers = distinct(slot);
    for (double number : numbers.size() > kFewNumbers ? std::vector<double>() : numbers) {
      for (bool is_simpler = number != 0 && number != 1; is_simpler && effort_left_ > 0;) {
        is_simpler = std::ranges::any_of(simpler_numbers(number, *batch().format), [&](double simpler) {
          Batch candidate = batch();
          std::ranges::replace(candidate.matrices.numbers.at(slot), number, simpler);
          return take(std::move(candidate)) && (number = simpler) != 1;
        });
      }
    }
  }

  const MatrixExaminer& examiner_;
  const Signature& signature_ = examiner_.kernel().signature();
  Finding& finding_;
  Failure start_{finding_.kind, finding_.output};
  bool was_known_ = finding_.rank.plainness >= Rank::kKnown;
  MatrixExaminer::Request request_{.repeats = finding_.kind == Kind::batch && !finding_.detail.empty() ? 4 : 1,
                                   .like = &start_};
  int effort_left_ = 1000;
  int taken_ = 0;
};

}  // namespace

void shrink(const MatrixExaminer& examiner, Finding& finding, std::uint64_t& mpfr_logits) {
  MatrixShrinker(examiner, finding).run(mpfr_logits);
}

}  // namespace ulpgate::properties
