// One fault each, of the kinds that real kernels have had. A blind check must find them all.
#include <bit>
#include <cfloat>
#include <cstdlib>

#include "tests/zoo/zoo.hpp"

namespace zoo {
namespace {

float sum(Numbers x) { return std::accumulate(x.begin(), x.end(), 0.0F); }

template <class Narrow>
float narrow_sum(Numbers x) {
  return std::accumulate(x.begin(), x.end(), 0.0F, [](float a, float b) { return static_cast<float>(Narrow(a + b)); });
}

/// Sums only the first `counted(width)` terms.
template <class Counted>
void count_only(Stages& s, Counted counted) {
  s.total = [=](Numbers x) { return sum(x.first(counted(x.size()))); };
}

template <class Spoil>
void after_each_row(Stages& s, Spoil spoil) {
  s.row = [=](const Row& row, const auto& work) {
    work(row);
    spoil(row);
  };
}

/// Works on each row with `change(v)` for each upstream gradient v.
template <class Change>
void with_upstream(Stages& s, Change change) {
  s.row = [=](Row row, const auto& work) {
    std::vector<float> upstream(row.upstream.size());
    std::ranges::transform(row.upstream, upstream.begin(), change);
    row.upstream = upstream;
    work(row);
  };
}

std::span<float> writable(Numbers x) { return {const_cast<float*>(x.data()), x.size()}; }

Variants of_masks() {
  return {
      {"online-unguarded", [](Stages& s) { s.normalise = [&s](Numbers z) { return s.online(z, 1, false); }; }},
      {"masked-block", [](Stages& s) { s.normalise = [&s](Numbers z) { return s.in_blocks(z, 256, false); }; }},
      {"masked-lanes", [](Stages& s) { s.normalise = [&s](Numbers z) { return s.in_lanes(z, 8, false); }; }},
      {"exp-of-minus-infinity", [](Stages& s) { s.exp = [](float x) { return std::exp(x) + 0 * x; }; }},
      {"zero-times-infinity", [](Stages& s) { s.weigh = std::multiplies<>(); }},
      {"mask-as-minus-10000",
       [](Stages& s) {
         s.row = [](Row row, const auto& work) {
           std::vector<float> logits(row.logits.size());
           std::ranges::replace_copy(row.logits, logits.begin(), -INFINITY, -1e4F);
           row.logits = logits;
           work(row);
         };
       }},
  };
}

Variants of_special_rows() {
  return {
      {"nan-clamped-away", [](Stages& s) { s.exp = [](float x) { return std::exp(std::fmax(x, -1e30F)); }; }},
      {"nan-in-the-next-row",
       [](Stages& s) {
         // A sum is reset by multiplying it by 0.
         static float stale = 0;
         s.call = [plain = s.call](const Call& call, const auto& work) {
           stale = 0;
           plain(call, work);
         };
         s.total = [](Numbers x) { return stale = 0 * stale + sum(x); };
       }},
      {"all-masked-is-nan",
       [](Stages& s) { after_each_row(s, [](const Row& r) { r.value[0] += r.value[0] == -INFINITY ? NAN : 0; }); }},
      {"all-masked-aborts",
       [](Stages& s) {
         s.maximum = [](Numbers z) {
           if (std::ranges::count(z, -INFINITY) == std::ssize(z)) std::abort();
           return std::ranges::max(z);
         };
       }},
  };
}

Variants of_the_maximum() {
  return {
      {"no-maximum", [](Stages& s) { s.maximum = [](Numbers) { return 0.0F; }; }},
      {"maximum-from-zero",
       [](Stages& s) { s.maximum = [](Numbers z) { return std::max(std::ranges::max(z), 0.0F); }; }},
      {"maximum-from-minus-1e30",
       [](Stages& s) { s.maximum = [](Numbers z) { return std::max(std::ranges::max(z), -1e30F); }; }},
      {"maximum-of-first-1024",
       [](Stages& s) {
         s.maximum = [](Numbers z) { return std::ranges::max(z.first(std::min<std::size_t>(z.size(), 1024))); };
       }},
      {"maximum-without-the-tail",
       [](Stages& s) {
         s.maximum = [](Numbers z) { return std::ranges::max(z.size() < 8 ? z : z.first(z.size() / 8 * 8)); };
       }},
      {"maximum-in-bf16",
       [](Stages& s) {
         s.maximum = [](Numbers z) { return static_cast<float>(ulpgate::BFloat16(std::ranges::max(z))); };
       }},
      {"log-sum-added-in-the-value",
       [](Stages& s) { s.log_probability = [](float z, Normaliser n) { return z - (n.max + std::log(n.sum)); }; }},
      {"log-sum-added-in-the-gradient",
       [](Stages& s) {
         s.probability = [](Numbers z, std::size_t k, Normaliser n) {
           return std::exp(z[k] - (n.max + std::log(n.sum)));
         };
       }},
  };
}

Variants of_sums() {
  return {
      {"sum-in-bf16", [](Stages& s) { s.total = narrow_sum<ulpgate::BFloat16>; }},
      {"sum-in-fp16", [](Stages& s) { s.total = narrow_sum<ulpgate::Float16>; }},
      {"sum-overflows-fp16", [](Stages& s) { s.total = [](Numbers x) { return sum(x) > 65504 ? INFINITY : sum(x); }; }},
      {"count-in-16-bits", [](Stages& s) { count_only(s, [](std::size_t n) { return (n - 1) % 65536 + 1; }); }},
      {"tail-of-4-dropped", [](Stages& s) { count_only(s, [](std::size_t n) { return n < 4 ? n : n / 4 * 4; }); }},
      {"tail-dropped-above-4096",
       [](Stages& s) { count_only(s, [](std::size_t n) { return n <= 4096 ? n : n / 2 * 2; }); }},
      {"short-path-at-96", [](Stages& s) { count_only(s, [](std::size_t n) { return n == 96 ? 64 : n; }); }},
      {"padded-with-zeros",
       [](Stages& s) {
         s.normalise = [&s](Numbers z) {
           std::vector<float> padded(z.begin(), z.end());
           padded.resize(z.size() < 16 ? z.size() : (z.size() + 15) / 16 * 16);
           return s.two_passes(padded);
         };
       }},
      {"target-in-16-bits",
       [](Stages& s) {
         s.row = [](Row row, const auto& work) {
           row.target %= 65536;
           work(row);
         };
       }},
  };
}

Variants of_memory() {
  return {
      {"rows-assumed-aligned",
       [](Stages& s) {
         s.call = [](const Call& call, const auto& work) {
           for (std::int64_t r = 0; r < call.rows; ++r) {
             Row row = call.row(r);
             row.logits = {call.logits + r * call.classes / 4 * 4, row.logits.size()};
             work(row);
           }
         };
       }},
      {"vector-store-past-the-end",
       [](Stages& s) {
         after_each_row(
             s, [](const Row& r) { std::fill_n(r.gradient.data() + r.gradient.size(), r.gradient.size() % 2, 0); });
       }},
      {"last-rows-skipped",
       [](Stages& s) {
         s.call = [](const Call& call, const auto& work) {
           for (std::int64_t r = 0; r < std::min<std::int64_t>(call.rows, 65535); ++r) work(call.row(r));
         };
       }},
      {"gradient-accumulated",
       [](Stages& s) {
         s.row = [](const Row& row, const auto& work) {
           const std::vector before(row.gradient.begin(), row.gradient.end());
           work(row);
           std::ranges::transform(row.gradient, before, row.gradient.begin(),
                                  [](float x, float y) { return std::isnan(x) ? x : x + y; });
         };
       }},
      {"gradient-over-the-logits",
       [](Stages& s) {
         after_each_row(s, [](const Row& r) { std::ranges::copy(r.gradient, writable(r.logits).begin()); });
       }},
      {"labels-clamped-in-place",
       [](Stages& s) {
         after_each_row(s, [](const Row& r) { std::ranges::replace(writable(r.second), 0.0F, FLT_MIN); });
       }},
      {"race-in-wide-rows",
       [](Stages& s) {
         s.call = [plain = s.call, calls = 0](const Call& call, const auto& work) mutable {
           plain(call, work);
           if (call.classes > 1024 && ++calls % 3 == 0) call.value[0] += 1;
         };
       }},
  };
}

Variants of_exp_and_log() {
  return {
      {"log-of-softmax",
       [](Stages& s) {
         s.log_probability = [](float z, Normaliser n) { return std::log(std::exp(z - n.max) / n.sum); };
       }},
      {"epsilon-in-the-sum", [](Stages& s) { s.log = [](float x) { return std::log(x + 1e-5F); }; }},
      {"log-clamped-at-100",
       [](Stages& s) {
         s.log_probability = [plain = s.log_probability](float z, Normaliser n) {
           return std::max(plain(z, n), -100.0F);
         };
       }},
      {"exp-clamped-at-60", [](Stages& s) { s.exp = [](float x) { return std::exp(std::max(x, -60.0F)); }; }},
      {"exp-cut-at-30", [](Stages& s) { s.exp = [](float x) { return x < -30 ? 0 : std::exp(x); }; }},
      {"exp-to-12-bits",
       [](Stages& s) {
         s.exp = [](float x) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(std::exp(x)) & ~0xfffU); };
       }},
      {"exponent-wraps",
       [](Stages& s) { s.exp = [](float x) { return std::exp(x < -177 && x > -260 ? x + 177.4457F : x); }; }},
      {"log-of-one-is-negative", [](Stages& s) { s.log = [](float x) { return std::log(x) - 2e-6F; }; }},
  };
}

