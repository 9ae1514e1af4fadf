#include "support/compose.h"

namespace gradweave {

Output dropout(const Output& x, const Operand& rate, std::string_view name) {
  if (!rate.tensor()) {
    const auto number = rate.number_as(DType::float64).item<double>();
    if (!(number >= 0 && number < 1))
      fail("dropout: the rate must be at least 0 and below 1, not {}", number);
  } else if (rate.tensor()->shape().rank() > 0) {
    fail("dropout: the rate must be a scalar, not of shape {}", rate.tensor()->shape());
  }
  return compose(x.graph(), name, "dropout", [&] {
    const Output dropped = rate.like(x);
    const Output draws = random_uniform(x.graph(), shape_of(x), {.dtype = x.dtype()});
    // A product, unlike a selection, lets a NaN through.
    return x * select(greater_equal(draws, dropped), 1 / (1 - dropped), 0);
  });
}

}  // namespace gradweave
