// A plugin that offers one kernel: cross-entropy in fp32, written the usual way.
//
//   g++ -std=c++20 -O2 -shared -fPIC -I include examples/my_cross_entropy.cpp -o libmine.so
//   ulpgate check ./libmine.so
#include <algorithm>
#include <cmath>
#include <ulpgate/plugin.hpp>

namespace {

void cross_entropy(const ulpgate::Row<float>& row) {
  const auto target = static_cast<std::size_t>(row.target);
  const float max = std::ranges::max(row.logits);
  float sum = 0;
  for (const float logit : row.logits) sum += std::exp(logit - max);

  row.value[0] = std::log(sum) - (row.logits[target] - max);
  for (std::size_t k = 0; k < row.logits.size(); ++k) {
    const float probability = std::exp(row.logits[k] - max) / sum;
    row.gradient[k] = row.upstream[0] * (k == target ? probability - 1 : probability);
  }
}

}  // namespace

ULPGATE_PLUGIN(plugin) { plugin.add_rows<float>("cross_entropy", cross_entropy); }
