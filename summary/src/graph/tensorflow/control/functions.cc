// A While carries the step's number, whether to go on, the states, a list for each stack, and then what does
// not change: the number of steps, the sequences and the captures.
#include "graph/tensorflow/control/functions.h"

#include "core/fail.h"
#include "graph/queries.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/control/output_names.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/wiring.h"
#include "wire/tensor_proto.h"

namespace gradweave::tf {
namespace {

constexpr auto variant_dtype = static_cast<DType>(21);

/// A tensor of the file.
struct Ref {
  Ref(std::string name, DType dtype, Shape shape = {})
      : name(std::move(name)), dtype(dtype), shape(std::move(shape)) {}
  Ref(const Output& tensor) : Ref(tensor.name(), tensor.dtype(), tensor.shape()) {}

  std::string name;
  DType dtype;
  Shape shape;
};

using Refs = std::vector<Ref>;

template <class T>
std::vector<T> list_of(const Refs& tensors, T Ref::*member) {
  std::vector<T> list;
  for (const Ref& tensor : tensors) list.push_back(tensor.*member);
  return list;
}

Refs refs_between(const Node& node, size_t begin, size_t end) {
  const std::vector<Output> inputs = node.inputs();
  return {inputs.begin() + static_cast<ptrdiff_t>(begin), inputs.begin() + static_cast<ptrdiff_t>(end)};
}

ControlLayout control_layout(const Node& node) {
  return {node.type(), node.attrs(), static_cast<size_t>(node.input_count())};
}

/// Adds nodes that are in the file alone, below the name of the one that they serve.
class NodeAdder {
 public:
  NodeAdder(NodeDefs& nodes, const Node& served) : nodes_(nodes), served_(served) {}

  proto::NodeDef& add_node(std::string_view type, const Refs& inputs, const Attrs& attrs) {
    proto::NodeDef& node = *nodes_.Add();
    do {
      node.set_name(fmt::format("{}/{}_{}", served_.name(), type, ++count_));
    } while (served_.graph().contains(node.name()));
    node.set_op(std::string(type));
    for (const Ref& input : inputs) node.add_input(input.name);
    for (const auto& [name, attr] : attrs) set_attr(node, name, attr);
    return node;
  }
  Ref add(std::string_view type, const Refs& inputs, const Attrs& attrs, DType dtype) {
    return {add_node(type, inputs, attrs).name(), dtype};
  }
  /// For an op whose only attribute is its operands' dtype.
  Ref apply(std::string_view type, const Refs& inputs) {
    return add(type, inputs, {{"T", inputs.back().dtype}}, inputs.back().dtype);
  }
  Ref constant(const Tensor& value) {
    return add("Const", {}, {{"dtype", value.dtype()}, {"value", value}}, value.dtype());
  }
  Ref scalar(const Ref& one) {
    if (one.shape.rank() == 0) return one;
    return add("Reshape", {one, constant(Tensor(DType::int32, {0}))}, {{"T", one.dtype}}, one.dtype);
  }
  /// A shape as a list takes it, with `open` for what is not known.
  Ref row_shape(const Shape& stack, int64_t open) {
    if (!stack.has_rank()) return constant(Tensor::scalar(-1));
    std::vector<int64_t> dims(stack.dims().begin() + 1, stack.dims().end());
    std::ranges::replace(dims, any, open);
    return constant(Tensor::of({dims.size()}, dims).cast(DType::int32));
  }

  /// Gives the node the name, the control inputs and the outputs' shapes of the one that it serves.
  void finish(proto::NodeDef& last) const {
    last.set_name(served_.name());
    wait_for_controls(last);
    const std::vector<Output> outputs = served_.outputs();
    set_attr(last, output_shapes_attr, list_of({outputs.begin(), outputs.end()}, &Ref::shape));
  }
  void wait_for_controls(proto::NodeDef& node) const {
    for (const Node& control : served_.control_inputs()) node.add_input('^' + control.name());
  }

