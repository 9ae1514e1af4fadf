// Element-wise ops, reductions and products.
#include <numeric>

#include "graph/onnx/export/writer.h"

namespace gradweave::onnx {
namespace {

std::string_view onnx_name(std::string_view type) {
  static const std::map<std::string_view, std::string_view> others{{"AddV2", "Add"},
                                                                   {"BiasAdd", "Add"},
                                                                   {"AddN", "Sum"},
                                                                   {"RealDiv", "Div"},
                                                                   {"Maximum", "Max"},
                                                                   {"Minimum", "Min"},
                                                                   {"GreaterEqual", "GreaterOrEqual"},
                                                                   {"LessEqual", "LessOrEqual"},
                                                                   {"LogicalAnd", "And"},
                                                                   {"LogicalOr", "Or"},
                                                                   {"LogicalNot", "Not"},
                                                                   {"Sum", "ReduceSum"},
                                                                   {"Mean", "ReduceMean"},
                                                                   {"Prod", "ReduceProd"},
                                                                   {"Max", "ReduceMax"},
                                                                   {"Min", "ReduceMin"},
                                                                   {"Any", "ReduceMax"},
                                                                   {"All", "ReduceMin"}};
  return others.contains(type) ? others.at(type) : type;
}

std::string choose(ModelWriter& w, const Names& x, DType dtype) {
  // ONNX Runtime's Where takes no bools.
  if (dtype != DType::boolean) return w.add("Where", x);
  return w.add("Or", {w.add("And", {x[0], x[1]}), w.add("And", {w.add("Not", {x[0]}), x[2]})});
}

/// The remainder that has the divisor's sign.
std::string floored_rest(ModelWriter& w, const Names& x, DType dtype) {
  if (!is_floating(dtype)) return w.add("Mod", x);
  const std::string rest = w.add("Mod", x, {{"fmod", true}});
  const std::string differs =
      w.add("Less", {w.add("Mul", {w.add("Sign", {rest}), x[1]}), w.number(0, dtype)});
  return w.add("Where", {differs, w.add("Add", {rest, x[1]}), rest});
}

std::string map_formula(ModelWriter& w, const Node& node, const Names& x) {
  const std::string_view type = node.type();
  const DType dtype = node.inputs().back().dtype();
  const auto number = [&](double value) { return w.number(value, dtype); };
  const auto squared = [&](const std::string& name) { return w.add("Mul", {name, name}); };
  if (type == "AddN" && !is_floating(dtype)) {
    return std::accumulate(x.begin() + 1, x.end(), x[0],
                           [&](const std::string& sum, const std::string& term) {
                             return w.add("Add", {sum, term});
                           });
  }
  if (type == "Square") return squared(x[0]);
  if (type == "SquaredDifference") return squared(w.add("Sub", x));
  if (type == "Rsqrt") return w.add("Reciprocal", {w.add("Sqrt", x)});
  if (type == "Log1p") return w.add("Log", {w.add("Add", {x[0], number(1)})});
  if (type == "Erfc") return w.add("Sub", {number(1), w.add("Erf", x)});
  if (type == "Relu6") return w.add("Clip", {x[0], number(0), number(6)});
  if (type == "LeakyRelu") return w.add(type, x, {{"alpha", node.attrs().get("alpha", 0.2)}});
  if (type == "NotEqual") return w.add("Not", {w.add("Equal", x)});
  if (type == "IsFinite") return w.add("Less", {w.add("Abs", x), number(infinity)});
  if (type == "Cast") return w.converted(x[0], dtype, node.output().dtype());
  if (type == "SelectV2") return choose(w, x, dtype);
  if (type == "FloorMod") return floored_rest(w, x, dtype);
  if (type == "FloorDiv")
    return is_floating(dtype) ? w.add("Floor", {w.add("Div", x)})
                              : w.add("Div", {w.add("Sub", {x[0], w.add("Mod", x)}), x[1]});
  if (type.ends_with("NoNan"))
    return w.add("Where", {w.add("Equal", {x[1], number(0)}), number(0), w.add(type.substr(0, 3), x)});
  return w.add(onnx_name(type), x);
}

AllWritten write_map(ModelWriter& w, const Node& node) {
  const auto [inputs, order] = w.in_one_order(node.inputs(), node.output());
  return {{map_formula(w, node, inputs), order}};
}

/// ONNX Runtime folds a constant term into the convolution before it, but no difference.
AllWritten write_difference(ModelWriter& w, const Node& node) {
  if (!w.value_of(node.input(1)) || !is_floating(node.output().dtype())) return write_map(w, node);
  const auto [inputs, order] = w.in_one_order(node.inputs(), node.output());
  return {{w.add("Add", {inputs[0], w.add("Neg", {inputs[1]})}), order}};
}

AllWritten write_old_select(ModelWriter& w, const Node& node) {
  std::string condition = w.in_order(node.input(0));
  if (rank_of(node.input(0)) == 1 && rank_of(node.output()) > 1)
    condition = w.add("Unsqueeze", {condition, w.list(count_from(1, rank_of(node.output())))});
  return {
      choose(w, {condition, w.in_order(node.input(1)), w.in_order(node.input(2))}, node.output().dtype())};
}

AllWritten write_reduction(ModelWriter& w, const Node& node) {
  const bool keeps = node.attrs().get("keep_dims", false), is_constant = bool(w.value_of(node.input(1)));
  Written x = is_constant ? w.as_it_lies(node.input(0)) : w.in_order(node.input(0));
  Dims axes = is_constant ? w.numbers_of(node.input(1)) : Dims();
  for (int64_t& axis : axes) axis = x.place_of(axis);
  const DType dtype = node.output().dtype(), computed = dtype == DType::boolean ? DType::int32 : dtype;
  const std::string listed =
      is_constant ? w.list(axes) : w.add("Reshape", {w.as_int64(node.input(1)), w.list({-1})});
  const std::string result = w.add(onnx_name(node.type()), {w.converted(x.name, dtype, computed), listed},
                                   {{"keepdims", keeps}, {"noop_with_empty_axes", axes.empty()}});
  // The maximum of no bools is the lowest integer.
  x.name = dtype == DType::boolean ? w.add("Greater", {result, w.number(0, computed)}) : result;
  return {keeps ? x : x.without(axes)};
}

AllWritten write_place_of_extreme(ModelWriter& w, const Node& node) {
  const Attrs attrs{{"axis", w.numbers_of(node.input(1))[0]}, {"keepdims", false}};
  return {w.converted(w.add(node.type(), {w.in_order(node.input(0))}, attrs), DType::int64,
                      node.output().dtype())};
}

AllWritten write_top(ModelWriter& w, const Node& node) {
  const pb::NodeProto& top = w.add_node(
      "TopK", {w.in_order(node.input(0)), w.add("Reshape", {w.as_int64(node.input(1)), w.list({1})})}, {}, 2);
  return {top.output(0), w.converted(top.output(1), DType::int64, node.output(1).dtype())};
}

AllWritten write_product(ModelWriter& w, const Node& node) {
  const auto factor = [&](int input, const char* plain, const char* batched) {
    if (!node.attrs().get(plain, false) && !node.attrs().get(batched, false))
      return w.in_order(node.input(input));
    Dims order = count_from(0, rank_of(node.input(input)));
    std::swap(order.back(), order[order.size() - 2]);
    return w.in_order(node.input(input), order);
  };
  return {w.add("MatMul", {factor(0, "transpose_a", "adj_x"), factor(1, "transpose_b", "adj_y")})};
}

AllWritten write_half_square_sum(ModelWriter& w, const Node& node) {
  const std::string sum = w.add("ReduceSumSquare", {w.as_it_lies(node.input(0)).name}, {{"keepdims", false}});
  return {w.add("Mul", {sum, w.number(0.5, node.output().dtype())})};
}

}  // namespace

Spellings math_spellings() {
  Spellings rows{
      {"Sub", write_difference},
      {"SquaredDifference", write_map},
      {"Select", write_old_select},
      {"Sum", write_reduction},
      {"Mean", write_reduction},
      {"Prod", write_reduction},
      {"Max", write_reduction},
      {"Min", write_reduction},
      {"Any", write_reduction},
      {"All", write_reduction},
      {"ArgMax", write_place_of_extreme},
      {"ArgMin", write_place_of_extreme},
      {"TopKV2", write_top},
      {"MatMul", write_product},
      {"BatchMatMul", write_product},
      {"BatchMatMulV2", write_product},
      {"L2Loss", write_half_square_sum},
      {"Cumsum",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("CumSum", {w.in_order(n.input(0)), w.in_order(n.input(1))},
                       {{"exclusive", n.attrs().get("exclusive", false)},
                        {"reverse", n.attrs().get("reverse", false)}})};
       }},
  };
  for (const char* type :
       {"Abs",      "Acos",         "Acosh",      "Add",       "AddN",       "AddV2",      "Asin",
        "Asinh",    "Atan",         "Atanh",      "BiasAdd",   "BitwiseAnd", "BitwiseOr",  "BitwiseXor",
        "Cast",     "Ceil",         "Cos",        "Cosh",      "Div",        "DivNoNan",   "Elu",
        "Equal",    "Erf",          "Erfc",       "Exp",       "Floor",      "FloorDiv",   "FloorMod",
        "Greater",  "GreaterEqual", "IsFinite",   "LeakyRelu", "Less",       "LessEqual",  "Log",
        "Log1p",    "LogicalAnd",   "LogicalNot", "LogicalOr", "Maximum",    "Minimum",    "Mul",
        "MulNoNan", "Neg",          "NotEqual",   "Pow",       "RealDiv",    "Reciprocal", "Relu",
        "Relu6",    "Round",        "Rsqrt",      "SelectV2",  "Sigmoid",    "Sign",       "Sin",
        "Sinh",     "Softplus",     "Sqrt",       "Square",    "Tan",        "Tanh"})
    rows.push_back({type, write_map});
  return rows;
}

}  // namespace gradweave::onnx
