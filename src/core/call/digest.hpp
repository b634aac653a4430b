// Tells whether two large arrays have the same bits, without keeping either. It is not meant for adversaries.
#pragma once

#include "src/core/call/batch.hpp"

namespace ulpgate {

/// `earlier` is the digest of what comes before. A change within one group of eight bytes always shows.
std::uint64_t digest_of(std::span<const std::byte> bytes, std::uint64_t earlier);

std::uint64_t digest_of(const Outputs& outputs);

}  // namespace ulpgate
