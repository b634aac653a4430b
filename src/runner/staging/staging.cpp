#include "src/runner/staging/staging.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate::runner {

Staging::Staging(const Signature& signature, const Batch& batch)
    : signature_(signature), batch_(batch), plan_(signature, batch) {
  const Layout& layout = batch.layout;
  request_.op = batch.op->name;
  request_.may_refuse =
      layout.views != Layout().views || layout.backward_twice || layout.target_type != TargetType::int64;
  request_.parts = signature.widths_of_parts(batch.classes);
  // Every rank gets its turn, whatever the parity of the shapes.
  request_.rank = ((31 * batch.call_rows() + batch.classes) * 2654435761U >> 16U) % signature.parts;
  request_.interleaved = layout.interleaved;
  request_.backward_twice = layout.backward_twice;
  request_.derivative = name_of(batch.derivative);
  tensors_.reserve(plan_.tensors.size());
  request_.tensors.reserve(plan_.tensors.size());
  for (const TensorPlan& plan : plan_.tensors) {
    StagedTensor& tensor = tensors_.emplace_back(plan, batch);
    if (lies_over_logits(tensors_.size() - 1)) {
      tensor.lie_over(tensors_.front());
    } else {
      request_.bytes = tensor.settle(request_.bytes);
    }
    request_.tensors.push_back(tensor.placement());
  }
  for (const Option option : (batch.options.present() & signature.accepted).members()) {
    const OptionInfo& about = info(option);
    request_.options.push_back({std::string(about.name), batch.options[option],
                                about.has_choices() ? batch.options.text(option) : "",
                                about.type >= OptionType::tensor ? tensor_name(*batch.op, option) : ""});
  }
}

void Staging::write(SharedMemory& memory, std::uint16_t blank) {
  memory.reserve(request_.bytes);
  memory_ = memory.data();
  blank_ = blank;
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    if (!lies_over_logits(tensor)) tensors_[tensor].write(memory_, blank);
  }
}

std::string Staging::overrun(std::size_t tensor) const {
  const char* where = tensors_[tensor].overrun(memory_);
  return where != nullptr ? fmt::format("it wrote {} the {}", where, plan_.tensors[tensor].name) : "";
}

std::string Staging::changed_input(std::size_t tensor) const {
  const TensorPlan& plan = plan_.tensors[tensor];
  const bool may =
      signature_.overwrites_inputs || plan.is_output() || (plan.role == Role::logits && batch_.layout.in_place);
  if (may || tensors_[tensor].is_unchanged(memory_)) return "";
  return fmt::format("it changed the {}, and has not declared that it overwrites its inputs", plan.name);
}

std::string Staging::unwritten(std::size_t tensor) const {
  if (!plan_.tensors[tensor].is_output()) return "";
  const auto [count, first] = tensors_[tensor].blanks(memory_, blank_);
  if (count == 0) return "";
  return fmt::format("it left {} of the {} elements of the {} unwritten, or read them before writing; the first is {}",
                     count, tensors_[tensor].elements(), plan_.tensors[tensor].name, first);
}

void Staging::collect(const Reply& reply, Outcome& outcome) const {
  outcome.mishap = {};
  outcome.is_not_emulated = reply.is_not_emulated;
  outcome.output = reply.of_gradient ? kGradient : kValue;
  outcome.cause = reply.cause;
  if (reply.status != ULPGATE_OK) {
    outcome.ending = reply.status == ULPGATE_UNSUPPORTED ? Ending::unsupported : Ending::raised;
    if (reply.fatal) outcome.ending = Ending::died;
    if (const auto* name = std::ranges::find(kMisuseNames, reply.misuse);
        name != kMisuseNames.end() && !name->empty()) {
      outcome.ending = Ending::corrupted;
      outcome.mishap.misuse = static_cast<Misuse>(name - kMisuseNames.begin());
    }
    outcome.detail = reply.message.empty() ? "it gave no reason" : reply.message;
    return;
  }
  for (const auto& [misuse, inspect] : {std::pair(Misuse::overrun, &Staging::overrun),
                                        {Misuse::changed_input, &Staging::changed_input},
                                        {Misuse::unwritten, &Staging::unwritten}}) {
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      outcome.detail = (this->*inspect)(tensor);
      if (outcome.detail.empty()) continue;
      const Role role = plan_.tensors[tensor].role;
      outcome.ending = Ending::corrupted;
      outcome.mishap.misuse = misuse;
      outcome.output = role == Role::gradient || role == Role::upstream ? kGradient : kValue;
      return;
    }
  }
  outcome.ending = Ending::returned;
  if (plan_.tensors.back().role != Role::gradient) outcome.outputs[kGradient] = outcome.other_copies[kGradient] = {};
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    const Role role = plan_.tensors[tensor].role;
    if (role < Role::value) continue;
    const Output output = role == Role::value ? kValue : kGradient;
    std::vector<double>& numbers = outcome.outputs[output];
    std::vector<double> more;
    const bool is_first = plan_.tensors[tensor - 1].role != role;
    tensors_[tensor].read(memory_, is_first ? numbers : more, outcome.other_copies[output]);
    numbers.insert(numbers.end(), more.begin(), more.end());
  }
}

}  // namespace ulpgate::runner
