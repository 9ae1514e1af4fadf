#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradweave {

/// Where a record begins.
struct CsvPosition {
  size_t offset = 0;
  int64_t line = 1;
};

struct CsvDialect {
  char separator = ',';
  std::optional<char> escape = {};
};

/// Cuts CSV text into records of cells, as RFC 4180 says, with any kind of line end. Cells come without their
/// quotes, and without the white space outside those. With a space as the separator, a run of spaces is one.
class CsvRecords {
 public:
  CsvRecords(std::string_view text, CsvDialect dialect, CsvPosition start)
      : text_(text), separator_(dialect.separator), escape_(dialect.escape), next_(start) {}

  /// Moves to the next record, or to the next that is not empty. False at the end of the text.
  bool advance(bool stops_at_empty = false);

  /// The record as it stands in the text, without its line end.
  std::string_view raw() const { return text_.substr(current_.offset, end_ - current_.offset); }
  bool is_empty() const;
  CsvPosition position() const { return current_; }
  CsvPosition next_position() const { return next_; }
  /// Valid until the next `advance`.
  const std::vector<std::string_view>& cells() const { return cells_; }
  /// Whether a quote in this record is never closed, or is closed in the middle of a cell.
  bool has_stray_quote() const { return stray_quote_; }

 private:
  void read_record();
  std::string_view read_plain();
  std::string_view read_quoted();
  void skip_padding();

  std::string_view text_;
  char separator_;
  std::optional<char> escape_;
  size_t end_ = 0;
  CsvPosition current_;
  CsvPosition next_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unquoted_;
  bool stray_quote_ = false;
};

/// The position of the line after the one at `start`.
CsvPosition next_line(std::string_view text, CsvPosition start);

/// The number of cells up to the last that is not blank.
template <class Cells>
size_t used_width(const Cells& cells) {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace gradweave
