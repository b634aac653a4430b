#include "oracles/matrices/judge.hpp"
#include "src/core/call/operands.hpp"

namespace ulpgate::oracles {

double bytes_to_judge(const Batch& batch) {
  // Each input in the batch and in two copies, its gradient as it came, exactly and with two allowances, and the call.
  const double for_each_number = batch.format == &kFp64 ? 144 : 80;
  return for_each_number * (static_cast<double>(numbers_in(batch)) + 0x1p23);
}

}  // namespace ulpgate::oracles
