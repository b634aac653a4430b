// The two 16-bit formats as storage types, and rounding to any binary format.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace ulpgate {

constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

/// The largest power of two that is at most |x|; 0 for a subnormal x.
constexpr double binade(double x) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & (0x7ffULL << 52U)); }

/// Rounds to nearest, ties to even, in a format narrower than double.
inline double round_narrow(double x, int precision, int min_exponent, int max_exponent) {
  const double beyond = power_of_two(max_exponent + 1);
  // The last place of `anchor` is the format's last place at x, so the addition rounds and the subtraction is exact.
  const double anchor =
      std::min(std::max(binade(x), power_of_two(min_exponent)), beyond) * power_of_two(53 - precision);
  const double size = (std::abs(x) + anchor) - anchor;
  return std::copysign(size >= beyond ? std::numeric_limits<double>::infinity() : size, x);
}

struct BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(double x) : BFloat16(from_rounded(static_cast<float>(round_narrow(x, 8, -126, 127)))) {}

  static BFloat16 from_rounded(float x) {
    return std::bit_cast<BFloat16>(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(x) >> 16U));
  }
  explicit operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U); }
  explicit operator double() const { return static_cast<float>(*this); }
};

/// No conversion passes through a subnormal float, so they also hold where the processor flushes those.
struct Float16 {
  std::uint16_t bits = 0;

  Float16() = default;
  explicit Float16(double x) : Float16(from_rounded(static_cast<float>(round_narrow(x, 11, -14, 15)))) {}

  static Float16 from_rounded(float x) {
    const float size = std::abs(x);
    // Adding 1/2 moves a multiple of 2^-24 into the last places.
    const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(size + 0.5F) & 0x3ffU;
    const std::uint32_t normal = (std::bit_cast<std::uint32_t>(size) - kRebias) >> 13U;
    const std::uint32_t finite = size < 0x1p-14F ? subnormal : normal;
    const std::uint32_t magnitude = size < 0x1p16F ? finite : 0x7c00U | (normal & 0x3ffU);
    const std::uint32_t sign = (std::bit_cast<std::uint32_t>(x) >> 16U) & 0x8000U;
    return std::bit_cast<Float16>(static_cast<std::uint16_t>(sign | magnitude));
  }
  explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t widened = (magnitude << 13U) + (magnitude < 0x7c00U ? kRebias : 2 * kRebias);
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    return std::bit_cast<float>((magnitude < 0x400U ? subnormal : widened) | ((bits & 0x8000U) << 16U));
  }
  explicit operator double() const { return static_cast<float>(*this); }

 private:
  static constexpr std::uint32_t kRebias = (127U - 15U) << 23U;
};

}  // namespace ulpgate
