#pragma once

#include <gradweave/data/csv.h>

#include "formats/csv/records.h"

namespace gradweave {

/// How a CSV file is laid out.
struct CsvLayout {
  CsvDialect dialect;
  /// For each column; nothing if none of its cells shows it.
  std::vector<std::optional<char>> decimals;
  /// The mark of the fractions in all the columns of numbers, if they agree.
  std::optional<char> usual_decimal;
  bool keeps_empty_rows = false;
  /// Whether the first row was taken for a header only since the whole table is words.
  bool guesses_header = false;
  bool has_header = false;
  std::vector<std::string> names;
  size_t width = 0;
  CsvPosition first_row;
  /// The offset after the last row.
  size_t end = 0;
  int64_t row_count = 0;
};

/// An empty line is no row at all, unless the table has just one column.
inline bool is_blank_line(const CsvRecords& row, const CsvLayout& layout) {
  return layout.width > 1 && row.cells().size() == 1 && row.is_empty();
}

/// Calls `visit(record)` for each row. An empty row may have too few cells.
template <class Visit>
void for_each_row(std::string_view text, const CsvLayout& layout, const Visit& visit) {
  for (CsvRecords row(text.substr(0, layout.end), layout.dialect, layout.first_row);
       row.advance(layout.keeps_empty_rows);) {
    if (!is_blank_line(row, layout)) visit(row);
  }
}

/// Works the layout out, and checks that every row has a cell for every column. `file` is for messages.
CsvLayout find_layout(std::string_view text, const CsvOptions& options, const std::string& file);

}  // namespace gradweave
