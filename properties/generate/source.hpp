// Where batches come from. That is all that tells a check, a sweep and a file of logits apart.
#pragma once

#include <cstdint>
#include <string>

#include "src/core/call/batch.hpp"

namespace ulpgate::properties {

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;

  /// Depends on nothing but `number`, and may be called from several threads. The batch is stamped as a plain call.
  virtual void fill(std::uint64_t number, Batch& batch) const = 0;

  /// Batches of one group are alike. Once one has hung, the rest are left out.
  [[nodiscard]] virtual std::string group(std::uint64_t number) const = 0;

  /// Where a row came from, for a reader.
  [[nodiscard]] virtual std::string origin(std::uint64_t number, std::size_t /*row*/) const { return group(number); }

  [[nodiscard]] virtual int repeats(std::uint64_t /*number*/) const { return 1; }

  /// A sum or mean hides one row's small loss among the others', so a batch's first rows are also called on their own.
  [[nodiscard]] virtual std::size_t rows_called_alone(const Batch& /*batch*/) const { return 1; }

  /// Whether another seed would give other rows.
  [[nodiscard]] virtual bool is_drawn() const { return false; }

  /// Whether it takes so much memory that only a few such may be under way at once.
  [[nodiscard]] virtual bool is_large(std::uint64_t /*number*/) const { return false; }

  /// The numbers from `first` to before `second` of the batches whose rows it joins. Those rows count only once.
  [[nodiscard]] virtual std::pair<std::uint64_t, std::uint64_t> parts_of(std::uint64_t /*number*/) const { return {}; }

  [[nodiscard]] bool repeats_rows(std::uint64_t number) const { return parts_of(number).second > 0; }

  /// The rows of a batch that joins others.
  [[nodiscard]] virtual std::size_t joined_rows(std::uint64_t /*number*/) const { return 0; }
};

}  // namespace ulpgate::properties