Variants of_the_backward_pass() {
  return {
      {"upstream-ignored", [](Stages& s) { with_upstream(s, [](float) { return 1.0F; }); }},
      {"upstream-without-sign", [](Stages& s) { with_upstream(s, [](float v) { return std::abs(v); }); }},
      {"upstream-of-zero-skipped", [](Stages& s) { with_upstream(s, [](float v) { return v == 0 ? 1 : v; }); }},
      {"upstream-of-the-first-row",
       [](Stages& s) {
         s.call = [](const Call& call, const auto& work) {
           for (std::int64_t r = 0; r < call.rows; ++r) {
             Row row = call.row(r);
             row.upstream = call.row(0).upstream;
             work(row);
           }
         };
       }},
      {"only-the-diagonal",
       [](Stages& s) {
         after_each_row(s, [](const Row& r) {
           for (std::size_t k = 0; k < r.value.size(); ++k)
             r.gradient[k] = r.upstream[k] * r.value[k] * (1 - r.value[k]);
         });
       }},
      {"maximum-differentiated-at-ties",
       [](Stages& s) {
         after_each_row(s, [](const Row& r) {
           const auto top = std::ranges::max_element(r.logits);
           const auto ties = static_cast<float>(std::ranges::count(r.logits, *top));
           r.gradient[static_cast<std::size_t>(top - r.logits.begin())] += r.upstream[0] * (1 - 1 / ties);
         });
       }},
  };
}

}  // namespace

Variants faults() {
  Variants all;
  for (const auto kind :
       {of_masks, of_special_rows, of_the_maximum, of_sums, of_memory, of_exp_and_log, of_the_backward_pass}) {
    all.merge(kind());
  }
  return all;
}

}  // namespace zoo
