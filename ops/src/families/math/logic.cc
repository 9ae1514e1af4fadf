// Comparisons, logic, selection and casts.
#include "families/elementwise.h"

namespace gradweave {
namespace {

Output select_gradient(Context c) {
  const Output zero = c.node.type() == "Select" ? zeros_like(c.gradient()) : Operand(0).like(c.gradient());
  const bool is_first = c.wanted == 1;
  return unbroadcast(
      make(c.node.type(), {c.input(0), is_first ? c.gradient() : zero, is_first ? zero : c.gradient()}),
      c.input(c.wanted));
}

/// The old Select broadcasts nothing but its condition, and that along the leading axis.
Shape condition_shape(const Shape& condition, const Shape& values) {
  if (condition.rank() != 1 || values.rank() < 1) return condition;
  Dims dims(values.rank(), 1);
  dims[0] = condition[0];
  return Shape(dims);
}

Infos infer_old_select(const OpContext& context) {
  const Shape values = merged(context.shape(1), context.shape(2), "the two choices");
  const Shape& condition = context.shape(0);
  if (condition.rank() == 1 && values.rank() > 1) {
    merged(condition, {values[0]}, "the condition and the first axis");
  } else if (condition.rank() > 0 && values.has_rank()) {
    merged(condition, values, "the condition and the choices");
  }
  return {{context.dtype(1), values}};
}

Kernel prepare_old_select(const OpContext& context) {
  Infos inputs(context.inputs.begin(), context.inputs.end());
  inputs[0].shape = condition_shape(context.shape(0), context.shape(1));
  return prepare_map({context.type, context.attrs, inputs, context.outputs});
}

}  // namespace

Family logic_ops() {
  static constexpr OpDef ops[] = {
      predicate("Equal", "T, T"),
      predicate("NotEqual", "T, T"),
      predicate("Less", "T:number, T"),
      predicate("LessEqual", "T:number, T"),
      predicate("Greater", "T:number, T"),
      predicate("GreaterEqual", "T:number, T"),
      predicate("LogicalAnd", "bool, bool"),
      predicate("LogicalOr", "bool, bool"),
      predicate("LogicalNot", "bool"),
      predicate("IsFinite", "T:float"),
      elementwise("SelectV2", "bool, T, T", select_gradient),
      {.type = "Select",
       .inputs = "bool, T, T",
       .infer = infer_old_select,
       .prepare = prepare_old_select,
       .gradient = select_gradient},
      {.type = "Cast",
       .inputs = "SrcT",
       .infer = [](const OpContext& context) -> Infos {
         return {{context.attrs.get<DType>("DstT"), context.shape(0)}};
       },
       .prepare = prepare_map,
       .gradient = [](Context c) { return cast(c.gradient(), c.input(0).dtype()); }},
  };
  return ops;
}

using Name = std::string_view;
Output equal(const Operand& a, const Operand& b, Name name) { return make_binary("Equal", a, b, name); }
Output not_equal(const Operand& a, const Operand& b, Name name) {
  return make_binary("NotEqual", a, b, name);
}
Output less(const Operand& a, const Operand& b, Name name) { return make_binary("Less", a, b, name); }
Output less_equal(const Operand& a, const Operand& b, Name name) {
  return make_binary("LessEqual", a, b, name);
}
Output greater(const Operand& a, const Operand& b, Name name) { return make_binary("Greater", a, b, name); }
Output greater_equal(const Operand& a, const Operand& b, Name name) {
  return make_binary("GreaterEqual", a, b, name);
}
Output logical_and(const Operand& a, const Operand& b, Name name) {
  return make_binary("LogicalAnd", a, b, name);
}
Output logical_or(const Operand& a, const Operand& b, Name name) {
  return make_binary("LogicalOr", a, b, name);
}
Output logical_not(const Output& x, Name name) { return make("LogicalNot", {x}, {}, name); }
Output is_finite(const Output& x, Name name) { return make("IsFinite", {x}, {}, name); }

Output select(const Output& condition, const Operand& a, const Operand& b, Name name) {
  const Graph graph = condition.graph();
  const DType dtype = a.tensor() ? a.tensor()->dtype() : b.tensor() ? b.tensor()->dtype() : DType::float32;
  return make("SelectV2", {condition, a.in(graph, dtype), b.in(graph, dtype)}, {}, name);
}

Output cast(const Output& x, DType dtype, Name name) {
  return x.dtype() == dtype && name.empty() ? x : make("Cast", {x}, {{"DstT", dtype}}, name);
}

}  // namespace gradweave
