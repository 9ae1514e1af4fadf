#pragma once

#include <gradweave/data/csv.h>

#include "formats/csv/records.h"

namespace gradweave {

/// How a CSV file is laid out.
struct CsvLayout {
  char separator = ',';
  /// Nothing if no cell shows it.
  std::optional<char> decimal;
  bool has_header = false;
  std::vector<std::string> names;
  CsvPosition first_row;
  int64_t row_count = 0;
};

/// Works the layout out, and checks that every row has a cell for every column. `file` is for messages.
CsvLayout find_layout(std::string_view text, const CsvOptions& options, const std::string& file);

}  // namespace gradweave
