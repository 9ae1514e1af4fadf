#include "encoding/cells.h"

#include <fmt/format.h>

#include <cmath>

#include "core/fail.h"
#include "formats/csv/numbers.h"
#include "text/text.h"

namespace gradweave {

Tensor as_strings(const Tensor& column) {
  if (column.size() != column.shape()[0])
    fail("it needs one value in each row, not the shape {}", column.shape());
  if (column.dtype() == DType::string) return column;
  std::vector<std::string> cells;
  if (is_floating(column.dtype())) {
    for (const double number : column.to_vector<double>()) {
      cells.push_back(std::isnan(number)                 ? ""
                      : column.dtype() == DType::float32 ? fmt::to_string(static_cast<float>(number))
                                                         : fmt::to_string(number));
    }
  } else {
    for (const int64_t number : column.to_vector<int64_t>()) cells.push_back(std::to_string(number));
  }
  return Tensor::of({cells.size()}, cells);
}

Tensor as_numbers(const Tensor& column) {
  if (column.dtype() != DType::string) {
    Tensor numbers = column.cast(DType::float64);
    for (const double number : numbers.values<double>()) {
      if (std::isinf(number)) fail("it holds {}; mend that, or make it a gap (NaN)", number);
    }
    return numbers;
  }
  Tensor numbers = Tensor::uninitialized(DType::float64, column.shape());
  for (double* next = numbers.values<double>().data();
       const std::string& cell : column.values<std::string>()) {
    // Without the file around it, a comma could be either mark.
    const std::optional<CellNumber> number =
        cell.find(',') == std::string::npos ? parse_number(cell, '.') : std::nullopt;
    if (!number && !is_gap(cell)) fail("{} is neither a plain number nor a gap", excerpt(cell));
    *next++ = number ? number->real : NAN;
  }
  return numbers;
}

std::string cell_key(std::string_view cell) {
  cell = trim(cell);
  if (std::ranges::none_of(cell, is_digit)) return std::string(cell);
  std::optional<CellNumber> number = parse_number(cell, '.');
  if (!number) number = parse_number(cell, ',');
  // Digits that a double cannot keep tell identifiers apart.
  if (!number || (!number->integer && std::abs(number->real) >= 0x1p53)) return std::string(cell);
  return number->integer ? std::to_string(*number->integer) : fmt::to_string(number->real + 0.0);
}

}  // namespace gradweave
