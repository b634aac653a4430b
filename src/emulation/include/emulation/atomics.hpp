// CUDA's atomic functions. Threads take turns, so only the judging of races needs to know of them.
#pragma once

#include <type_traits>

#include "vector_types.hpp"

namespace ulpgate::emulation {

template <class T, class Update>
ULPGATE_INTRINSIC T update_atomically(T* place, bool may_be_peeked_at, Update update) {
  static_assert(sizeof(T) <= 8);
  std::uint64_t bits = atomic_load(place, sizeof(T), may_be_peeked_at);
  T old{};
  __builtin_memcpy(static_cast<void*>(&old), &bits, sizeof(T));
  const T next = update(old);
  __builtin_memcpy(&bits, &next, sizeof(T));
  atomic_store(place, sizeof(T), bits);
  return old;
}

template <class T>
inline constexpr bool is_atomic_integer = std::is_same_v<T, int> || std::is_same_v<T, unsigned> ||
                                          std::is_same_v<T, long long> || std::is_same_v<T, unsigned long long>;

}  // namespace ulpgate::emulation

// Templates give way to a user's own overload, such as atomicMax for floats, which CUDA lacks.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ULPGATE_ATOMIC_AS(name, is_offered, may_be_peeked_at, next)                             \
  template <class T>                                                                            \
    requires(is_offered)                                                                        \
  ULPGATE_INTRINSIC T name(T* place, std::type_identity_t<T> value) {                           \
    return ulpgate::emulation::update_atomically(place, may_be_peeked_at,                       \
                                                 [=]([[maybe_unused]] T old) { return next; }); \
  }
#define ULPGATE_ATOMIC(name, ...)      \
  ULPGATE_ATOMIC_AS(name, __VA_ARGS__) \
  ULPGATE_ATOMIC_AS(name##_block, __VA_ARGS__) ULPGATE_ATOMIC_AS(name##_system, __VA_ARGS__)

ULPGATE_ATOMIC(atomicAdd, std::is_floating_point_v<T> || ulpgate::emulation::is_atomic_integer<T>, false, old + value)
ULPGATE_ATOMIC(atomicSub, ulpgate::emulation::is_atomic_integer<T>, false, old - value)
ULPGATE_ATOMIC(atomicExch, std::is_arithmetic_v<T>, true, value)
ULPGATE_ATOMIC(atomicMin, ulpgate::emulation::is_atomic_integer<T>, true, value < old ? value : old)
ULPGATE_ATOMIC(atomicMax, ulpgate::emulation::is_atomic_integer<T>, true, old < value ? value : old)
ULPGATE_ATOMIC(atomicAnd, ulpgate::emulation::is_atomic_integer<T>, true, (old & value))
ULPGATE_ATOMIC(atomicOr, ulpgate::emulation::is_atomic_integer<T>, true, old | value)
ULPGATE_ATOMIC(atomicXor, ulpgate::emulation::is_atomic_integer<T>, false, old ^ value)
ULPGATE_ATOMIC(atomicInc, std::is_unsigned_v<T>, false, old >= value ? 0 : old + 1)
ULPGATE_ATOMIC(atomicDec, std::is_unsigned_v<T>, false, old == 0 || old > value ? value : old - 1)
#undef ULPGATE_ATOMIC
#undef ULPGATE_ATOMIC_AS
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
  requires std::is_integral_v<T>
ULPGATE_INTRINSIC T atomicCAS(T* place, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return ulpgate::emulation::update_atomically(place, true, [=](T old) { return old == expected ? value : old; });
}

// Each element is atomic on its own.
ULPGATE_INTRINSIC float2 atomicAdd(float2* place, float2 x) {
  return {atomicAdd(&place->x, x.x), atomicAdd(&place->y, x.y)};
}
ULPGATE_INTRINSIC float4 atomicAdd(float4* place, float4 x) {
  return {atomicAdd(&place->x, x.x), atomicAdd(&place->y, x.y), atomicAdd(&place->z, x.z), atomicAdd(&place->w, x.w)};
}