 private:
  NodeDefs& nodes_;
  Node served_;
  int count_ = 0;
};

void set_function(proto::NodeDef& node, const char* attr, const std::string& function) {
  proto::AttrEntry& entry = *node.add_attr();
  entry.set_key(attr);
  entry.mutable_value()->mutable_func()->set_name(function);
}

}  // namespace

/// Its nodes read "node:index" as a graph's do, until `finish` respells that.
class FunctionWriter::Function : public NodeAdder {
 public:
  Function(FunctionWriter& writer, const Node& served, const Refs& parameters,
           proto::FunctionDefLibrary& library)
      : Function(writer, served, library, *library.add_function()) {
    message_.mutable_signature()->set_name(fmt::format("body_{}", ++writer.function_count_));
    message_.mutable_signature()->set_is_stateful(true);
    for (const Ref& given : parameters) {
      const std::string name = fmt::format("gradweave_argument_{}", arguments.size());
      declare(*message_.mutable_signature()->add_input_arg(), name, given.dtype);
      arguments.emplace_back(name, given.dtype, given.shape);
    }
  }

  void bind(const Ref& tensor, const Ref& value) { bound_[tensor.name] = value.name; }

  /// Adds the nodes of our graph that lie between the bound tensors and these.
  void require(const std::vector<Output>& tensors) {
    std::map<int, Node> needed;
    std::vector<Node> pending;
    const auto need = [&](const Node& node, int output) {
      if (!bound_.contains(fmt::format("{}:{}", node.name(), output)) &&
          needed.emplace(node.id(), node).second)
        pending.push_back(node);
    };
    for (const Output& tensor : tensors) need(tensor.node(), tensor.index());
    while (!pending.empty()) {
      const Node node = std::move(pending.back());
      pending.pop_back();
      for (const Output& source : outer_inputs(node)) need(source.node(), source.index());
      for (const Node& control : node.control_inputs()) need(control, 0);
    }
    for (const auto& [id, node] : needed) {
      node.op().kind == OpKind::control ? writer_.encode(node, *message_.mutable_node_def(), library_)
                                        : encode_portably(node, *message_.mutable_node_def());
    }
  }

  /// Returns the function's name.
  std::string finish(const Refs& results) {
    std::map<std::string, std::string, std::less<>> types;
    for (const proto::NodeDef& node : message_.node_def()) types[node.name()] = node.op();
    const auto respelled = [&](const std::string& text) {
      const auto bound = bound_.find(fmt::format("{}:{}", InputName(text).node, InputName(text).output));
      const std::string& source = bound == bound_.end() ? text : bound->second;
      const InputName name(source);
      const auto type = types.find(name.node);
      if (text.starts_with('^')) return '^' + std::string(name.node);
      return type == types.end() ? source
                                 : fmt::format("{}:{}", name.node, name_of_output(type->second, name.output));
    };
    for (proto::NodeDef& node : *message_.mutable_node_def()) {
      for (std::string& input : *node.mutable_input()) input = respelled(input);
    }
    for (const Ref& result : results) {
      proto::NameEntry& entry = *message_.add_ret();
      entry.set_key(fmt::format("gradweave_result_{}", message_.ret_size()));
      entry.set_value(respelled(result.name));
      declare(*message_.mutable_signature()->add_output_arg(), entry.key(), result.dtype);
    }
    return message_.signature().name();
  }

  Refs arguments;

 private:
  Function(FunctionWriter& writer, const Node& served, proto::FunctionDefLibrary& library,
           proto::FunctionDef& message)
      : NodeAdder(*message.mutable_node_def(), served),
        writer_(writer),
        library_(library),
        message_(message) {}

  static void declare(proto::OpSignature::ArgDef& argument, const std::string& name, DType dtype) {
    argument.set_name(name);
    argument.set_type(encode_dtype(dtype));
  }

