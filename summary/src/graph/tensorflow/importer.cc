#include "graph/tensorflow/importer.h"

#include <set>

#include "core/limit_checks.h"
#include "core/structural_ops.h"
#include "graph/tensorflow/control/bodies.h"
#include "graph/tensorflow/control/loops.h"
#include "graph/tensorflow/known_ops.h"
#include "wire/tensor_proto.h"

namespace gradweave::tf {
namespace {

using proto::NodeDef;

/// The dtype that `reader` records for one of its inputs, going by its op's list of inputs.
DType recorded_input_type(const NodeDef& reader, const OpDef& op, size_t input) {
  std::string_view rules = op.inputs;
  for (; input > 0; --input) {
    const size_t comma = rules.find(',');
    if (comma == std::string_view::npos || rules.substr(0, comma).ends_with("...")) return DType::unknown;
    rules.remove_prefix(comma + 1);
  }
  std::string_view attr = rules.substr(0, rules.find_first_of(",:."));
  attr.remove_prefix(attr.rfind(' ') + 1);
  return decode_dtype(attr_of(reader, attr).type());
}

/// The dtypes of a node's outputs, where an attribute that usually holds them does.
std::vector<DType> recorded_output_types(const NodeDef& node) {
  std::vector<DType> dtypes;
  for (const char* name : {"output_types", "component_types", "Tout", "out_type", "DstT", "dtype"}) {
    const proto::AttrValue& attr = attr_of(node, name);
    if (attr.has_type()) dtypes.push_back(decode_dtype(attr.type()));
    for (const int type : attr.list().type()) dtypes.push_back(decode_dtype(type));
    if (!dtypes.empty()) break;
  }
  return dtypes;
}

Outputs tensors_among(const ImportedValues& values) {
  Outputs tensors;
  for (const Imported& value : values) tensors.push_back(value.as_tensor());
  return tensors;
}

bool is_body_owner(const NodeDef& node) { return node.op() == loop_type || node.op() == branch_type; }

/// The type by which users know it: the forms of bodies.h lose their underscore.
std::string_view shown_type(const NodeDef& node) {
  return std::string_view(node.op()).substr(is_body_owner(node) ? 1 : 0);
}

}  // namespace

Importer::Importer(proto::GraphDef& message, const ImportOptions& options)
    : message_(message),
      options_(options),
      wiring_(trace_wiring(message)),
      graph_({.seed = options.seed}),
      nodes_(message.node_size()),
      values_(message.node_size()),
      read_outputs_(message.node_size()),
      ranks_in_order_(message.node_size()) {}

Graph Importer::build() {
  for (int rank = 0; const int place : wiring_.order) {
    ranks_in_order_[place] = rank++;
    note_reads_of(place);
  }
  for (const int place : wiring_.order) {
    if (depth_of(message_.node(place)) == 0) add(place);
  }
  if (has_lowered_) declare_outputs();
  return graph_;
}

const OpDef* Importer::find_op(std::string_view type) const {
  const auto own = std::ranges::find(options_.ops, type, &OpDef::type);
  return own != options_.ops.end() ? &*own : find_known_op(type);
}

void Importer::note_reads_of(int place) {
  const NodeDef& reader = message_.node(place);
  const OpDef* op = find_op(reader.op());
  for (size_t input = 0; input < wiring_.inputs[place].size(); ++input) {
    const Wire wire = wiring_.inputs[place][input];
    DType& dtype = read_outputs_[wire.node][wire.output];
    if (op && dtype == DType::unknown) dtype = recorded_input_type(reader, *op, input);
    if (input > 0) continue;
    if (!op && dtype == DType::unknown && find_lowering(reader.op()))
      dtype = decode_dtype(attr_of(reader, "T").type());
    if (reader.op() == "TensorArrayConcatV3") set_attr(*message_.mutable_node(wire.node), joined_attr, true);
  }
}

Imported Importer::value_of(Wire wire) const {
  const ImportedValues& values = values_[wire.node];
  if (wire.output < std::ssize(values)) return values[wire.output];
  return {nodes_[wire.node] ? nodes_[wire.node].output(wire.output) : Output()};
}

std::set<int> Importer::ranks_in_body(int owner, std::span<const Wire> results) const {
  const int depth = depth_of(message_.node(owner)) + 1;
  std::set<int> ranks;
  std::vector<int> pending;
  const auto reach = [&](int place) {
    if (depth_of(message_.node(place)) >= depth && ranks.insert(ranks_in_order_[place]).second)
      pending.push_back(place);
  };
  for (const Wire result : results) reach(result.node);
  while (!pending.empty()) {
    const int place = pending.back();
    pending.pop_back();
    for (const Wire input : wiring_.inputs[place]) reach(input.node);
    std::ranges::for_each(wiring_.control_inputs[place], reach);
  }
  return ranks;
}

std::vector<int> Importer::awaited_by(int place) const {
  std::vector<int> controls = wiring_.control_inputs[place];
  if (!is_body_owner(message_.node(place))) return controls;
  std::set<int> all(controls.begin(), controls.end());
  for (const int rank : ranks_in_body(place, wiring_.inputs[place]))
    std::ranges::copy(wiring_.control_inputs[wiring_.order[rank]], std::inserter(all, all.end()));
  return {all.begin(), all.end()};
}

void Importer::add(int place) {
  NodeDef& node = *message_.mutable_node(place);
  ImportedValues inputs;
  std::vector<Node> controls;
  Attrs attrs;
  try {
    for (const Wire wire : is_body_owner(node) ? std::vector<Wire>() : wiring_.inputs[place])
      inputs.push_back(value_of(wire));
    for (const int control : awaited_by(place)) {
      // A body's owner waits for what lies outside, and a constant in one has nothing to wait for.
      if (nodes_[control] && depth_of(message_.node(control)) == depth_of(node) &&
          (depth_of(node) == 0 || node.op() != "Const"))
        controls.push_back(nodes_[control]);
    }
    for (proto::AttrEntry& attr : *node.mutable_attr()) {
      if (is_stored_attr(attr.key())) attrs.set(attr.key(), decode_attr(attr.value(), repeated_bytes_));
      if (attr.value().has_tensor() && wiring_.inputs[place].empty()) attr.mutable_value()->clear_tensor();
    }
  } catch (...) {
    rethrow_at_node(node.op(), node.name());
  }

  const Scope after = graph_.control_dependencies(controls);
  nodes_[place] = {};
  if (node.op() == "Identity" && inputs.size() == 1 && inputs[0].list) {
    values_[place] = inputs;
    return;
  }
  // A node that we refuse, as for a dtype or a layout, must not keep the rest from loading.
  const OpDef* op = find_op(node.op());
  const bool is_own = std::ranges::count(options_.ops, node.op(), &OpDef::type) > 0;
  if (op) {
    try {
      return add_node(place, *op, tensors_among(inputs), attrs);
    } catch (const Error& error) {
      const std::string_view reason = error.reason();
      attrs.set(refusal_attr, reason.starts_with(node.op())
                                  ? std::string(reason)
                                  : fmt::format("{} '{}': {}", node.op(), node.name(), reason));
    }
  }
  if (!is_own && (is_body_owner(node) || is_list_op(node.op()) || find_lowering(node.op()))) {
    try {
      return add_lowered(place, inputs, attrs);
    } catch (const OverLimit&) {
      throw;
    } catch (const Error& error) {
      if (!op)
        attrs.set(refusal_attr, fmt::format("{} '{}': {}", shown_type(node), node.name(), error.reason()));
    }
  }
  add_unsupported(place, inputs, std::move(attrs));
}

void Importer::add_node(int place, const OpDef& op, const Outputs& inputs, Attrs attrs) {
  const std::string& name = message_.node(place).name();
  const Scope top = graph_.scope("/");
  nodes_[place] = graph_.add(op, inputs, std::move(attrs), name + (graph_.contains(name) ? "/again" : "/"));
  values_[place].clear();
}

void Importer::add_lowered(int place, const ImportedValues& inputs, const Attrs& attrs) {
  const NodeDef& node = message_.node(place);
  const Scope scope = graph_.scope(node.name() + "/lowered/");
  has_lowered_ = true;
  ImportedValues results;
  if (is_body_owner(node)) {
    if (depth_of(node) >= deepest_body) fail("loops and branches nest more than {} deep", deepest_body);
    results = node.op() == loop_type ? add_loop(place) : add_branch(place);
  } else if (is_list_op(node.op())) {
    results = lower_list_op(node.op(), inputs, attrs);
  } else {
    for (const Output& result : find_lowering(node.op())({node.op(), graph_, tensors_among(inputs), attrs}))
      results.push_back({result});
  }

  // One node with the file's name stands for the results that are tensors.
  Outputs tensors;
  for (const Imported& result : results) tensors.push_back(result.tensor);
  const auto first = std::ranges::find_if(tensors, [](const Output& tensor) { return bool(tensor); });
  if (first != tensors.end()) {
    std::ranges::replace(tensors, Output(), Output(*first));
    std::vector<DType> dtypes;
    for (const Output& tensor : tensors) dtypes.push_back(tensor.dtype());
    add_node(place, builtin_op(tensors.size() == 1 ? "Identity" : "IdentityN"), tensors, {{"T", dtypes}});
  }
  for (int output = 0; Imported & result : results) {
    if (result.tensor) result.tensor = nodes_[place].output(output);
    ++output;
  }
  values_[place] = std::move(results);
}

/// Its outputs are as far as its attributes and its readers tell. With a dtype they can be fed.
void Importer::add_unsupported(int place, const ImportedValues& inputs, Attrs attrs) {
  const NodeDef& node = message_.node(place);
  std::vector<Shape> shapes;
  for (const auto& shape : attr_of(node, output_shapes_attr).list().shape())
    shapes.push_back(decode_shape(shape));
  std::vector<DType> dtypes = recorded_output_types(node);
  const std::map<int, DType>& read = read_outputs_[place];
  const int64_t count = std::max({std::ssize(shapes), std::ssize(dtypes),
                                  read.empty() ? ptrdiff_t{1} : ptrdiff_t{read.rbegin()->first} + 1});
  repeated_bytes_ += (count - 1) * static_cast<int64_t>(sizeof(TensorInfo));
  check_limit(&Limits::repeated_bytes, repeated_bytes_, "{} '{}': the memory for {} outputs", node.op(),
              node.name(), count);

  dtypes.resize(count);
  for (const auto& [output, dtype] : read) {
    if (dtype != DType::unknown) dtypes[output] = dtype;
  }
  attrs.set(output_types_attr, std::move(dtypes));
  attrs.set(output_shapes_attr, std::move(shapes));
  Outputs tensors;
  for (const Imported& input : inputs) {
    if (input.tensor) tensors.push_back(input.tensor);
  }
  add_node(place, unsupported_op(shown_type(node)), tensors, std::move(attrs));
}

ImportedValues Importer::add_loop(int place) {
  const std::span<const Wire> wires = wiring_.inputs[place];
  const size_t count = wires.size() / 3;
  if (wires.size() % 3 != 1) fail("its {} inputs do not fit a loop", wires.size());
  ImportedValues results, initial;
  std::vector<size_t> changing;
  std::vector<Wire> next;
  for (size_t state = 0; state < count; ++state) {
    results.push_back(value_of(wires[state]));
    const NodeDef& argument = message_.node(wires[count + state].node);
    if (argument.op() != argument_type || depth_of(argument) <= depth_of(message_.node(place))) continue;
    changing.push_back(state);
    initial.push_back(results.back());
    next.push_back(wires[2 * count + 1 + state]);
  }
  const auto body_for = [&](std::span<const Wire> wanted) {
    return [&, wanted](const ImportedValues& arguments) {
      for (auto argument = arguments.begin(); const size_t state : changing)
        values_[wires[count + state].node] = {*argument++};
      const Scope independent = graph_.without_control_dependencies();
      return add_body(place, wanted);
    };
  };
  const ImportedValues last = build_loop(initial, body_for(wires.subspan(2 * count, 1)), body_for(next));
  for (auto value = last.begin(); const size_t state : changing) results[state] = *value++;
  return results;
}

ImportedValues Importer::add_branch(int place) {
  const std::span<const Wire> wires = wiring_.inputs[place];
  const size_t count = wires.size() / 2;
  if (wires.size() % 2 != 1) fail("its bodies give different numbers of results");
  return build_branch(
      value_of(wires[0]).as_tensor(),
      [&](const ImportedValues&) { return add_body(place, wires.subspan(1, count)); },
      [&](const ImportedValues&) { return add_body(place, wires.last(count)); });
}

ImportedValues Importer::add_body(int owner, std::span<const Wire> results) {
  const int depth = depth_of(message_.node(owner)) + 1;
  const std::set<int> ranks = ranks_in_body(owner, results);
  body_nodes_ += std::ssize(ranks);
  check_limit(&Limits::graph_nodes, body_nodes_, "building {} nodes of loops and branches", body_nodes_);

  for (const int rank : ranks) {
    const int place = wiring_.order[rank];
    const NodeDef& node = message_.node(place);
    // A constant's elements have left the message, and a placeholder or a variable must be there once.
    const bool is_source = wiring_.inputs[place].empty() && node.op() != "NoOp";
    if (depth_of(node) != depth || node.op() == argument_type || (is_source && nodes_[place])) continue;
    const Scope after = is_source ? graph_.without_control_dependencies() : graph_.control_dependencies({});
    add(place);
  }
  ImportedValues values;
  for (const Wire result : results) values.push_back(value_of(result));
  return values;
}

/// Lowering leaves nodes behind that nothing reads, and that are no outputs all the same.
void Importer::declare_outputs() const {
  std::vector<bool> is_inner(message_.node_size());
  for (int place = 0; place < message_.node_size(); ++place) {
    const NodeDef& node = message_.node(place);
    if (depth_of(node) > 0) is_inner[place] = true;
    for (const Wire wire : wiring_.inputs[place]) {
      if (depth_of(node) > 0 || !values_[place].empty()) is_inner[wire.node] = true;
    }
    // What a node with a result waits for is a part of that result.
    for (const int control : wiring_.control_inputs[place]) {
      if (node.op() != "NoOp") is_inner[control] = true;
    }
  }
  std::set<int> candidates;
  for (int place = 0; place < message_.node_size(); ++place) {
    if (nodes_[place] && !is_inner[place]) candidates.insert(nodes_[place].id());
  }
  std::vector<NamedTensor> outputs = graph_.outputs();
  std::erase_if(outputs,
                [&](const NamedTensor& output) { return !candidates.contains(output.tensor.node().id()); });
  graph_.declare_outputs(outputs);
}

}  // namespace gradweave::tf
