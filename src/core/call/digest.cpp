#include "src/core/call/digest.hpp"

#include <cstring>

#include "src/support/cloned.hpp"

namespace ulpgate {
namespace {

/// One to one.
std::uint64_t scrambled(std::uint64_t word) {
  word = (word ^ (word >> 32U)) * 0xd6e8feb86659fd93U;
  word = (word ^ (word >> 32U)) * 0xd6e8feb86659fd93U;
  return word ^ (word >> 32U);
}

/// Each word is scrambled with its place and on its own, so that the loop is vectorised.
ULPGATE_CLONED std::uint64_t sum_of_words(const std::byte* bytes, std::size_t count) {
  std::uint64_t sum = 0;
  std::uint64_t key = 0;
  for (std::size_t k = 0; k < count; ++k) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + k * sizeof word, sizeof word);
    sum += scrambled(word + (key += 0x9e3779b97f4a7c15U));
  }
  return sum;
}

}  // namespace

std::uint64_t digest_of(std::span<const std::byte> bytes, std::uint64_t earlier) {
  const std::size_t words = bytes.size() / sizeof(std::uint64_t);
  std::uint64_t rest = 0;
  for (const std::byte byte : bytes.subspan(words * sizeof rest)) rest = rest << 8U | std::to_integer<unsigned>(byte);
  return scrambled(earlier + bytes.size()) + scrambled(rest) + sum_of_words(bytes.data(), words);
}

std::uint64_t digest_of(const Outputs& outputs) {
  const auto bytes = [&](Output output) { return std::as_bytes(std::span(outputs[output])); };
  return digest_of(bytes(kGradient), digest_of(bytes(kValue), 0));
}

}  // namespace ulpgate
