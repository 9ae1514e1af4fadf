#include "fusion/parts.h"

#include "fusion/match.h"
#include "support/shape_rules.h"

namespace gradweave {

std::optional<Part> Part::of(const plan::Value& value) {
  const plan::Step& step = *value.step;
  const bool is_split = is_op(step, "Split");
  if ((!is_split && !is_op(step, "Unpack")) || value.shape.size() == 0) return std::nullopt;
  const plan::Value& whole = step.inputs.back();
  const auto axis =
      is_split ? step.inputs[0].constant().item<int64_t>() : step.attrs->get<int64_t>("axis", 0);
  const int64_t rows = count_between(whole.shape, 0, resolve_axis(axis, whole.shape.rank()));
  const int64_t width = value.shape.size() / rows;
  return Part{whole, value.output * width, rows, width, whole.shape.size() / rows};
}

}  // namespace gradweave
