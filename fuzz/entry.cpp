#include "fuzz/entry.hpp"

#include <algorithm>
#include <bit>

#include "ulpgate/error.hpp"

namespace ulpgate::fuzz {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kHeader = "ulpgate corpus 1\n";

template <class T>
void put(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
bool take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

template <class T>
bool put_runs(std::string& bytes, const std::vector<T>& array) {
  for (auto first = array.begin(); first != array.end() && bytes.size() <= kMaxEntryBytes;) {
    const auto bits = std::bit_cast<std::uint64_t>(*first);
    const auto end = std::find_if(first, array.end(), [&](T x) { return std::bit_cast<std::uint64_t>(x) != bits; });
    put(bytes, static_cast<std::uint32_t>(end - first));
    put(bytes, bits);
    first = end;
  }
  return bytes.size() <= kMaxEntryBytes;
}

template <class T>
bool take_runs(std::string_view& bytes, std::vector<T>& array) {
  for (std::span<T> rest = array; !rest.empty();) {
    std::uint32_t count = 0;
    T value{};
    if (!take(bytes, count) || !take(bytes, value) || count == 0 || count > rest.size()) return false;
    std::ranges::fill(rest.first(count), value);
    rest = rest.subspan(count);
  }
  return true;
}

}  // namespace

bool encode(const Batch& batch, std::string& entry) {
  entry = kHeader;
  put(entry, static_cast<std::uint32_t>(batch.rows));
  put(entry, static_cast<std::uint32_t>(batch.classes));
  return put_runs(entry, batch.logits) && put_runs(entry, batch.second) && put_runs(entry, batch.targets) &&
         put_runs(entry, batch.upstream);
}

std::size_t logits_in(std::string_view entry) {
  entry.remove_prefix(std::min(entry.size(), kHeader.size()));
  std::array<std::uint32_t, 2> shape{};
  take(entry, shape);
  return std::size_t{shape[0]} * shape[1];
}

Decoded decode(std::string_view entry, const Signature& signature, Batch& batch) {
  if (!entry.starts_with(kHeader)) return kHeader.starts_with(entry) ? Decoded::broken : Decoded::foreign;
  entry.remove_prefix(kHeader.size());
  std::uint32_t rows = 0;
  std::uint32_t classes = 0;
  if (!take(entry, rows) || !take(entry, classes)) return Decoded::broken;
  if (classes == 0 || classes > kMaxClasses || std::size_t{rows} * classes > kMaxBatchLogits) return Decoded::broken;
  batch.op = signature.op;
  batch.format = signature.format;
  batch.resize(rows, classes);
  const bool read = take_runs(entry, batch.logits) && take_runs(entry, batch.second) &&
                    take_runs(entry, batch.targets) && take_runs(entry, batch.upstream);
  if (!read || !entry.empty()) return Decoded::broken;
  batch.round();
  try {
    batch.validate();
  } catch (const InputError&) {
    return Decoded::broken;
  }
  if (signature.reduction != Reduction::none) std::ranges::fill(batch.upstream, double{batch.upstream[0]});
  return Decoded::whole;
}

}  // namespace ulpgate::fuzz
