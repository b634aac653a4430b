// What the runner and a worker say to each other: one line of JSON at a time, on the worker's descriptor 3. Tensors
// lie in the shared memory on its descriptor 4. src/python/ulpgate/worker speaks the same.
//
//   runner: LoadRequest      worker: Capabilities
//   runner: ProbeRequest        worker: Capabilities       once, if the first answer is untried
//   runner: Request      worker: Reply       for each call
//
// Before an answer a worker may send empty lines. Each restarts the time-out: compiling is no hang.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/core/call/signature.hpp"

namespace ulpgate::runner {

inline constexpr int kSocketDescriptor = 3;
inline constexpr int kMemoryDescriptor = 4;

/// A row takes a fraction of a millisecond under the emulation of CUDA, so generated batches are kept to so many.
inline constexpr std::size_t kMostEmulatedRows = 65;

/// What to load. A Python function does not say what it computes, so the rest tells its worker.
struct LoadRequest {
  std::string target;
  std::vector<std::string> ops;     ///< empty for all
  std::vector<std::string> dtypes;  ///< empty for all
  std::string framework;
  std::string reduction;
  std::string device;
  std::string isa;
  std::string emulation;  ///< its folder, if a Python file's CUDA is to run there
  Axes axes;
  std::size_t classes = 0;         ///< the only width that it takes, or 0
  std::size_t likely_classes = 0;  ///< a width to try if it fails on the usual ones
  Extent limit;                    ///< the most that it is meant for; 0 for no limit
  bool value_only = false;         ///< no gradient is expected of a Python function
  bool listing = false;            ///< no call will follow, so nothing heavy need be loaded
  bool in_process = false;         ///< the worker is the user's own process, and options are Python's keywords
  std::string teacher_dtype;       ///< of labels or a teacher, if not that of the logits
  std::size_t parts = 1;           ///< the ranks that the classes are split over
  std::size_t depth = 0;           ///< these two as in Scope
  bool equal_lengths = false;
  std::map<std::string, std::string> operands;  ///< the options of that type that are declared, with their values
  std::string learnt;                           ///< that of the capabilities, for the workers that come after
};

/// What a trial showed that a function does not take.
struct Declined {
  std::string op;
  std::string dtype;
  std::string option;  ///< empty if it is the format itself
  std::string reason;
  bool excused = false;
};

struct Capabilities {
  std::string error;        ///< the user's to mend
  std::string unavailable;  ///< why it cannot run on this machine
  std::string version;
  std::string device = "cpu";
  std::string framework;                            ///< of a Python function
  std::vector<std::string> instruction_sets;        ///< the code paths that the user may choose from
  std::map<std::string, std::string> replacements;  ///< by op: a mended function to call instead
  std::vector<std::string> sources;                 ///< the files of the code that was loaded
  std::vector<Signature> signatures;
  std::vector<Declined> declined;
  std::size_t most_rows = kMaxBatchLogits;  ///< to generate for a call, where each row takes milliseconds
  bool untried = false;                     ///< the signatures are guesses until the function has been called
  bool emulated = false;                    ///< its device is neither the plain CPU nor a GPU
  std::string learnt;                       ///< by the trial, of how to call the function. Only a worker reads it

  [[nodiscard]] bool on_gpu() const { return device.starts_with("cuda"); }
};

/// Asks for a few mild calls, to learn what a function returns. It is apart from loading since it may crash or hang.
struct ProbeRequest {};

/// Kept free on each side of each tensor.
inline constexpr std::size_t kGuardBytes = 2048;

struct Placement {
  std::string name;  ///< as in the call's plan
  std::size_t offset = 0;
  std::size_t bytes = 0;  ///< from its first element to the end of its last
  int format = 0;         ///< a ulpgate_format
  std::size_t rank = 0;
  std::array<std::int64_t, Axes::kMost> shape{};
  std::array<std::int64_t, Axes::kMost> strides{};  ///< in elements
  int class_axis = -1;                              ///< along which it is split over ranks, if it is
  bool is_output = false;
};

/// An option that the kernel accepts, and that is not neutral.
struct Passed {
  std::string name;
  double number = 0;
  std::string text;    ///< if its values are words
  std::string tensor;  ///< the placement's name, if it is one
};

struct Request {
  std::string op;
  std::vector<Placement> tensors;  ///< the logits first
  std::vector<Passed> options;
  bool backward_twice = false;
  bool interleaved = false;
  bool may_refuse = false;  ///< whether an exception declines its layout
  std::size_t bytes = 0;    ///< to the end of the last guard
  std::string derivative;
  std::vector<std::size_t> parts;  ///< how many classes each rank gets
  std::size_t rank = 0;            ///< whose outputs count, of those that every rank has whole
};

struct Reply {
  int status = ULPGATE_OK;
  std::string message;
  bool fatal = false;        ///< the worker is of no more use, as after an illegal access on a GPU
  std::string cause;         ///< see Outcome
  bool of_gradient = false;  ///< the value was delivered
  std::string misuse;        ///< of memory, by its name, if the emulation of CUDA found one
  bool is_not_emulated = false;
};

std::string encode(const LoadRequest& load_request);
std::string encode(const Capabilities& capabilities);
std::string encode(const ProbeRequest& probe);
std::string encode(const Request& request);
std::string encode(const Reply& reply);

/// Empty if the line is not such a message.
template <class Message>
std::optional<Message> decode(const std::string& line);

}  // namespace ulpgate::runner
