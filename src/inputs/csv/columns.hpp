// What a table's header says: where the numbers start, and which columns are wanted.
#pragma once

#include "src/inputs/csv/lines.hpp"
#include "src/inputs/stored.hpp"

namespace ulpgate::inputs::csv {

/// Whether it starts with #, as numpy.savetxt's header and footer do.
bool is_comment(const Line& line);

class Columns {
 public:
  /// Reads past titles, comments and names. Throws InputError.
  Columns(Lines& lines, const Request& request);

  /// Throws InputError unless the line has the wanted columns, and none beyond the header's.
  void require_fit(const Line& line) const;

  const Line* first = nullptr;  ///< the first line of numbers
  bool named = false;
  std::vector<std::size_t> wanted;

 private:
  void leave_out_words();

  std::size_t least_width_ = 0;
  std::size_t width_ = 0;
  std::uint64_t width_line_ = 0;
  std::uint64_t first_line_ = 0;
  std::vector<std::size_t> of_words_;
};

}  // namespace ulpgate::inputs::csv
