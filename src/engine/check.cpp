#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <optional>

#include "oracles/matrices/judge.hpp"
#include "properties/generate/schedule.hpp"
#include "properties/matrices/schedule.hpp"
#include "reports/text/wording.hpp"
#include "src/engine/derivatives.hpp"
#include "src/engine/engine.hpp"
#include "src/engine/gate.hpp"
#include "src/engine/mistaken_op.hpp"
#include "src/engine/side_by_side.hpp"
#include "src/engine/subjects.hpp"
#include "src/inputs/saved_logits.hpp"
#include "src/inputs/saved_tensors.hpp"
#include "src/support/error.hpp"

namespace ulpgate::engine {
namespace {

/// Its arrays as doubles, the judge's copies of them, and the tensors of the call.
constexpr std::size_t kBytesOfAWholeCall = 128 * kMaxSavedLogits;

/// Leaves out the ops that do not take what --targets holds. Throws InputError if that is all of them.
void keep_fitting(const inputs::SavedLogits& saved, std::vector<Result>& subjects) {
  const auto unfit = [&](const Result& r) { return r.signature && !saved.fits(*r.signature->op); };
  if (const auto& first = subjects.front().signature; first && std::ranges::all_of(subjects, unfit))
    saved.require_fit(*first->op);
  std::erase_if(subjects, unfit);
}

/// Throws InputError for a shape that is not the op's, is outside the declared limits, or would not fit in memory.
void require_shapes(const Signature& signature, const std::vector<Lengths>& shapes) {
  for (const Lengths& shape : shapes) {
    const std::string flag = "--shape " + shape_text(shape);
    if (!signature.op->is_on_matrices()) {
      if (shape.size() == 2 || shape.size() == signature.axes.of_rows() + 1) continue;
      throw InputError(
          fmt::format("{}: for {}, give ROWSxCLASSES, or a length for each of the --axes", flag, signature.op->name));
    }
    Batch call;
    signature.stamp(call);
    set_shape_of_call(call, shape);
    if (!signature.fits(call)) throw InputError(flag + ": " + signature.misfit(call));
    const double needed = oracles::bytes_to_judge(call);
    if (const auto available = static_cast<double>(runner::available_memory()); needed > available)
      throw InputError(fmt::format("{}: judging it needs {:.1f} GB of memory, and {:.1f} GB are available", flag,
                                   1e-9 * needed, 1e-9 * available));
  }
}

void note_emulated_sizes(const Op& op, Coverage& coverage) {
  const std::string_view rest = op.is_on_matrices()
                                    ? "and tries one shape in ten on each seed. --shape adds one of any size"
                                    : "and tries more rows only with ordinary logits. --shape adds harder ones";
  coverage.declined[{Aspect::input, fmt::format("hard inputs of over {} rows", runner::kMostEmulatedRows)}] = {
      fmt::format("the emulation keeps generated batches small, {}", rest), true};
}

/// The checks that one spec asks for. Making it finds every mistake in that, and runs none.
class Checks {
 public:
  Checks(const Spec& spec, const Gate& gate, Observer& observer) : spec_(spec), observer_(observer) {
    if (!spec.inputs.empty() && std::ranges::any_of(spec.ops, &Op::is_on_matrices)) {
      if (spec.ops.size() > 1 || !spec.targets.empty())
        throw InputError("saved tensors are for one --op, and their file holds the targets too");
      tensors_.emplace(spec.inputs, *spec.ops.front(), spec.options, spec.launch.load_request.axes,
                       static_cast<double>(runner::available_memory()));
    } else if (!spec.inputs.empty()) {
      saved_.emplace(spec.inputs, spec.targets, spec.options, spec.launch.load_request.classes,
                     spec.launch.load_request.axes, spec.ops.empty() ? Domain::rows : spec.ops.front()->domain);
      if (spec.ops.empty() && saved_->has_second_rows()) {
        throw InputError(spec.targets + ": it may hold labels or teacher logits. Say which with --op.");
      }
      for (const Op* op : spec.ops) saved_->require_fit(*op);
      saved_->add_whole_calls(spec.launch.load_request.limit);
    }
    implementations_ = load_implementations(spec, observer);
    for (const auto& implementation : implementations_) {
      const auto required = gate.required_of(spec.name.empty() ? implementation->name() : spec.name);
      std::vector<Result>& subjects = subjects_.emplace_back(subjects_of(*implementation, spec, required));
      // Rows of logits are no log-probabilities, and their targets no binary labels.
      const auto is_of_elements = [](const Result& r) { return r.signature && r.signature->op->is_elementwise(); };
      if (saved_ && spec.ops.empty() && !std::ranges::all_of(subjects, is_of_elements))
        std::erase_if(subjects, is_of_elements);
      if (saved_)
        std::erase_if(subjects, [](const Result& r) { return r.signature && r.signature->op->is_on_matrices(); });
      if (subjects.empty()) throw InputError("say with --op which op the saved tensors are for");
      if (saved_) keep_fitting(*saved_, subjects);
      for (const Result& subject : subjects) {
        if (!subject.signature || !subject.unavailable.empty()) continue;
        require_shapes(*subject.signature, spec.extras.shapes);
        if (tensors_) tensors_->require_fit(*subject.signature);
      }
      require_declared_op(*implementation, subjects);
      subjects = with_derivatives(std::move(subjects), *implementation, spec);
    }
  }

