// JAX's way in: handlers for jax.ffi, which work on XLA's own threads or on its stream.
#include <algorithm>
#include <cfenv>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>

#include "src/dropins/call.hpp"
#include "src/dropins/xla_abi.hpp"

namespace ulpgate::dropins {
namespace {

using Work = std::function<void(std::size_t)>;

/// XLA's threads flush subnormal numbers. While this lives they do not, so results are those that PyTorch gets.
class GradualUnderflow {
 public:
  GradualUnderflow() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  GradualUnderflow(const GradualUnderflow&) = delete;
  GradualUnderflow& operator=(const GradualUnderflow&) = delete;
  ~GradualUnderflow() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

/// The caller is itself one of the pool's threads, so it may wait only for helpers that have started. One that starts
/// after it has left finds nothing to do.
class Team {
 public:
  explicit Team(const Work& work) : work_(&work) {}

  void help() {
    std::unique_lock lock(mutex_);
    const Work* work = work_;
    if (work == nullptr) return;
    const std::size_t member = ++joined_;
    lock.unlock();
    const GradualUnderflow scope;
    (*work)(member);
    lock.lock();
    ++finished_;
    changed_.notify_one();
  }

  void disband() {
    std::unique_lock lock(mutex_);
    work_ = nullptr;
    changed_.wait(lock, [&] { return finished_ == joined_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  const Work* work_;
  std::size_t joined_ = 0;
  std::size_t finished_ = 0;
};

/// Its errors say that there is no pool, and the caller then works alone.
bool succeeded(const xla::Frame& frame, xla::Error* error) {
  xla::OldError old{{sizeof old, nullptr}, error};
  if (error != nullptr) frame.api->destroy_error(&old);
  return error == nullptr;
}

void share(const xla::Frame& frame, std::size_t count, const Work& work) {
  using Ticket = std::shared_ptr<Team>;
  const Ticket team = std::make_shared<Team>(work);
  const auto help = [](void* ticket) { (*std::unique_ptr<Ticket>(static_cast<Ticket*>(ticket)))->help(); };
  for (std::size_t member = 1; member < count; ++member) {
    auto* ticket = new (std::nothrow) Ticket(team);
    xla::Task task{{sizeof task, nullptr}, frame.context, help, ticket};
    if (ticket != nullptr && !succeeded(frame, frame.api->schedule(&task))) delete ticket;
  }
  work(0);
  team->disband();
}

Threads threads_of(const xla::Frame& frame) {
  std::int64_t count = 1;
  xla::ThreadCount question{{sizeof question, nullptr}, frame.context, &count};
  if (!succeeded(frame, frame.api->count_threads(&question))) count = 1;
  return {static_cast<std::size_t>(std::max<std::int64_t>(count, 1)),
          [&frame](std::size_t members, const Work& work) { share(frame, members, work); }};
}

std::int64_t format_of(const xla::Buffer& buffer) {
  constexpr std::array<std::pair<int, int>, 7> kFormats{{{xla::kF64, ULPGATE_FP64},
                                                         {xla::kF32, ULPGATE_FP32},
                                                         {xla::kBF16, ULPGATE_BF16},
                                                         {xla::kF16, ULPGATE_FP16},
                                                         {xla::kS64, ULPGATE_INT64},
                                                         {xla::kS32, ULPGATE_INT32},
                                                         {xla::kPred, ULPGATE_UINT8}}};
  return std::ranges::find(kFormats, buffer.format, &std::pair<int, int>::first)->second;
}

/// XLA's buffers are packed and row-major. An empty one stands for no array.
Array array_of(const xla::Buffer& buffer) {
  Array array{};
  std::int64_t size = 1;
  for (std::int64_t k = buffer.axes; k-- > 0; size *= buffer.shape[k]) array.strides[k] = size;
  return size == 0 ? Array{} : Array{buffer.data, format_of(buffer), array.strides};
}

/// The attribute is the bytes of the Settings, and the arguments are the inputs in Call's order. The result is the
/// gradient if there is an upstream one, and else the value.
Call call_of(const xla::Frame& frame) {
  const xla::Buffer* const* arguments = frame.arguments.items;
  Call call{};
  std::memcpy(&call.settings, frame.attributes.items[0]->data, sizeof call.settings);
  call.axes = static_cast<std::size_t>((*arguments)->axes);
  std::copy_n((*arguments)->shape, call.axes, call.shape.begin());
  for (Array* input :
       {&call.logits, &call.second, &call.weight, &call.mask, &call.temperature, &call.positive_weight, &call.upstream})
    *input = array_of(**arguments++);
  (call.upstream.data != nullptr ? call.gradient : call.value) = array_of(*frame.results.items[0]);
  return call;
}

/// Answers, if the frame is no call but a question about the handler.
bool describes_itself(const xla::Frame& frame) {
  xla::Extension* extension = frame.header.extension;
  if (extension == nullptr || extension->type != xla::kMetadataExtension) return false;
  // An older XLA takes no newer version than its own. The oldest does not tell its own here.
  xla::Metadata& metadata = *reinterpret_cast<xla::MetadataExtension*>(extension)->metadata;
  const int minor =
      frame.api == nullptr ? xla::kOldestMinorVersion : std::min(frame.api->version.minor, xla::kNewestMinorVersion);
  metadata.version = {{sizeof metadata.version, nullptr}, xla::kMajorVersion, minor};
  metadata.traits = 0;
  return true;
}

xla::Error* failure(const xla::Frame& frame, int code, const std::string& cause) {
  const std::string message = "ulpgate: " + cause;
  xla::NewError error{{sizeof error, nullptr}, message.c_str(), code};
  return frame.api->create_error(&error);
}

RunOnGpu run_on_gpu = nullptr;

}  // namespace

// A stray target gives NaN and no error, as in Optax.

extern "C" __attribute__((visibility("default"))) xla::Error* ulpgate_xla_handler(const xla::Frame* frame) {
  if (describes_itself(*frame)) return nullptr;
  const GradualUnderflow scope;
  if (run(call_of(*frame), threads_of(*frame)) != Status::out_of_memory) return nullptr;
  return failure(*frame, xla::kResourceExhausted, "no memory for a row's buffers");
}

/// Must come before the GPU's handler is called. The kernels are in a module of their own.
extern "C" __attribute__((visibility("default"))) void ulpgate_xla_connect(RunOnGpu kernels) { run_on_gpu = kernels; }

extern "C" __attribute__((visibility("default"))) xla::Error* ulpgate_xla_gpu_handler(const xla::Frame* frame) {
  if (describes_itself(*frame)) return nullptr;
  xla::Stream question{{sizeof question, nullptr}, frame->context, nullptr};
  if (xla::Error* error = frame->api->get_stream(&question)) return error;
  const Call call = call_of(*frame);
  const OnGpu on{question.stream, nullptr, -1, false};
  const char* cause = run_on_gpu(&call, &on);
  return cause == nullptr ? nullptr : failure(*frame, xla::kInternal, cause);
}

}  // namespace ulpgate::dropins
