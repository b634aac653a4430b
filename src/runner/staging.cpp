#include "src/runner/staging.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "ulpgate/cloned.hpp"

namespace ulpgate::runner {
namespace {

constexpr std::size_t kAlignment = 64;

template <class Word>
std::size_t count_of(const std::byte* data, std::size_t count, std::uint64_t pattern) {
  const auto* words = reinterpret_cast<const Word*>(data);
  return static_cast<std::size_t>(std::count(words, words + count, static_cast<Word>(pattern)));
}

/// How many items consist of nothing but `word`.
ULPGATE_CLONED std::size_t count_filled(const std::byte* data, std::size_t count, std::size_t item_bytes,
                                        std::uint16_t word) {
  const std::uint64_t pattern = word * 0x0001000100010001ULL;
  if (item_bytes == 2) return count_of<std::uint16_t>(data, count, pattern);
  return item_bytes == 4 ? count_of<std::uint32_t>(data, count, pattern)
                         : count_of<std::uint64_t>(data, count, pattern);
}

}  // namespace

Staging::Staging(std::byte* memory, const Signature& signature, const Batch& batch, std::uint16_t blank)
    : memory_(memory), signature_(signature), batch_(batch), blank_(blank) {
  const std::size_t values = signature.output_size(kValue, batch);
  const std::size_t upstreams = signature.has(kGradient) ? values : 0;
  places_[kLogits] = {batch.format, batch.logits, batch.logits.size()};
  places_[kSecond] = batch.targets.empty() ? Place{batch.format, batch.second, batch.second.size()}
                                           : Place{nullptr, {}, batch.targets.size()};
  places_[kUpstream] = {signature.output_format[kValue], std::span(batch.upstream).first(upstreams), upstreams};
  places_[kValueTensor] = {signature.output_format[kValue], {}, values};
  places_[kGradientTensor] = {signature.output_format[kGradient], {}, signature.output_size(kGradient, batch)};

  std::size_t used = 0;
  for (Place& place : places_) {
    if (place.count == 0) continue;
    place.offset = (used + kGuardBytes + kAlignment - 1) / kAlignment * kAlignment;
    used = place.end() + kGuardBytes;
    std::ranges::fill(words(place.offset - kGuardBytes, place.offset), kCanary);
    std::ranges::fill(words(place.end(), used), kCanary);
    if (place.format == nullptr) {
      std::memcpy(memory + place.offset, batch.targets.data(), place.end() - place.offset);
    } else if (place.input.empty()) {
      std::ranges::fill(words(place.offset, place.end()), blank);
    } else {
      place.format->store(place.input, memory + place.offset);
    }
  }
}

Request Staging::request() const {
  Request request{signature_, batch_.rows, batch_.classes};
  std::ranges::transform(places_, request.offsets.begin(), &Place::offset);
  for (const Place& place : places_) request.bytes = std::max(request.bytes, place.end() + kGuardBytes);
  return request;
}

std::span<std::uint16_t> Staging::words(std::size_t from, std::size_t to) const {
  return {reinterpret_cast<std::uint16_t*>(memory_ + from), (to - from) / 2};
}

std::string Staging::name(Tensor tensor) const {
  return std::string(tensor == kSecond ? name_of(batch_.op->second) : kTensorNames[tensor]);
}

std::string Staging::overrun(Tensor tensor) const {
  const Place& place = places_[tensor];
  const auto intact = [&](std::size_t from) {
    return count_filled(memory_ + from, kGuardBytes / 2, 2, kCanary) == kGuardBytes / 2;
  };
  if (!intact(place.end())) return fmt::format("it wrote past the end of the {}", name(tensor));
  // A long overrun reaches the next tensor's front guard too, but is reported first, at its source.
  if (!intact(place.offset - kGuardBytes)) return fmt::format("it wrote before the start of the {}", name(tensor));
  return "";
}

std::string Staging::changed_input(Tensor tensor) const {
  if (signature_.overwrites_inputs || tensor >= kValueTensor) return "";
  const Place& place = places_[tensor];
  const std::byte* staged = memory_ + place.offset;
  bool same = place.format != nullptr || std::memcmp(staged, batch_.targets.data(), place.end() - place.offset) == 0;
  std::array<double, 2048> original;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (std::size_t at = 0; same && at < place.input.size(); at += original.size()) {
    const auto part = place.input.subspan(at, std::min(original.size(), place.input.size() - at));
    place.format->store(part, original.data());
    same = std::memcmp(staged + at * place.item_bytes(), original.data(), part.size() * place.item_bytes()) == 0;
  }
  return same ? "" : fmt::format("it changed the {}, and has not declared that it overwrites its inputs", name(tensor));
}

std::string Staging::unwritten(Tensor tensor) const {
  if (tensor < kValueTensor) return "";
  const Place& place = places_[tensor];
  const auto blanks = [&](std::size_t first, std::size_t count) {
    return count_filled(memory_ + place.offset + first * place.item_bytes(), count, place.item_bytes(), blank_);
  };
  const std::size_t count = blanks(0, place.count);
  if (count == 0) return "";
  std::size_t first = 0;
  while (blanks(first, 1) == 0) ++first;
  return fmt::format("{} {} of the {} elements of the {} unwritten, or read them before writing; the first is {}",
                     kUnwritten, count, place.count, name(tensor), first);
}

void Staging::collect(const Reply& reply, Outcome& outcome) const {
  outcome.output = kValue;
  if (reply.status != ULPGATE_OK) {
    outcome.ending = reply.status == ULPGATE_UNSUPPORTED ? Ending::unsupported : Ending::raised;
    if (reply.fatal) outcome.ending = Ending::died;
    outcome.detail = reply.message.empty() ? "it gave no reason" : reply.message;
    return;
  }
  for (const auto inspect : {&Staging::overrun, &Staging::changed_input, &Staging::unwritten}) {
    for (const Tensor tensor : {kLogits, kSecond, kUpstream, kValueTensor, kGradientTensor}) {
      outcome.detail = places_[tensor].count > 0 ? (this->*inspect)(tensor) : "";
      if (outcome.detail.empty()) continue;
      outcome.ending = Ending::corrupted;
      outcome.output = tensor == kGradientTensor || tensor == kUpstream ? kGradient : kValue;
      return;
    }
  }
  outcome.ending = Ending::returned;
  for (const Output output : kOutputs) {
    const Place& place = places_[output == kValue ? kValueTensor : kGradientTensor];
    outcome.outputs[output].resize(place.count);
    if (place.count > 0) place.format->load(memory_ + place.offset, outcome.outputs[output]);
  }
}

}  // namespace ulpgate::runner
