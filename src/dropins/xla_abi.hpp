// The few structures of XLA's foreign function interface that xla.cpp reads, so that the build needs no JAX.
// XLA only appends fields within a major version. A test holds each offset against the header that jaxlib ships.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ulpgate::dropins::xla {

inline constexpr int kMajorVersion = 0;
inline constexpr int kOldestMinorVersion = 1;  ///< that of jaxlib 0.6.2
inline constexpr int kNewestMinorVersion = 3;  ///< that of jaxlib 0.10.2

inline constexpr int kMetadataExtension = 1;
inline constexpr int kResourceExhausted = 8, kInternal = 13;
inline constexpr int kPred = 1, kS32 = 4, kS64 = 5, kF16 = 10, kF32 = 11, kF64 = 12, kBF16 = 16;

struct Context;
struct Error;

struct Extension {
  std::size_t size;
  int type;
  Extension* next;
};

/// What most structures start with.
struct Header {
  std::size_t size;
  Extension* extension;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  int format;
  void* data;
  std::int64_t axes;
  const std::int64_t* shape;
};

struct Buffers {
  Header header;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Numbers {
  int format;
  std::size_t count;
  const void* data;
};

struct Attributes {
  Header header;
  std::int64_t count;
  const int* kinds;
  const void* names;
  const Numbers* const* items;
};

struct Stream {
  Header header;
  Context* context;
  void* stream;
};

struct NewError {
  Header header;
  const char* message;
  int code;
};

struct Task {
  Header header;
  Context* context;
  void (*run)(void*);
  void* data;
};

struct ThreadCount {
  Header header;
  Context* context;
  std::int64_t* count;
};

struct OldError {
  Header header;
  Error* error;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(NewError*);
  const void* message_of_error;
  void (*destroy_error)(OldError*);
  const void* register_handler;
  Error* (*get_stream)(Stream*);
  std::array<const void*, 6> unused;
  Error* (*schedule)(Task*);
  Error* (*count_threads)(ThreadCount*);
};

struct Frame {
  Header header;
  const Api* api;
  Context* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace ulpgate::dropins::xla
