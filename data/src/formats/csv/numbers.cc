#include "formats/csv/numbers.h"

#include <algorithm>
#include <cmath>

#include "text/text.h"

namespace gradweave {
namespace {

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

bool take_group_mark(std::string_view& text, char decimal) {
  return take(text, decimal == '.' ? "," : ".") || take(text, " ") || take(text, "\u00A0") ||
         take(text, "\u202F") || take(text, "'") || take(text, "\u2019");
}

/// Respells the cell as std::from_chars reads it.
std::optional<std::string> respell(std::string_view cell, char decimal) {
  std::string plain;
  if (take(cell, "-") || take(cell, "\u2212")) {
    plain = "-";
  } else {
    take(cell, "+");
  }
  const std::string_view first = take_digits(cell);
  plain += first;
  const bool may_group = !first.empty() && first.size() <= 3 && first[0] != '0';
  bool grouped = false;
  while (may_group && take_group_mark(cell, decimal)) {
    const std::string_view group = take_digits(cell);
    if (group.size() != 3) return {};
    plain += group;
    grouped = true;
  }
  if (take(cell, {&decimal, 1})) plain.append(".").append(take_digits(cell));
  if (!cell.empty() && (grouped || (cell[0] != 'e' && cell[0] != 'E'))) return {};
  return plain.append(cell);
}

}  // namespace

std::optional<CellNumber> parse_number(std::string_view cell, char decimal) {
  cell = trim(cell);
  if (const auto integer = parse_whole<long long>(cell))
    return CellNumber{static_cast<double>(*integer), integer};
  const std::optional<std::string> plain = respell(cell, decimal);
  const std::optional<double> real = plain ? parse_whole<double>(*plain) : std::nullopt;
  if (!real || !std::isfinite(*real)) return {};
  return CellNumber{*real};
}

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

bool is_gap(std::string_view cell) {
  constexpr std::string_view words[] = {"na",   "n/a",  "n.a.",     "nan",    "nat",
                                        "<na>", "null", "none",     "nil",    "missing",
                                        "\\n",  "inf",  "infinity", "\u2013", "\u2014"};
  const std::string lower = lower_case(trim(cell));
  const size_t start = lower.find_first_not_of("+-.?");
  // Spreadsheets write errors as "#N/A" or "#DIV/0!".
  const bool is_error =
      lower.starts_with('#') && (lower == "#n/a" || lower.ends_with('!') || lower.ends_with('?'));
  return start == std::string::npos || is_error ||
         std::ranges::count(words, std::string_view(lower).substr(start)) > 0;
}

std::optional<char> decimal_shown_by(std::string_view cell) {
  if (std::ranges::none_of(cell, [](char letter) { return letter == '.' || letter == ','; })) return {};
  const bool with_point = parse_number(cell, '.').has_value();
  if (with_point == parse_number(cell, ',').has_value()) return {};
  return with_point ? '.' : ',';
}

}  // namespace gradweave
