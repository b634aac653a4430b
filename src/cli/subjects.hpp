// From the arguments to what is to be checked.
#pragma once

#include <memory>

#include "properties/run.hpp"
#include "src/cli/arguments.hpp"
#include "src/runner/implementation.hpp"

namespace ulpgate::cli {

/// Throws InputError otherwise.
void require_one_op_and_format(const Arguments& arguments);

/// Loads all the named implementations, so that a mistake in the last is told before the first is checked.
std::vector<std::unique_ptr<runner::Implementation>> load_implementations(const Arguments& arguments);

/// Throws InputError, with the likely flag, if a user's Python function plainly computes another op or reduction.
void require_declared_op(runner::Implementation& implementation);

/// An empty result, that says what it is of, for each op and format that was asked for. One that the implementation
/// does not have is unavailable.
std::vector<Result> subjects_of(const runner::Implementation& implementation, const Arguments& arguments);

/// The same for one op and format.
Result subject_of(const runner::Implementation& implementation, const Arguments& arguments, const Op& op,
                  const Format& format);

properties::RunOptions run_options(const Arguments& arguments);

}  // namespace ulpgate::cli
