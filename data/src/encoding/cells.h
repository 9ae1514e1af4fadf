// Reading raw columns. One file may show as numbers what another holds as words, so both forms must agree.
#pragma once

#include <gradweave/core/tensor.h>

namespace gradweave {

/// A column with one value in each row, as strings. A NaN is empty.
Tensor as_strings(const Tensor& column);
/// A column as float64, with NaN for its gaps. Throws for a word, or a number that is infinite.
Tensor as_numbers(const Tensor& column);

/// The same for all spellings of a category: without outer blanks, and with numbers in their shortest form.
std::string cell_key(std::string_view cell);

}  // namespace gradweave
