#include <algorithm>

#include "support/compose.h"

namespace gradweave {

Integers::Integers(const Shape& shape) : Integers(shape.dims()) {
  if (!shape.has_rank()) fail("a shape of unknown rank cannot be spelled as numbers; use shape_of()");
}

Output Integers::in(const Graph& graph) const {
  if (vector_) return vector_;
  const auto first_tensor = std::ranges::find_if(entries_, &Operand::tensor);
  if (first_tensor == entries_.end()) {
    std::vector<int64_t> numbers;
    for (const Operand& entry : entries_) numbers.push_back(entry.number_as(DType::int64).item<int64_t>());
    return integers(graph, numbers);
  }
  std::vector<Output> scalars;
  for (const Operand& entry : entries_) scalars.push_back(entry.like(*first_tensor->tensor()));
  return stack(scalars);
}

}  // namespace gradweave
