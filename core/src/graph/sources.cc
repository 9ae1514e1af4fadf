#include <gradweave/core/sources.h>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/structural_ops.h"
#include "graph/graph_state.h"

namespace gradweave {

using detail::Handles;

std::vector<TensorInfo> infer_view(const OpContext& context) { return {context.inputs[0]}; }
Output pass_gradient(const GradientContext& context) { return context.gradient(); }

namespace {

std::vector<TensorInfo> infer_declared(const OpContext& context) {
  return {{context.attrs.get<DType>("dtype"), context.attrs.get("shape", Shape::unknown())}};
}

constexpr OpDef placeholder_op{
    .type = "Placeholder",
    .inputs = "",
    .infer = infer_declared,
    .gradient = not_differentiable,
    .kind = OpKind::placeholder,
};

constexpr OpDef placeholder_with_default_op{
    .type = "PlaceholderWithDefault",
    .inputs = "dtype",
    .infer = [](const OpContext& context) -> std::vector<TensorInfo> {
      const Shape declared = context.attrs.get("shape", Shape::unknown());
      if (!declared.is_compatible_with(context.shape(0))) {
        fail("the default's shape {} does not fit {}", context.shape(0), declared);
      }
      return {{context.dtype(0), declared}};
    },
    .gradient = pass_gradient,
    .kind = OpKind::view,
};

constexpr OpDef const_op{
    .type = "Const",
    .inputs = "",
    .infer = [](const OpContext& context) -> std::vector<TensorInfo> {
      const auto& value = context.attrs.get<Tensor>("value");
      return {{value.dtype(), value.shape(), value}};
    },
    .gradient = not_differentiable,
};

constexpr OpDef variable_op{
    .type = "VariableV2",
    .inputs = "",
    .infer =
        [](const OpContext& context) {
          std::vector<TensorInfo> outputs = infer_declared(context);
          if (!outputs[0].shape.is_known()) fail("a variable needs a known shape, not {}", outputs[0].shape);
          return outputs;
        },
    .gradient = not_differentiable,
    .kind = OpKind::variable,
};

constexpr OpDef assign_op{
    .type = "Assign",
    .inputs = "out T, T",
    .infer = [](const OpContext& context) -> std::vector<TensorInfo> {
      if (!context.shape(0).is_compatible_with(context.shape(1))) {
        fail("the value's shape {} is not the variable's {}; reshape the value", context.shape(1),
             context.shape(0));
      }
      return {{context.dtype(0), context.shape(0)}};
    },
    .prepare = [](const OpContext& context) -> Kernel {
      return {[dtype = context.dtype(0), count = context.shape(0).size()](const Buffers& data) {
        copy_elements(dtype, data.inputs[1], data.outputs[0], count);
      }};
    },
    .gradient = not_differentiable,
    .kind = OpKind::stateful,
};

constexpr OpDef identity_op{
    .type = "Identity",
    .inputs = "T",
    .infer = infer_view,
    .gradient = pass_gradient,
    .kind = OpKind::view,
};

constexpr OpDef no_op_op{
    .type = "NoOp",
    .inputs = "",
    .infer = [](const OpContext&) { return std::vector<TensorInfo>(); },
    .gradient = not_differentiable,
    .kind = OpKind::no_op,
};

void check_new_key(const Graph& graph, const std::string& key) {
  check_name(key);
  if (!graph.contains(key)) return;
  const Node taken = graph.node(key);
  if (taken.op().kind != OpKind::variable) {
    fail("variable '{}': a {} node has this name already", key, taken.type());
  }
  fail(
      "variable '{}' exists already. To share it, keep its handle, as a layer object does, and use that "
      "twice; for a second variable, choose another name or scope",
      key);
}

}  // namespace

std::span<const OpDef* const> structural_ops() {
  static constexpr std::array ops{
      &placeholder_op, &placeholder_with_default_op, &const_op, &variable_op, &assign_op, &identity_op,
      &no_op_op};
  return ops;
}

Output placeholder(const Graph& graph, std::string_view name, const Shape& shape, DType dtype) {
  return graph.add(placeholder_op, {}, {{"dtype", dtype}, {"shape", shape}}, name).output();
}

Output placeholder_with_default(const Output& fallback, std::string_view name) {
  return fallback.graph()
      .add(placeholder_with_default_op, {fallback}, {{"shape", fallback.shape()}}, name)
      .output();
}

Output constant(const Graph& graph, const Tensor& value, std::string_view name) {
  return graph.add(const_op, {}, {{"dtype", value.dtype()}, {"value", value.clone()}}, name).output();
}

Tensor Operand::number_as(DType dtype) const {
  if (tensor()) fail("'{}' is a tensor, not a plain number", tensor()->name());
  return convert_number(std::get<Tensor>(value_), dtype);
}

Output Operand::in(const Graph& graph, DType dtype) const {
  return tensor() ? *tensor() : constant(graph, number_as(dtype));
}

Variable variable(const Graph& graph, std::string_view name, const Shape& shape,
                  const Initializer& initializer, VariableOptions options) {
  const std::string key = name.ends_with('/') ? std::string(name.substr(0, name.size() - 1))
                                              : graph.written_scope_path() + std::string(name);
  if (name.empty() || !initializer) fail("variable '{}' needs a name and an initializer", key);
  if (!shape.is_known())
    fail("variable '{}' needs a known shape, not {}; give each size as a number", key, shape);
  check_new_key(graph, key);

  const Scope independent = graph.without_control_dependencies();
  const Scope own = graph.scope(key + '/');
  const Output initial =
      graph.scoped(key + "/Initializer/", [&] { return initializer(graph, shape, options.dtype); });
  const detail::GraphState& state = *Handles::state(graph);
  if (state.nodes[Handles::id_in(state, initial.node())].needs_feed) {
    fail("variable '{}': the initial value depends on a placeholder; use assign() or set_value()", key);
  }
  if (initial.dtype() != options.dtype || !initial.shape().is_compatible_with(shape)) {
    fail("variable '{}' is {} {}, but its initial value is {} {}", key, options.dtype, shape, initial.dtype(),
         initial.shape());
  }

  const Node storage = graph.add(variable_op, {}, {{"dtype", options.dtype}, {"shape", shape}}, key + '/');
  const Node assignment = graph.add(assign_op, {storage.output(), initial});
  const Node read = graph.add(identity_op, {storage.output()}, {}, "read");
  return Handles::add_variable(graph,
                               {storage.id(), {read.id(), 0}, assignment.id(), options.trainable, true});
}

bool decides_shape(const Node& node, int input) {
  return Handles::record(node).uses[input] == InputUse::constant;
}

std::vector<Node> open_control_inputs(const Graph& graph) {
  std::vector<Node> nodes;
  for (const int id : Handles::state(graph)->scopes.back().control_inputs)
    nodes.push_back(Handles::node(Handles::state(graph), id));
  return nodes;
}

uint64_t lineage_of(const Output& tensor) { return Handles::record(tensor.node()).lineage + tensor.index(); }

void set_lineage(const Output& tensor, uint64_t lineage) {
  Handles::state(tensor.node())->nodes[tensor.node().id()].lineage = lineage - tensor.index();
}

const TensorInfo& info_of(const Output& tensor) {
  return Handles::record(tensor.node()).outputs[tensor.index()];
}

std::vector<NamedTensor> aliases_of(const Graph& graph) {
  std::vector<NamedTensor> aliases;
  for (const auto& [name, edge] : Handles::state(graph)->aliases)
    aliases.push_back({name, Handles::output(Handles::state(graph), edge)});
  return aliases;
}

Variable declare_variable(const ImportedVariable& variable) {
  const Graph graph = variable.storage.graph();
  const detail::GraphState& state = *Handles::state(graph);
  if (variable.storage.op().kind != OpKind::variable) {
    fail("{} is not a variable", state.describe(variable.storage.id()));
  }
  const int initializer = variable.initializer ? Handles::id_in(state, variable.initializer) : -1;
  return Handles::add_variable(graph, {variable.storage.id(), Handles::edge_in(state, variable.read),
                                       initializer, variable.trainable});
}

Output assign(const Variable& variable, const Operand& value, std::string_view name) {
  return variable.graph().add(assign_op, {variable.ref(), value.like(variable)}, {}, name).output();
}

Output identity(const Output& x, std::string_view name) {
  return x.graph().add(identity_op, {x}, {}, name).output();
}

Node group(const std::vector<Node>& nodes, std::string_view name) {
  if (nodes.empty()) fail("group() needs at least one node; no_op() needs none");
  const Graph graph = nodes[0].graph();
  const Scope after = graph.control_dependencies(nodes);
  return no_op(graph, name.empty() ? "group" : name);
}

Node no_op(const Graph& graph, std::string_view name) { return graph.add(no_op_op, {}, {}, name); }

}  // namespace gradweave
