// A call of the drop-ins' kernels. The package's _dropins/kernels.py packs it, and ships with them, so it has no
// version.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "ulpgate/plugin.h"

namespace ulpgate::dropins {

inline constexpr std::size_t kMostAxes = 8;

/// `softmax_of_value` is softmax's gradient alone, with no options, from its value in place of the logits.
enum class Op : std::uint8_t {
  softmax,
  log_softmax,
  entropy,
  index,
  soft,
  distillation,
  kl,
  reverse_kl,
  jsd,
  binary,
  estimator,
  softmax_of_value
};
enum class Reduction : std::uint8_t { none, sum, mean, batchmean };

/// docs/options.md has the formulas.
struct Settings {
  Op op;
  Reduction reduction;
  bool temperature_squared;
  std::int64_t axis;  ///< of the classes, counted from the end: -1 is the last
  std::int64_t ignore_index;
  double label_smoothing;
  double temperature;
  double softcap;  ///< 0 for none
  double z_loss;
  double beta;
};

/// It has the logits' axes, or all but that of the classes, or that one alone. One number has strides of 0.
struct Array {
  void* data;           ///< null if the call has no such array
  std::int64_t format;  ///< one of plugin.h
  std::array<std::int64_t, kMostAxes> strides;
};

/// At least one logit. The arithmetic is fp64 if the logits or the second array are, and else fp32. For the ops on
/// elements, `binary` and `estimator`, every input has the logits' shape.
struct Call {
  Settings settings;
  std::size_t axes;
  std::array<std::size_t, kMostAxes> shape;
  Array logits;
  Array second;           ///< int64 or int32 targets, labels, or a teacher's logits
  Array weight;           ///< for each class
  Array mask;             ///< for each row, a byte that is 0 if the row is ignored
  Array temperature;      ///< for each row, in place of that of the settings
  Array positive_weight;  ///< of a binary label of 1
  Array upstream;         ///< in the value's shape
  Array value;
  Array gradient;  ///< of an op on rows, may be the logits themselves
};

enum class Status : std::uint8_t {
  done,
  stray_target,  ///< one is neither a class nor ignored, and its row is NaN
  out_of_memory
};

/// A framework's threads. `share(count, work)` runs work(0), and perhaps work(k) for other k below `count` beside it.
/// It returns when none is running.
struct Threads {
  std::size_t count;
  std::function<void(std::size_t, const std::function<void(std::size_t)>&)> share;
};

/// The results do not depend on the threads.
Status run(const Call& call, const Threads& threads);

/// Where a call runs on a GPU. Its arrays are then packed, with the classes last, and have the logits' format. But the
/// temperatures have that of the arithmetic, and so may a loss and its upstream gradient. No output overlaps an input.
struct OnGpu {
  void* stream;
  void* memory;          ///< for a reduction: 8 bytes for each row, or for each of up to 4,096 elements, and 16 more
  int device;            ///< -1 for the thread's current one
  bool asserts_targets;  ///< or else the row of a stray one is NaN
};

/// Starts the kernels and does not wait. Returns null, or the error.
using RunOnGpu = const char* (*)(const Call* call, const OnGpu* on);

}  // namespace ulpgate::dropins
