// Calls that the user gives: one that is typed, or stored witnesses.
#include <fmt/format.h>

#include <atomic>

#include "properties/matrices/inputs.hpp"
#include "src/engine/derivatives.hpp"
#include "src/engine/engine.hpp"
#include "src/engine/subjects.hpp"
#include "src/runner/catalogue.hpp"
#include "src/support/error.hpp"

namespace ulpgate::engine {
namespace {

Batch call_for(const Signature& signature, const Batch& typed) {
  Batch call = typed;
  signature.stamp(call);
  if (signature.op->is_on_matrices()) {
    call = properties::call_with_logits(signature, typed.logits);
    if (call.classes != typed.classes)
      throw InputError("the logits do not fit the declared limits, or do not divide into the --parts");
    if (!typed.targets.empty()) call.targets = typed.targets;
    std::ranges::fill(call.matrices.numbers[kUpstream], typed.upstream.front());
  } else {
    call.resize(call.rows, call.classes);
  }
  call.validate();
  call.mend_for_options();
  return call;
}

/// A Python function is told what it computes by its witnesses.
std::unique_ptr<runner::Implementation> load_for(Spec& spec, std::span<const reports::Witness> witnesses,
                                                 const Observer& observer) {
  for (const reports::Witness& witness : witnesses) {
    if (std::ranges::count(spec.ops, witness.batch.op) == 0) spec.ops.push_back(witness.batch.op);
    if (std::ranges::count(spec.formats, witness.batch.format) == 0) spec.formats.push_back(witness.batch.format);
  }
  runner::LoadRequest& load_request = spec.launch.load_request;
  const Batch& first = witnesses.front().batch;
  if (load_request.axes == Axes() && runner::locate(spec.implementations.front(), {}).interpreted)
    load_request.axes = first.layout.axes;
  load_request.likely_classes = first.classes;
  for (const reports::Witness& witness : witnesses) {
    if (const Format* second = witness.batch.second_format; second != nullptr && load_request.teacher_dtype.empty())
      load_request.teacher_dtype = second->name;
  }
  return std::move(load_implementations(spec, observer).front());
}

}  // namespace

std::vector<Explanation> explain(Spec spec, const Batch& batch, const Observer& observer) {
  if (const std::size_t classes = spec.launch.load_request.classes; classes != 0 && classes != batch.classes)
    throw InputError(fmt::format("there are {} logits for {} classes", batch.classes, classes));

  std::atomic<bool> show_output = true;
  spec.launch.show_output = &show_output;
  spec.launch.load_request.likely_classes = batch.classes;
  const auto implementation = std::move(load_implementations(spec, observer).front());
  std::vector<Explanation> explanations;
  for (Result& subject :
       with_derivatives({subject_of(*implementation, spec, *batch.op, *batch.format)}, *implementation, spec)) {
    Explanation& explanation = explanations.emplace_back(Explanation{.batch = batch});
    if (subject.signature && subject.unavailable.empty()) {
      Batch call = call_for(*subject.signature, batch);
      explanation = explain_call(*implementation->kernel(*subject.signature), call, spec, 1);
      subject.merge(explanation.result);
    }
    explanation.result = subject;
  }
  return explanations;
}

Explanation explain_stored(Spec spec, const reports::Witness& witness, const Observer& observer) {
  std::atomic<bool> show_output = true;
  spec.launch.show_output = &show_output;
  const auto implementation = load_for(spec, {&witness, 1}, observer);
  Result subject = subject_of(*implementation, spec, *witness.batch.op, *witness.batch.format);
  Explanation explanation = replay_into(subject, *implementation, spec, witness.batch);
  explanation.result = subject;
  return explanation;
}

void replay(Spec spec, std::span<const reports::Witness> witnesses, Observer& observer) {
  const auto implementation = load_for(spec, witnesses, observer);
  for (const auto& [batch, label] : witnesses) {
    Result result = subject_of(*implementation, spec, *batch.op, *batch.format);
    result.plan.file = label;
    replay_into(result, *implementation, spec, batch);
    observer.add(std::move(result));
  }
}

}  // namespace ulpgate::engine