  FunctionWriter& writer_;
  proto::FunctionDefLibrary& library_;
  proto::FunctionDef& message_;
  std::map<std::string, std::string> bound_;
};

FunctionWriter::FunctionWriter(const Graph& graph) {
  const std::vector<Node> nodes = graph.nodes();
  const auto is_control_flow = [](std::string_view type) {
    return type == loop_argument_type || type == "Branch" || type == "Loop";
  };
  if (std::ranges::none_of(nodes, is_control_flow, &Node::type)) return;
  const auto sources_of = [](const Node& node) {
    std::vector<Node> sources = node.control_inputs();
    for (const Output& input : outer_inputs(node)) sources.push_back(input.node());
    return sources;
  };
  std::vector<bool> needs_argument(nodes.size()), is_read(nodes.size());
  for (const Node& node : nodes) {
    needs_argument[node.id()] =
        node.type() == loop_argument_type || std::ranges::any_of(sources_of(node), [&](const Node& source) {
          return needs_argument[source.id()];
        });
    for (const Node& control : node.control_inputs()) is_read[control.id()] = true;
    for (const Output& input : node.inputs()) {
      is_read[input.node().id()] = true;
      if (input.node().op().kind == OpKind::control) read_.emplace(input.node().id(), input.index());
    }
  }
  is_outside_.resize(nodes.size());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (needs_argument[node->id()] || (is_read[node->id()] && !is_outside_[node->id()])) continue;
    is_outside_[node->id()] = true;
    for (const Node& source : sources_of(*node)) is_outside_[source.id()] = true;
  }
}

void FunctionWriter::encode(const Node& control, NodeDefs& nodes, proto::FunctionDefLibrary& library) {
  constexpr int deepest = 64;
  if (++depth_ > deepest) fail("loops and branches nest more than {} deep", deepest);
  control_layout(control).is_loop ? encode_loop(control, nodes, library)
                                  : encode_branch(control, nodes, library);
  --depth_;
}

void FunctionWriter::encode_branch(const Node& branch, NodeDefs& nodes, proto::FunctionDefLibrary& library) {
  const ControlLayout layout = control_layout(branch);
  const std::vector<Output> inputs = branch.inputs(), outputs = branch.outputs();
  const Refs captures = refs_between(branch, layout.captures, layout.arguments),
             results(outputs.begin(), outputs.end());
  NodeAdder outside(nodes, branch);
  Refs given = captures;
  given.insert(given.begin(), outside.scalar(inputs[0]));
  proto::NodeDef& node = outside.add_node("If", given,
                                          {{"Tcond", DType::boolean},
                                           {"Tin", list_of(captures, &Ref::dtype)},
                                           {"Tout", list_of(results, &Ref::dtype)},
                                           {"output_shapes", list_of(results, &Ref::shape)}});
  outside.finish(node);
  for (auto first = inputs.end() - 2 * std::ssize(outputs);
       const char* attr : {"then_branch", "else_branch"}) {
    Function body(*this, branch, captures, library);
    for (size_t place = 0; place < captures.size(); ++place)
      body.bind(captures[place], body.arguments[place]);
    const std::vector<Output> own(first, first + std::ssize(outputs));
    body.require(own);
    set_function(node, attr, body.finish({own.begin(), own.end()}));
    first += std::ssize(outputs);
  }
}