  void run(Gate& gate) {
    for (std::size_t number = 0; const auto& implementation : implementations_) {
      for (const runner::Declined& x : implementation->capabilities().declined) {
        const auto has_result = [&](const Result& r) {
          return r.signature && r.signature->op->name == x.op && r.signature->format->name == x.dtype;
        };
        if (!x.option.empty() || std::ranges::any_of(subjects_[number], has_result)) continue;
        observer_.text(
            printable(fmt::format("LEFT OUT  {}  {} {}: {}", implementation->name(), x.op, x.dtype, x.reason)) +
            "\n\n");
      }
      run(*implementation, subjects_[number++], gate);
      implementation->rest();
    }
  }

 private:
  void run(runner::Implementation& implementation, std::vector<Result>& results, Gate& gate) const {
    std::vector<bool> runs;
    std::vector<std::string> labels;
    for (Result& result : results) {
      note_plan(result.plan);
      result.read = saved_ ? saved_->summary() : tensors_ ? tensors_->summary() : "";
      runs.push_back(result.signature && result.unavailable.empty());
      labels.push_back(reports::subject_of(result));
    }
    const auto work = [&](std::size_t task, int lane, const ReportShare& report) {
      if (!runs[task]) return;
      Result& result = results[task];
      const std::optional<reports::Accepted> accepted = gate.accepted(result);
      search(implementation, lane, accepted ? &accepted->faults : nullptr, report, result);
      if (accepted && spec_.shard.index == 1) replay(*accepted, implementation, lane, result);
      // A hint is a guess, and gives way to a cause that was shown.
      if (std::ranges::any_of(result.findings, [](const Finding& f) { return !f.diagnosis.cause.empty(); }))
        result.hint.clear();
    };
    const auto watch = [&](std::size_t task) -> ReportShare {
      return [show = observer_.progress(labels[task], false, 0)](double share) { show(share, ""); };
    };
    const auto finish = [&](std::size_t task) {
      if (runs[task]) gate.judge(results[task]);
      observer_.add(std::move(results[task]));
    };
    // Saved inputs and a user's own shapes may take all the memory that there is.
    const bool is_large = !spec_.inputs.empty() || spec_.extras.huge || !spec_.extras.shapes.empty();
    const auto lanes = std::min<std::ptrdiff_t>(implementation.lanes(spec_.threads), std::ranges::count(runs, true));
    // Each lane imports its framework anew, which a few quick checks would not repay.
    const std::chrono::seconds head_start(spec_.effort == properties::Effort::quick ? 2 : 0);
    SideBySide{is_large ? 1 : static_cast<int>(lanes), head_start, work, watch, finish}.run(results.size());
  }

