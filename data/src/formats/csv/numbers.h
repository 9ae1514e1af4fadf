// Numbers as people and spreadsheets write them: "-1.5e3", "1,234.5", "1.234,5", "1 234,5".
#pragma once

#include <optional>
#include <string_view>

namespace gradweave {

struct CellNumber {
  double real = 0;
  /// The exact value of a plain integer, which a double may not hold.
  std::optional<long long> integer = {};
};

/// The cell as a finite number, given the decimal mark. Marks that group thousands must stand where they
/// belong, so "1.5" is no number with a decimal comma.
std::optional<CellNumber> parse_number(std::string_view cell, char decimal);

/// Whether it is a number with either mark.
bool is_number(std::string_view cell);

/// Whether the cell is empty, or one of the usual ways to say that there is no finite number.
bool is_gap(std::string_view cell);

/// The mark that this cell shows its column to use, if only one makes a number of it.
std::optional<char> decimal_shown_by(std::string_view cell);

}  // namespace gradweave
