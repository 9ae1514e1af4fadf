// Lowers a model node by node. What cannot be lowered becomes an unsupported node, which says why.
#include "graph/onnx/import.h"

#include "core/encoding_mark.h"
#include "core/limit_checks.h"
#include "core/structural_ops.h"
#include "graph/copy.h"
#include "graph/onnx/call.h"
#include "graph/onnx/dtypes.h"
#include "graph/onnx/names.h"
#include "graph/onnx/order.h"
#include "graph/onnx/tensors.h"
#include "graph/tensorflow/known_ops.h"
#include "wire/messages.h"

namespace gradweave::onnx {
namespace {

constexpr int64_t newest_opset = 26;
constexpr int deepest_nesting = 40;

/// The file contradicts itself or is over a limit, which no lowering may take for its own failure.
struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Action>
auto or_damage(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Damage(error.reason());
  }
}

/// The names of a graph, or of one call of a function.
struct Frame {
  Value* find(const std::string& name) {
    for (Frame* frame = this; frame; frame = frame->outer) {
      if (const auto entry = frame->values.find(name); entry != frame->values.end()) return &entry->second;
    }
    throw Damage(fmt::format("nothing gives '{}'", name));
  }

  /// The graph around a subgraph.
  Frame* outer = nullptr;
  std::map<std::string, int64_t> opsets = {};
  /// In a function, the attributes of its call.
  std::map<std::string, const pb::AttributeProto*> arguments = {};
  int depth = 0;
  std::unordered_map<std::string, Value> values = {};
  std::unordered_map<std::string, const pb::TypeProto*> types = {};
};

std::string domain_named(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

template <class Imports>
std::map<std::string, int64_t> opsets_with(const Imports& imports,
                                           std::map<std::string, int64_t> opsets = {}) {
  for (const pb::OperatorSetIdProto& opset : imports) opsets[domain_named(opset.domain())] = opset.version();
  return opsets;
}

class ModelImporter {
 public:
  ModelImporter(pb::ModelProto& model, const std::optional<std::filesystem::path>& folder, uint64_t seed)
      : model_(model), tensors_(folder), graph_({.seed = seed}) {
    for (const pb::FunctionProto& function : model.functions())
      functions_[{domain_named(function.domain()), function.name(), function.overload()}] = &function;
  }

  Graph import() {
    Frame frame{.opsets = opsets_with(model_.opset_import())};
    if (frame.opsets["ai.onnx"] > newest_opset)
      warn(fmt::format("the model has opset {}, and gradweave knows ONNX up to {}", frame.opsets["ai.onnx"],
                       newest_opset));
    const pb::GraphProto& main = model_.graph();
    count_inlined(main.node(), 0);
    for (pb::TensorProto& initializer : *model_.mutable_graph()->mutable_initializer()) {
      add_initializer(initializer, frame);
      std::string().swap(*initializer.mutable_raw_data());
    }
    std::vector<NamedTensor> inputs, outputs;
    for (const pb::ValueInfoProto& input : main.input()) {
      if (!frame.values.contains(input.name())) inputs.push_back({input.name(), add_input(input, frame)});
    }
    for (const pb::ValueInfoProto& output : main.output()) outputs_[output.name()] = {&output};
    for (const auto& [name, fed] : inputs) {
      if (outputs_.contains(name)) outputs_[name].tensor = fed;
    }
    lower_nodes(main, frame);
    for (const pb::ValueInfoProto& output : main.output())
      outputs.push_back({output.name(), output_named(output.name(), frame)});
    for (const auto& [name, value] : frame.values) {
      // Lowerings build the values of integers and scalars in, so feeding those would do nothing.
      const bool is_built_in = value.tensor && info_of(value.tensor).value &&
                               (!is_floating(value.tensor.dtype()) || value.tensor.shape().rank() == 0);
      if (value.tensor && !is_built_in) graph_.alias(name, value.tensor);
    }
    graph_.declare_inputs(inputs);
    graph_.declare_outputs(outputs);
    return graph_;
  }

 private:
  const pb::FunctionProto* function_called_by(const pb::NodeProto& node) const {
    const auto entry = functions_.find({domain_named(node.domain()), node.op_type(), node.overload()});
    return entry == functions_.end() ? nullptr : entry->second;
  }

  /// Calls multiply, so the model is measured before any is inlined.
  uint64_t count_inlined(const NodeList& nodes, int depth) {
    check_depth(depth);
    if (const auto known = inlined_sizes_.find(&nodes); known != inlined_sizes_.end()) return known->second;
    uint64_t count = 0;
    for (const pb::NodeProto& node : nodes) {
      const pb::FunctionProto* function = function_called_by(node);
      count += 1 + (function ? count_inlined(function->node(), depth + 1) : 0);
      for (const pb::AttributeProto& attribute : node.attribute())
        count += attribute.has_g() ? count_inlined(attribute.g().node(), depth + 1) : 0;
      check_limit(&Limits::graph_nodes, count, "a model of {} nodes with its functions", count);
    }
    return inlined_sizes_[&nodes] = count;
  }

  static void check_depth(int depth) {
    if (depth > deepest_nesting)
      throw Damage(fmt::format("its functions and subgraphs nest more than {} deep, or call themselves",
                               deepest_nesting));
  }

  /// The very name if it is free, since others' case would otherwise give it a number.
  std::string free_name(const std::string& wanted) const {
    const std::string name = valid_name(wanted);
    return graph_.contains(name) ? name : name + '/';
  }

  Node refuse(const std::string& type, const std::string& reason, const Outputs& inputs,
              const std::vector<TensorInfo>& outputs) {
    std::vector<DType> types;
    std::vector<Shape> shapes;
    for (const TensorInfo& output : outputs) {
      types.push_back(widened(output.dtype));
      shapes.push_back(output.shape);
    }
    const std::string name = valid_name(type);
    return graph_.add(unsupported_op(name), inputs,
                      {{std::string(refusal_attr), reason},
                       {std::string(output_types_attr), types},
                       {std::string(output_shapes_attr), shapes}});
  }

  Output refuse_tensor(const std::string& name) {
    return refuse("UnsupportedTensor",
                  fmt::format("'{}', which is no dense tensor of a dtype that gradweave has", name), {}, {{}})
        .output();
  }

  static void name_constant(Value& value, const std::string& name) {
    // PyTorch's names for what has lost its own.
    if (value.may_be_weight() && !name.starts_with("onnx::") && !name.starts_with('/'))
      value.path = module_path(name);
  }

  void add_initializer(const pb::TensorProto& initializer, Frame& frame) {
    Value& value = frame.values[initializer.name()] = {
        .constant = or_damage([&] { return tensors_.decode(initializer); })};
    if (!value.constant) value.tensor = refuse_tensor(initializer.name());
    name_constant(value, initializer.name());
  }

  Output add_input(const pb::ValueInfoProto& input, Frame& frame) {
    const TensorInfo type = decode_type(input.type());
    Attrs attrs{{"dtype", type.dtype}, {"shape", type.shape}};
    std::vector<std::string> encoding;
    for (const pb::StringStringEntryProto& entry : input.metadata_props()) {
      if (entry.key().starts_with(encoding_attr)) encoding.push_back(entry.value());
    }
    if (!encoding.empty()) attrs.set(encoding_attr, encoding);
    Output fed = type.dtype == DType::unknown
                     ? refuse_tensor(input.name())
                     : graph_.add(builtin_op("Placeholder"), {}, attrs, free_name(input.name())).output();
    frame.values[input.name()] = {cast(fed, widened(type.dtype))};
    return fed;
  }

  /// Later nodes read the output itself, so that it can be fed and has a gradient.
  Output output_named(const std::string& name, Frame& frame) {
    auto& [info, result] = outputs_.at(name);
    if (result) return result;
    Value& value = *frame.find(name);
    const bool is_computed = value.tensor && !value.constant;
    result = value.sequence ? refuse_tensor(name) : value.read(graph_);
    const DType dtype = result.dtype(), declared = decode_type(info->type()).dtype;
    result = identity(declared != widened(declared) ? cast(result, declared) : result, free_name(name));
    if (is_computed) value.tensor = result.dtype() == dtype ? result : cast(result, dtype);
    return result;
  }

  void lower_nodes(const pb::GraphProto& graph, Frame& frame) {
    for (const auto& sparse : graph.sparse_initializer())
      frame.values[sparse.values().name()] = {refuse_tensor(sparse.values().name())};
    for (const auto* list : {&graph.value_info(), &graph.output()}) {
      for (const pb::ValueInfoProto& value : *list) frame.types[value.name()] = &value.type();
    }
    lower_nodes(graph.node(), frame);
  }

  void lower_nodes(const NodeList& nodes, Frame& frame) {
    check_depth(frame.depth);
    // A loop's body may be lowered more than once.
    lowered_ += 1 + nodes.size();
    or_damage([&] {
      check_limit(&Limits::graph_nodes, lowered_, "a model of {} nodes with its functions", lowered_);
    });
    for (const pb::NodeProto* node : or_damage([&] { return in_order(nodes); })) {
      lower(*node, frame);
      for (const std::string& name : node->output()) {
        if (frame.depth == 0 && outputs_.contains(name)) output_named(name, frame);
      }
    }
  }

  Results lower_subgraph(const pb::GraphProto& graph, const std::vector<Value>& inputs, Frame& outer) {
    if (graph.input_size() != std::ssize(inputs))
      fail("its body takes {} inputs, not {}", graph.input_size(), inputs.size());
    Frame frame{&outer, outer.opsets, outer.arguments, outer.depth + 1};
    for (const pb::TensorProto& initializer : graph.initializer()) add_initializer(initializer, frame);
    for (int place = 0; const Value& input : inputs) frame.values[graph.input(place++).name()] = input;
    lower_nodes(graph, frame);
    std::vector<Value> results;
    for (const pb::ValueInfoProto& output : graph.output()) results.push_back(*frame.find(output.name()));
    return results;
  }

  /// By name, with references to a function's attributes resolved.
  static std::map<std::string, const pb::AttributeProto*> attributes_of(const pb::NodeProto& node,
                                                                        const Frame& frame) {
    std::map<std::string, const pb::AttributeProto*> attributes;
    for (const pb::AttributeProto& attribute : node.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        attributes[attribute.name()] = &attribute;
      } else if (frame.arguments.contains(attribute.ref_attr_name())) {
        attributes[attribute.name()] = frame.arguments.at(attribute.ref_attr_name());
      }
    }
    return attributes;
  }

  void add_attribute(const std::string& name, const pb::AttributeProto& given, Frame& frame, Call& call) {
    using Kind = pb::AttributeProto;
    switch (given.type()) {
      case Kind::FLOAT: return call.attrs.set(name, double{given.f()});
      case Kind::INT: return call.attrs.set(name, int64_t{given.i()});
      case Kind::STRING: return call.attrs.set(name, given.s());
      case Kind::FLOATS:
        return call.attrs.set(name, std::vector<double>(given.floats().begin(), given.floats().end()));
      case Kind::INTS: return call.attrs.set(name, Dims(given.ints().begin(), given.ints().end()));
      case Kind::STRINGS:
        return call.attrs.set(name, std::vector<std::string>(given.strings().begin(), given.strings().end()));
      case Kind::GRAPH:
        call.subgraphs[name] = [&](const Results& inputs) {
          return lower_subgraph(given.g(), inputs.values, frame);
        };
        return;
      case Kind::TENSOR:
        if (const Tensor value = or_damage([&] { return tensors_.decode(given.t()); }))
          return call.attrs.set(name, value);
        [[fallthrough]];
      default: fail("its attribute '{}' is of a type that gradweave lacks", name);
    }
  }

  std::vector<Value> call_function(const pb::FunctionProto& function, const pb::NodeProto& node,
                                   Frame& caller) {
    Frame frame{nullptr, opsets_with(function.opset_import(), caller.opsets), attributes_of(node, caller),
                caller.depth + 1};
    for (const pb::AttributeProto& fallback : function.attribute_proto())
      frame.arguments.emplace(fallback.name(), &fallback);
    for (int place = 0; place < function.input_size(); ++place) {
      Value& value = frame.values[function.input(place)];
      if (place >= node.input_size() || node.input(place).empty()) continue;
      // Read here, so that a weight that several calls share stays one.
      Value& given = *caller.find(node.input(place));
      if (!given.sequence) given.read(graph_);
      value = given;
    }
    lower_nodes(function.node(), frame);
    std::vector<Value> results;
    for (const std::string& name : function.output()) results.push_back(*frame.find(name));
    return results;
  }

  static bool exists(const Value& value) { return value.tensor || value.constant || value.sequence; }

  std::vector<Value> call_lowering(const Lowering& lowering, const pb::NodeProto& node, Frame& frame) {
    Call call{graph_};
    call.type = lowering.type;
    call.opset = frame.opsets["ai.onnx"];
    for (const std::string& name : node.input()) {
      Value* value = name.empty() ? nullptr : frame.find(name);
      call.inputs.push_back(value && exists(*value) ? value : nullptr);
    }
    for (const std::string& name : node.output()) call.wanted.push_back(!name.empty());
    for (const auto& [name, attribute] : attributes_of(node, frame))
      add_attribute(name, *attribute, frame, call);
    std::vector<Value> results = lowering.lower(call).values;
    call.check_all_attrs_asked();
    return results;
  }

  std::vector<Value> refuse_node(const pb::NodeProto& node, Frame& frame, const std::string& reason) {
    Outputs inputs;
    for (const std::string& name : node.input()) {
      Value* value = name.empty() ? nullptr : frame.find(name);
      if (value && (value->tensor || value->constant)) inputs.push_back(value->read(graph_));
    }
    std::vector<TensorInfo> outputs;
    for (const std::string& name : node.output())
      outputs.push_back(frame.types.contains(name) ? decode_type(*frame.types[name]) : TensorInfo());
    const std::string domain = domain_named(node.domain());
    const std::string what = fmt::format("{} ({}, opset {})", node.op_type(), domain, frame.opsets[domain]);
    const bool follows_refusal = std::ranges::any_of(inputs, [](const Output& input) {
      return input.dtype() == DType::unknown ||
             (input.node().op().kind == OpKind::unsupported && !input.shape().has_rank());
    });
    const std::string scope = graph_.scope_path().substr(0, graph_.scope_path().size() - 1);
    const Node refused =
        reason.empty() ? refuse(domain + '.' + node.op_type(), what, inputs, outputs)
        : follows_refusal
            ? refuse("Unlowered", "the ops that read what these give, for lack of its dtype or shape", inputs,
                     outputs)
            : refuse(node.op_type(), fmt::format("{} at '{}': {}", what, scope, reason), inputs, outputs);
    return Results(refused.outputs()).values;
  }

  /// A node that names no module, as after an exporter's own fusions, goes where its weight is.
  static std::string scope_among_weights(const pb::NodeProto& node, Frame& frame) {
    std::string own = scope_of(node);
    if (own.find('/') != std::string::npos || node.input_size() < 2 || node.input(1).empty() ||
        frame.depth > 0)
      return own;
    const std::string& path = frame.find(node.input(1))->path;
    return path.substr(0, path.rfind('/') + 1) + own;
  }

  void lower(const pb::NodeProto& node, Frame& frame) {
    const Scope scope = graph_.scope(graph_.scope_path() + scope_among_weights(node, frame) + '/');
    const std::string domain = domain_named(node.domain());
    const pb::FunctionProto* function = function_called_by(node);
    const Lowering* lowering =
        find_lowering(domain == "ai.onnx" ? node.op_type() : domain + '.' + node.op_type());
    std::vector<Value> results;
    try {
      results = function   ? call_function(*function, node, frame)
                : lowering ? call_lowering(*lowering, node, frame)
                           : refuse_node(node, frame, "");
      results.resize(node.output_size());
      for (int place = 0; place < node.output_size(); ++place) {
        if (!node.output(place).empty() && !exists(results[place])) fail("it has no output {}", place);
      }
    } catch (const Error& error) {
      results = refuse_node(node, frame, error.reason());
    }
    for (int place = 0; place < node.output_size(); ++place) {
      const std::string& name = node.output(place);
      if (name.empty()) continue;
      Value& value = frame.values[name] = results[place];
      name_constant(value, name);
      if (value.tensor && !value.tensor.shape().has_rank() && frame.types.contains(name)) {
        // Only the rank, since declared sizes are often stale.
        const Shape declared = decode_type(*frame.types[name]).shape;
        if (declared.has_rank()) value.tensor = ensure_shape(value.tensor, Shape::of_rank(declared.rank()));
      }
    }
  }

  struct ModelOutput {
    const pb::ValueInfoProto* info;
    Output tensor = {};
  };

  pb::ModelProto& model_;
  TensorDecoder tensors_;
  Graph graph_;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, const pb::FunctionProto*> functions_;
  std::unordered_map<const NodeList*, uint64_t> inlined_sizes_;
  std::map<std::string, ModelOutput> outputs_;
  uint64_t lowered_ = 0;
};

/// Lowerings leave much arithmetic on sizes that is known already, or that nothing reads.
Graph without_dead_ends(const Graph& graph) {
  GraphCopy copy(graph, Graph({.seed = graph.seed()}));
  const auto is_worked_out = [](const Node& node) {
    return node.input_count() > 0 && node.output_count() == 1 && info_of(node.output()).value &&
           !is_floating(node.output().dtype()) && node.op().kind != OpKind::control;
  };
  copy.add_whole_model(is_worked_out, [&](const Node& node) {
    return constant(copy.target(), info_of(node.output()).value, node.name() + '/');
  });
  return copy.target();
}

}  // namespace

Graph import_model(const BinaryParser& parse, const std::optional<std::filesystem::path>& folder,
                   const ImportOptions& options) {
  pb::ModelProto model;
  if (!parse(model) || model.graph().output().empty() || model.opset_import().empty())
    fail("it begins as an ONNX model does, but it is cut short or damaged");
  try {
    return without_dead_ends(ModelImporter(model, folder, options.seed).import());
  } catch (const Damage& damage) {
    fail("{}", damage.what());
  }
}

}  // namespace gradweave::onnx
