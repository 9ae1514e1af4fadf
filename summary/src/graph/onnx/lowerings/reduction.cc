// Reductions, extremes and running sums.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

class Reducer {
 public:
  explicit Reducer(Call& c) : axes_(c.list("axes", 1)), keeps_(c.flag("keepdims", true)) {
    const bool none_means_none = c.flag("noop_with_empty_axes");
    if (!axes_ || known_size(axes_, 0) == 0)
      axes_ = none_means_none ? wholes(c.graph, {}) : range(c.graph, 0, op("Rank", {c[0]}));
  }

  Output operator()(std::string_view type, const Output& x) const {
    return op(type, {x, axes_}, {{"keep_dims", keeps_}});
  }

  Output log_sum_exp(const Output& x) const {
    const Output highest = stop_gradient(op("Max", {x, axes_}, {{"keep_dims", true}}));
    const Output shift = select(is_finite(highest), highest, 0), sums = (*this)("Sum", exp(x - shift));
    return log(sums) + (*this)("Sum", shift);
  }

 private:
  Output axes_;
  bool keeps_;
};

Results place_of_extreme(Call& c) {
  const int axis = c.axis(0);
  const bool takes_last = c.flag("select_last_index");
  const Output x = takes_last ? reverse(c[0], axis) : c[0];
  Output place = c.type == "ArgMax" ? argmax(x, axis) : argmin(x, axis);
  if (takes_last) place = size_at(x, axis) - 1 - place;
  return c.flag("keepdims", true) ? expand_dims(place, axis) : place;
}

Results top_values(Call& c) {
  c.ignore({"sorted"});
  const int64_t axis = c.integer("axis", -1);
  const bool is_largest = c.flag("largest", true);
  // Its own inverse, which no integer overflows in.
  const auto turned = [&](const Output& x) {
    return is_largest ? x : is_floating(x.dtype()) ? -x : (x.dtype() == DType::uint8 ? 255 : -1) - x;
  };
  const Output k = c.has_attr("k") ? whole(c.graph, c.attr<int64_t>("k")) : as_scalar(c[1]);
  const auto moved = [&](const Output& x, int64_t from, int64_t to) {
    return axis == -1 ? x : move_axis(x, from, to);
  };
  const Node top = node_of("TopKV2", {turned(moved(c[0], axis, -1)), cast(k, DType::int32)});
  return Outputs{moved(turned(top.output(0)), -1, axis), moved(cast(top.output(1), DType::int64), -1, axis)};
}

Results running(Call& c) {
  return op(c.type == "CumSum" ? "Cumsum" : "Cumprod", {c[0], as_scalar(c[1])},
            {{"exclusive", c.flag("exclusive")}, {"reverse", c.flag("reverse")}});
}

}  // namespace

Family reduction_lowerings() {
  return {
      {"ReduceSum", [](Call& c) -> Results { return Reducer(c)("Sum", c[0]); }},
      {"ReduceMean", [](Call& c) -> Results { return Reducer(c)("Mean", c[0]); }},
      {"ReduceProd", [](Call& c) -> Results { return Reducer(c)("Prod", c[0]); }},
      {"ReduceMax",
       [](Call& c) -> Results { return Reducer(c)(c[0].dtype() == DType::boolean ? "Any" : "Max", c[0]); }},
      {"ReduceMin",
       [](Call& c) -> Results { return Reducer(c)(c[0].dtype() == DType::boolean ? "All" : "Min", c[0]); }},
      {"ReduceL1", [](Call& c) -> Results { return Reducer(c)("Sum", abs(c[0])); }},
      {"ReduceL2", [](Call& c) -> Results { return root_of(Reducer(c)("Sum", square(c[0])), 2); }},
      {"ReduceSumSquare", [](Call& c) -> Results { return Reducer(c)("Sum", square(c[0])); }},
      {"ReduceLogSum", [](Call& c) -> Results { return log(Reducer(c)("Sum", c[0])); }},
      {"ReduceLogSumExp", [](Call& c) -> Results { return Reducer(c).log_sum_exp(c[0]); }},
      {"ArgMax", place_of_extreme},
      {"ArgMin", place_of_extreme},
      {"TopK", top_values},
      {"CumSum", running},
      {"CumProd", running},
  };
}

}  // namespace gradweave::onnx