  void note_plan(Plan& plan) const {
    plan.file = spec_.inputs;
    plan.targets = spec_.targets;
    if (!spec_.inputs.empty()) return;
    plan.effort = properties::kEffortNames.at(static_cast<std::size_t>(spec_.effort));
    plan.seed = spec_.seed.value_or(0);
    plan.huge = spec_.extras.huge;
    plan.shapes = spec_.extras.shapes;
  }

  /// So that a finding which this seed misses does not pass for mended.
  void replay(const reports::Accepted& accepted, runner::Implementation& implementation, int lane,
              Result& result) const {
    for (const auto& [which, witness] : accepted.witnesses) {
      if (witness.is_huge() && !spec_.extras.huge) continue;
      Result again{.signature = result.signature};
      replay_into(again, implementation, spec_, witness, lane);
      if (!again.unavailable.empty())
        result.merge({.lapses = {"a witness of the baseline cannot be replayed: " + again.unavailable}});
      if (again.coverage) result.merge({.coverage = Coverage{.declined = again.coverage->declined}});
      // Alone, a call may give its fault another name than it has among all the others.
      std::erase_if(again.findings, [key = which](const Finding& f) { return std::pair(f.kind, f.output) != key; });
      for (Finding& finding : again.findings) {
        finding.origin = "the baseline";
        finding.rank = {Rank::kKnown, 0};
        // Shrinking may have taken it where no search finds the fault, so its own place says nothing new.
        finding.reach = {.causes = finding.reach.causes};
        const auto is_like_it = [&](const Finding& f) { return f.kind == finding.kind && f.output == finding.output; };
        if (std::ranges::none_of(result.findings, is_like_it))
          finding.reach.severities = accepted.faults.reaches.at(which).severities;
      }
      result.merge({.findings = again.findings});
    }
  }

  void search(runner::Implementation& implementation, int lane, const KnownFaults* known, const ReportShare& report,
              Result& result) const {
    const Signature& signature = result.signature.value();
    const auto schedule = [&]<class Schedule>() -> std::unique_ptr<properties::Source> {
      return std::make_unique<Schedule>(signature, result.plan.seed, spec_.effort,
                                        implementation.capabilities().most_rows, spec_.extras);
    };
    const auto generated = signature.op->is_on_matrices() ? schedule.operator()<properties::MatrixSchedule>()
                                                          : schedule.operator()<properties::Schedule>();
    const properties::Source* chosen = generated.get();
    if (saved_) chosen = &*saved_;
    if (tensors_) chosen = &*tensors_;
    const properties::Source& source = *chosen;
    properties::RunOptions options = run_options(spec_);
    options.measures_impact = saved_.has_value();
    options.known = known;
    options.confirms_in_new_process = true;
    if (saved_)
      options.large_calls_at_once =
          std::clamp(static_cast<int>(runner::available_memory() / kBytesOfAWholeCall), 1, options.threads);
    options.progress = [&](std::uint64_t number) {
      report(static_cast<double>(number) / static_cast<double>(source.size()));
    };
    result.merge(properties::run(*implementation.kernel(signature, lane), source, options));
    if (!result.coverage || !result.unchecked().empty()) return;
    if (result.is_emulated() && spec_.inputs.empty()) note_emulated_sizes(*signature.op, *result.coverage);
    for (const auto& lengths : result.plan.shapes) result.coverage->judged.insert({Aspect::shape, shape_text(lengths)});
  }

  const Spec& spec_;
  Observer& observer_;
  std::optional<inputs::SavedLogits> saved_;
  std::optional<inputs::SavedTensors> tensors_;
  std::vector<std::unique_ptr<runner::Implementation>> implementations_;
  std::vector<std::vector<Result>> subjects_;
};

}  // namespace

void check(std::span<const Spec> specs, Observer& observer) {
  Gate gate(specs.front(), observer);
  std::list<Checks> checks;
  for (const Spec& spec : specs) checks.emplace_back(spec, gate, observer);
  for (Checks& some : checks) some.run(gate);
  gate.finish();
}

}  // namespace ulpgate::engine