void FunctionWriter::encode_loop(const Node& loop, NodeDefs& nodes, proto::FunctionDefLibrary& library) {
  const ControlLayout layout = control_layout(loop);
  const std::vector<Output> inputs = loop.inputs(), outputs = loop.outputs();
  const size_t states = layout.state_count(), rows = layout.row_count();
  const bool reverse = loop.attrs().get("reverse", false);
  // What only a gradient would read is stacked only if one does. Each is an output, and a tensor of the body.
  std::vector<std::pair<size_t, Output>> stacks;
  for (size_t output = states; output < 2 * states + rows; ++output) {
    const size_t source =
        output < states + rows ? layout.results + 1 + output : layout.arguments + output - states - rows;
    if ((output < states + rows && source < layout.saved) ||
        read_.contains({loop.id(), static_cast<int>(output)}))
      stacks.emplace_back(output, inputs[source]);
  }

  NodeAdder outside(nodes, loop);
  const Ref zero = outside.constant(Tensor::scalar(int64_t{0}));
  Refs carried{zero, outside.scalar(inputs[1])};
  for (size_t state = 0; state < states; ++state)
    carried.emplace_back(inputs[layout.states + state].name(), outputs[state].dtype(),
                         outputs[state].shape());
  for (const auto& [output, row] : stacks) {
    carried.push_back(
        outside.add("EmptyTensorList",
                    {outside.row_shape(outputs[output].shape(), -1), outside.constant(Tensor::scalar(-1))},
                    {{"element_dtype", row.dtype()}, {"shape_type", DType::int32}}, variant_dtype));
  }
  const size_t steps = carried.size(), sequences = layout.captures - layout.sequences;
  carried.push_back(outside.scalar(inputs[0]));
  std::ranges::copy(refs_between(loop, layout.sequences, layout.arguments), std::back_inserter(carried));

  Function test(*this, loop, carried, library);
  const Ref is_within = test.apply("Less", {test.arguments[0], test.arguments[steps]});
  const std::string condition =
      test.finish({test.add("LogicalAnd", {test.arguments[1], is_within}, {}, DType::boolean)});

  Function body(*this, loop, carried, library);
  Refs next = body.arguments;
  next[0] = body.apply("AddV2", {next[0], body.constant(Tensor::scalar(int64_t{1}))});
  const Ref place = reverse ? body.apply("Sub", {next[steps], next[0]}) : body.arguments[0];
  for (size_t index = 0; index < states; ++index)
    body.bind(inputs[layout.arguments + index], next[2 + index]);
  for (size_t index = 0; steps + 1 + index < next.size(); ++index) {
    const Ref& given = next[steps + 1 + index];
    if (index >= sequences) {
      body.bind(inputs[layout.sequences + index], given);
      continue;
    }
    body.bind(inputs[layout.arguments + states + index],
              body.add("GatherV2", {given, place, body.constant(Tensor::scalar(0))},
                       {{"Tparams", given.dtype}, {"Tindices", DType::int64}, {"Taxis", DType::int32}},
                       given.dtype));
  }
  std::vector<Output> computed(&inputs[layout.results], &inputs[layout.results] + 1 + states);
  for (size_t index = 0; index <= states; ++index) next[1 + index] = computed[index];
  next[1] = body.scalar(next[1]);
  for (size_t list = 2 + states; const auto& [output, row] : stacks) {
    next[list] = body.add("TensorListPushBack", {next[list], computed.emplace_back(row)},
                          {{"element_dtype", row.dtype()}}, variant_dtype);
    ++list;
  }
  body.require(computed);

  proto::NodeDef& node = outside.add_node(
      "While", carried,
      {{"T", list_of(carried, &Ref::dtype)}, {"output_shapes", list_of(carried, &Ref::shape)}});
  outside.wait_for_controls(node);
  set_function(node, "cond", condition);
  set_function(node, "body", body.finish(next));
  const auto last = [&](size_t index) {
    return Ref(fmt::format("{}:{}", node.name(), index), carried[index].dtype);
  };

  Refs results;
  for (size_t state = 0; state < states; ++state) results.push_back(last(2 + state));
  for (auto stack = stacks.begin(); results.size() + 1 < outputs.size();) {
    const Output& output = outputs[results.size()];
    if (stack == stacks.end() || stack->first != results.size()) {
      results.push_back(outside.constant(Tensor(output.dtype(), {0})));
      continue;
    }
    // A list without elements has to be told their whole shape.
    const Ref is_empty(outside.apply("Equal", {last(0), zero}).name, DType::boolean);
    const Ref shape = outside.apply(
        "SelectV2", {is_empty, outside.row_shape(output.shape(), 0), outside.row_shape(output.shape(), -1)});
    const Ref all = outside.add("TensorListStack", {last(2 + states + (stack++ - stacks.begin())), shape},
                                {{"element_dtype", output.dtype()}}, output.dtype());
    results.push_back(!reverse
                          ? all
                          : outside.add("ReverseV2", {all, outside.constant(Tensor::of<int32_t>({1}, {0}))},
                                        {{"T", all.dtype}}, all.dtype));
  }
  results.push_back(last(0));
  proto::NodeDef& all = outside.add_node("IdentityN", results, {{"T", list_of(results, &Ref::dtype)}});
  all.set_name(loop.name());
}

}  // namespace gradweave::tf
