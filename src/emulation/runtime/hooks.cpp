// What GCC's sanitizers call at each access, in place of their own libraries; and the functions of the C
// library that the linker redirects. The names and signatures are theirs.
#include <fmt/format.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <new>

#include "src/emulation/runtime/fault.hpp"
#include "src/emulation/runtime/memory.hpp"
#include "src/emulation/runtime/shared_memory.hpp"

namespace {

using namespace ulpgate::emulation;

struct SourceLocation {
  const char* file;
  std::uint32_t line;
  std::uint32_t column;
};

struct TypeDescriptor {
  std::uint16_t kind;
  std::uint16_t info;
  char first_letter;  ///< of its name

  [[nodiscard]] const char* name() const { return reinterpret_cast<const char*>(this) + 4; }
};

struct TypeMismatch {
  SourceLocation location;
  const TypeDescriptor* type;
  std::uint8_t log_alignment;
};

struct IndexOutOfBounds {
  SourceLocation location;
  const TypeDescriptor* array;
};

/// In global memory it is how blocks signal to each other, and so no race. In shared memory it orders nothing.
void watch_volatile(const void* place, std::size_t bytes, Use use, const void* site) {
  if (current == nullptr || is_shared(place)) return watch(place, bytes, use, site);
  watch(place, bytes, Use::open_update, site);
  if (use == Use::read && !is_local(place)) note_poll(place, *static_cast<const std::uint8_t*>(place), site);
}

void* watched_copy(void* to, const void* from, std::size_t bytes, const void* site) {
  watch(from, bytes, Use::read, site);
  watch(to, bytes, Use::write, site);
  return std::memmove(to, from, bytes);
}

void refuse_in_kernel(const void* site) {
  if (current != nullptr) report({FaultKind::unsupported, site, "malloc or new in a kernel"});
}

/// A maximum passes over a NaN, but would not pass over what a GPU has in its place.
bool is_undefined(float x) { return std::bit_cast<std::uint32_t>(x) == static_cast<std::uint32_t>(kUndefined); }

bool is_fast_math() { return current != nullptr && current_launch->fast_math; }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define SITE __builtin_return_address(0)

#define ACCESS_HOOKS(bytes)                                                                              \
  void __tsan_read##bytes(const void* place) { watch(place, bytes, Use::read, SITE); }                   \
  void __tsan_write##bytes(const void* place) { watch(place, bytes, Use::write, SITE); }                 \
  void __tsan_volatile_read##bytes(const void* place) { watch_volatile(place, bytes, Use::read, SITE); } \
  void __tsan_volatile_write##bytes(const void* place) { watch_volatile(place, bytes, Use::write, SITE); }

#define ATOMIC_UPDATE(bits, T, name) \
  T __tsan_atomic##bits##_##name(T* place, T value, int) { return __atomic_##name(place, value, __ATOMIC_SEQ_CST); }

// Of host code, such as a shared pointer's count.
#define ATOMIC_HOOKS(bits, T)                                                                                    \
  T __tsan_atomic##bits##_load(T* place, int) { return __atomic_load_n(place, __ATOMIC_SEQ_CST); }               \
  void __tsan_atomic##bits##_store(T* place, T value, int) { __atomic_store_n(place, value, __ATOMIC_SEQ_CST); } \
  T __tsan_atomic##bits##_exchange(T* place, T value, int) { return std::atomic_ref(*place).exchange(value); }   \
  int __tsan_atomic##bits##_compare_exchange_strong(T* place, T* expected, T value, int, int) {                  \
    return std::atomic_ref(*place).compare_exchange_strong(*expected, value);                                    \
  }                                                                                                              \
  int __tsan_atomic##bits##_compare_exchange_weak(T* place, T* expected, T value, int, int) {                    \
    return std::atomic_ref(*place).compare_exchange_strong(*expected, value);                                    \
  }                                                                                                              \
  ATOMIC_UPDATE(bits, T, fetch_add)                                                                              \
  ATOMIC_UPDATE(bits, T, fetch_sub)                                                                              \
  ATOMIC_UPDATE(bits, T, fetch_and)                                                                              \
  ATOMIC_UPDATE(bits, T, fetch_or)                                                                               \
  ATOMIC_UPDATE(bits, T, fetch_xor)

#pragma GCC visibility push(default)
extern "C" {

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8, std::uint8_t)
ATOMIC_HOOKS(16, std::uint16_t)
ATOMIC_HOOKS(32, std::uint32_t)
ATOMIC_HOOKS(64, std::uint64_t)

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void** /*place*/, void* /*table*/) {}
void __tsan_atomic_signal_fence(int /*order*/) {}
void __tsan_atomic_thread_fence(int /*order*/) { std::atomic_thread_fence(std::memory_order_seq_cst); }
void __tsan_read_range(const void* place, std::size_t bytes) { watch(place, bytes, Use::read, SITE); }
void __tsan_write_range(const void* place, std::size_t bytes) { watch(place, bytes, Use::write, SITE); }
void* __wrap_memcpy(void* to, const void* from, std::size_t bytes) { return watched_copy(to, from, bytes, SITE); }
void* __wrap_memmove(void* to, const void* from, std::size_t bytes) { return watched_copy(to, from, bytes, SITE); }
void* __wrap_memset(void* to, int byte, std::size_t bytes) {
  return watch(to, bytes, Use::write, SITE), std::memset(to, byte, bytes);
}

void* __wrap_malloc(std::size_t bytes) { return refuse_in_kernel(SITE), std::malloc(bytes); }
void* __wrap__Znwm(std::size_t bytes) { return refuse_in_kernel(SITE), operator new(bytes); }
void* __wrap__Znam(std::size_t bytes) { return refuse_in_kernel(SITE), operator new[](bytes); }

float __wrap_fmaxf(float x, float y) { return is_undefined(x) ? x : is_undefined(y) ? y : std::fmax(x, y); }
float __wrap_expf(float x) { return is_fast_math() ? fast_exp(x) : std::exp(x); }
float __wrap_logf(float x) { return is_fast_math() ? fast_log(x) : std::log(x); }

/// A thread's own arrays are registers on a GPU, and have no alignment.
void __ubsan_handle_type_mismatch_v1(const TypeMismatch* mismatch, const void* place) {
  if (current == nullptr || is_local(place)) return;
  const std::size_t alignment = std::size_t{1} << mismatch->log_alignment;
  const std::size_t past = reinterpret_cast<std::uintptr_t>(place) % alignment;
  if (past == 0) return;
  report_misuse({FaultKind::misaligned, SITE,
                 fmt::format("{} uses a {} at {} bytes past a multiple of {}", own_name(), mismatch->type->name(), past,
                             alignment)});
}

/// A GPU goes on with some number, where the host would end the process.
void __ubsan_handle_divrem_overflow(const void* /*data*/, std::uintptr_t /*dividend*/, std::uintptr_t /*divisor*/) {
  if (current != nullptr) report_misuse({FaultKind::unsupported, SITE, "an integer division by zero"});
}

/// For a thread's own arrays. A shared one is judged by address: code may index past a row, or only form an address.
void __ubsan_handle_out_of_bounds(const IndexOutOfBounds* data, std::uintptr_t index) {
  const char* extent = std::strchr(data->array->name(), '[');
  if (current == nullptr || extent == nullptr || may_index_shared_array(SITE, std::strtoul(extent + 1, nullptr, 10)))
    return;
  report_misuse({FaultKind::out_of_bounds, SITE,
                 fmt::format("{} uses index {} of a {}", own_name(), static_cast<int>(index), data->array->name())});
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
