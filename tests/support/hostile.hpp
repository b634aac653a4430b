// Seeded hostile batches: the input families, and rows of wild numbers that no family makes.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "properties/generate/planner.hpp"
#include "properties/generate/recipe.hpp"

namespace ulpgate::testing {

/// By `./dev test`, with `--full` and with `--exhaustive`.
inline int by_effort(int quick, int full, int exhaustive) {
  const char* effort = std::getenv("ULPGATE_FULL");  // NOLINT(concurrency-mt-unsafe)
  return effort == nullptr ? quick : std::string_view(effort) == "all" ? exhaustive : full;
}

/// Gives each of the op's options, and each convention, a value at random: a usual one, or any in its range.
inline Signature with_hostile_options(Signature signature, properties::Random& random, std::size_t classes) {
  Batch batch = signature.blank_batch(1, classes);
  Options& options = batch.options;
  for (const Option option : signature.stablemax ? std::vector<Option>() : signature.op->options.members()) {
    const OptionInfo& about = info(option);
    if (!random.one_in(3)) continue;
    if (about.has_choices()) {
      options.set(option, static_cast<double>(random.below(static_cast<std::size_t>(about.highest) + 1)));
    } else if (option == Option::ignore_index || option == Option::weight || random.one_in(2)) {
      properties::draw_option(option, signature, random, batch);
    } else {
      options.set(option,
                  random.one_in(4) ? about.highest : random.log_uniform(std::max(about.lowest, 1e-9), about.highest));
    }
  }
  signature.options = options;
  return signature;
}

inline Batch hostile_batch(const Signature& signature, properties::Random& random, std::size_t rows,
                           std::size_t classes) {
  Batch batch;
  const properties::Recipe recipe{&properties::any_family(*signature.op, random),
                                  rows,
                                  classes,
                                  random.bits(),
                                  random.pick({0.1, 1.0, 4.0, 30.0, 300.0}),
                                  random.pick({1.0, 1024.0, 0x1p-10})};
  expand(recipe, signature, batch);
  if (!random.one_in(4)) return batch;
  const Format& format = *signature.format;
  const auto wild = [&] { return random.sign() * random.log_uniform(format.ulp(0), format.largest() / 2); };
  for (std::size_t count = 0; count < rows; ++count) {
    batch.logits[random.below(batch.logits.size())] = wild();
    if (signature.op->takes(Role::teacher)) batch.second[random.below(batch.second.size())] = wild();
    if (random.one_in(4)) batch.upstream[random.below(batch.upstream.size())] = wild();
  }
  batch.mend_for_options();
  batch.round();
  return batch;
}

inline Outputs zero_outputs(const Signature& signature, const Batch& batch) {
  return {std::vector<double>(signature.output_size(kValue, batch)),
          std::vector<double>(signature.output_size(kGradient, batch))};
}

/// Every op in every format, and StableMax's.
inline std::vector<Signature> all_signatures() {
  std::vector<Signature> signatures;
  for (const Op& op : kOps) {
    for (const Format* format : kFormats) {
      signatures.push_back(Signature::plain(op, *format));
      if (op.has_stablemax && !op.has_second_row()) {
        signatures.push_back(Signature::plain(op, *format));
        signatures.back().stablemax = true;
      }
    }
  }
  return signatures;
}

inline std::string name_of(const Signature& signature) {
  return std::string(signature.op->name) + " " + std::string(signature.format->name) +
         (signature.stablemax ? " stablemax" : "");
}

}  // namespace ulpgate::testing
