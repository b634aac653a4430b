// From a spec to what is to be checked.
#pragma once

#include <memory>
#include <set>

#include "properties/run/run.hpp"
#include "src/engine/observer.hpp"
#include "src/engine/spec.hpp"
#include "src/runner/process/implementation.hpp"

namespace ulpgate::engine {

/// As in Batch.
const Format* second_format_of(const Spec& spec, const Op& op, const Format& format);

/// Throws InputError otherwise.
void require_one_op_and_format(const Spec& spec);

/// Loads all the named implementations, so that a mistake in the last is told before the first is checked.
std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Spec& spec);

/// The same, and tells the observer of their files.
std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Spec& spec, const Observer& observer);

/// An empty result, that says what it is of, for each op and format that was asked for. One that the implementation
/// does not have is unavailable, if it was named, is `required` or was lost in the trial. Throws InputError for an
/// option that it cannot have.
std::vector<Result> subjects_of(runner::Implementation& implementation, const Spec& spec,
                                const std::set<std::pair<const Op*, const Format*>>& required = {});

/// The same for one op and format.
Result subject_of(runner::Implementation& implementation, const Spec& spec, const Op& op, const Format& format);

/// Judges one call. `explain` names the causes too, and so does any command on matrices, whose baselines compare them.
Explanation explain_call(Kernel& kernel, const Batch& batch, const Spec& spec, int repeats);

/// Makes a stored call again, with its own options, and adds what it shows to the subject.
Explanation replay_into(Result& subject, runner::Implementation& implementation, const Spec& spec, Batch batch,
                        int lane = 0);

properties::RunOptions run_options(const Spec& spec);

}  // namespace ulpgate::engine
