// Reading raw columns. One file may show as numbers what another holds as words, so both forms must agree.
#pragma once

#include <gradweave/core/tensor.h>

#include <optional>

namespace gradweave {

/// The place of `name` among `names`, or else that of the only one that differs in letter case or blanks.
std::optional<size_t> place_of_column(const std::vector<std::string>& names, std::string_view name);

/// A column with one value in each row, as strings. A NaN is empty.
Tensor as_strings(const Tensor& column);
/// A column as float64, with NaN for its gaps. Throws for a word, or a number that is infinite.
Tensor as_numbers(const Tensor& column);

/// The same for all spellings of a category: without outer blanks, and with numbers in their shortest form.
std::string cell_key(std::string_view cell);

}  // namespace gradweave
