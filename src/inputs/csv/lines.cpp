#include "src/inputs/csv/lines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ulpgate/batch.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::inputs::csv {
namespace {

constexpr std::uint64_t kChunkBytes = 1U << 18U;
constexpr std::size_t kLongestField = 65536;
constexpr std::size_t kMostFields = kMaxClasses + 100;
constexpr std::size_t kLongestLine = 32 * kMaxClasses;

/// Titles and names may hold anything, so the line that decides is the last of the first 20 that ends in a digit.
char separator_of(std::string_view text) {
  std::string_view sample;
  for (int seen = 0; seen < 20 && !text.empty();) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t last = line.find_last_not_of(" \t,;|\"");
    if (last == std::string_view::npos || line.starts_with('#')) continue;
    const bool in_digit = line[last] >= '0' && line[last] <= '9';
    if (in_digit || seen == 0) sample = line.substr(0, last + 1);
    seen += in_digit ? 1 : 0;
  }
  std::string unquoted;
  bool quoted = false;
  for (const char letter : sample.substr(std::min(sample.find_first_not_of(' '), sample.size()))) {
    quoted = quoted != (letter == '"');
    if (!quoted) unquoted += letter;
  }
  for (const std::string_view mark : {",\t", "\t", ";", "|", ",", " "}) {
    if (unquoted.find(mark) != std::string::npos) return mark[0];
  }
  return ',';
}

}  // namespace

void Line::fail(const std::string& reason) const { throw InputError(fmt::format("line {}: {}", number, reason)); }

Lines::Lines(const Bytes& bytes) : bytes_(bytes), offset_(bytes.text(0, 3) == "\xef\xbb\xbf" ? 3 : 0) {
  const char separator = separator_of(bytes.text(offset_, kChunkBytes));
  spaced_ = separator == ' ';
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, static_cast<unsigned char>(separator));
}

void Lines::add_field(void* text, std::size_t size, void* self) {
  Lines& lines = *static_cast<Lines*>(self);
  std::string_view field(static_cast<const char*>(text), size);
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  if (field.empty() && lines.spaced_) return;
  lines.line_.text_ += field;
  lines.line_.ends_.push_back(lines.line_.text_.size());
}

void Lines::end_line(int /*terminator*/, void* self) { static_cast<Lines*>(self)->complete_ = true; }

/// Parses up to one line break, so that at most one line is completed. False at the end of the file.
bool Lines::feed() {
  if (unread_.empty()) {
    unread_ = chunk_ = bytes_.text(offset_, kChunkBytes);
    offset_ += chunk_.size();
  }
  if (unread_.empty()) {
    csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);  // only now, since a title may hold a stray quote
    if (csv_fini(&parser_, add_field, end_line, this) != 0) line_.fail("a quote is not closed");
    return false;
  }
  const auto* found = std::ranges::find_if(unread_, [](char letter) { return letter == '\n' || letter == '\r'; });
  const std::string_view piece = unread_.substr(0, static_cast<std::size_t>(found - unread_.begin()) + 1);
  unread_.remove_prefix(piece.size());
  if (csv_parse(&parser_, piece.data(), piece.size(), add_field, end_line, this) < piece.size()) throw std::bad_alloc();
  const bool ends_crlf = piece == "\n" && last_ == '\r';
  last_ = piece.back();
  breaks_ += (last_ == '\n' || last_ == '\r') && !ends_crlf ? 1 : 0;
  if (csv_get_buffer_size(&parser_) > kLongestField)
    line_.fail(fmt::format("a quote is not closed, or a field is past the limit of {} bytes", kLongestField));
  if (line_.size() > kMostFields || line_.text_.size() > kLongestLine)
    line_.fail(fmt::format("it is too long: the limit is {} classes, in {} bytes", kMaxClasses, kLongestLine));
  return true;
}

const Line* Lines::next() {
  for (bool more = true; more;) {
    line_.text_.clear();
    line_.ends_.clear();
    line_.number = breaks_ + 1;
    for (complete_ = false; !complete_ && more;) more = feed();
    while (line_.size() > 0 && line_[line_.size() - 1].empty()) line_.ends_.pop_back();
    if (line_.size() > 0) return &line_;
  }
  return nullptr;
}

}  // namespace ulpgate::inputs::csv
