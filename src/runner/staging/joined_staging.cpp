#include "src/runner/staging/joined_staging.hpp"

#include <algorithm>

#include "src/core/call/digest.hpp"

namespace ulpgate::runner {

bool JoinedStaging::is_possible() const {
  return !batch_.options.reduces() && !batch_.layout.in_place && std::ranges::all_of(tensors_, &StagedTensor::is_plain);
}

std::span<std::byte> JoinedStaging::bytes_of(std::size_t tensor, const Part& part) const {
  const bool has_rows = plan_.tensors[tensor].rows > 0;
  return tensors_[tensor].rows_in(memory_, has_rows ? part.first_row : 0, has_rows ? part.rows : 1);
}

std::uint64_t JoinedStaging::digest_of_inputs(const Part& part) const {
  std::uint64_t digest = 0;
  for (std::size_t tensor = 0; tensor < tensors_.size() && !signature_.overwrites_inputs; ++tensor) {
    if (!plan_.tensors[tensor].is_output()) digest = digest_of(bytes_of(tensor, part), digest);
  }
  return digest;
}

void JoinedStaging::write(SharedMemory& memory, std::uint16_t blank) {
  memory.reserve(request_.bytes);
  memory_ = memory.data();
  blank_ = blank;
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    plan_.tensors[tensor].is_output() ? tensors_[tensor].write(memory_, blank) : tensors_[tensor].write_guards(memory_);
  }
  parts_.clear();
  for (std::size_t first_row = 0; parts_.size() < call_.digests.size(); first_row += parts_.back().rows) {
    const Batch& batch = call_.part(parts_.size());
    const CallPlan plan(signature_, batch);
    Part& part = parts_.emplace_back(Part{first_row, batch.rows, 0});
    for (std::size_t tensor = 0; !plan.tensors[tensor].is_output(); ++tensor)
      tensors_[tensor].encode(plan.tensors[tensor].numbers, bytes_of(tensor, part).data());
    part.inputs = digest_of_inputs(part);
  }
}

void JoinedStaging::collect(const Reply& reply, Outcome& outcome) const {
  bool agrees = reply.status == ULPGATE_OK &&
                std::ranges::none_of(tensors_, [&](const StagedTensor& x) { return x.overrun(memory_) != nullptr; });
  Outputs outputs;
  for (std::size_t number = 0; agrees && number < parts_.size(); ++number) {
    const Part& part = parts_[number];
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      const TensorPlan& plan = plan_.tensors[tensor];
      if (!plan.is_output()) continue;
      const std::span<const std::byte> bytes = bytes_of(tensor, part);
      std::vector<double>& numbers = outputs[plan.role == Role::value ? kValue : kGradient];
      numbers.resize(bytes.size() / plan.format->bytes);
      plan.format->load(bytes.data(), numbers);
    }
    agrees = digest_of(outputs) == call_.digests[number] && digest_of_inputs(part) == part.inputs;
  }
  outcome = {};
  if (agrees) return;
  Staging whole(signature_, call_.whole());
  whole.take_over(*this);
  whole.collect(reply, outcome);
}

}  // namespace ulpgate::runner
