// A logsumexp whose unrolled loop reads one logit too many. No result shows that, but AddressSanitizer does:
// docs/fuzzing.md has the commands.
#include <algorithm>
#include <cmath>
#include <ulpgate/plugin.hpp>

namespace {

void logsumexp(const ulpgate::Row<float>& row) {
  const float* logits = row.logits.data();
  const float max = std::ranges::max(row.logits);
  float sum = 0;
  for (std::size_t k = 0; k < row.logits.size(); k += 2) {
    const volatile float next = logits[k + 1];
    sum += std::exp(logits[k] - max) + (k + 1 < row.logits.size() ? std::exp(next - max) : 0);
  }
  const bool all_masked = std::ranges::all_of(row.logits, [](float logit) { return logit == -INFINITY; });
  row.value[0] = all_masked ? max : max + std::log(sum);
}

}  // namespace

ULPGATE_PLUGIN(plugin) { plugin.add_rows<float>("logsumexp", logsumexp, ULPGATE_VALUE_ONLY); }
