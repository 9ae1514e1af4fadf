#include <gradweave/ops/table.h>

#include "graph/tensorflow/attr_proto.h"
#include "graphs.h"
#include "mutations.h"
#include "wire/tensor_proto.h"

namespace fuzz {
namespace {

using gw::DType;
using gw::proto::GraphDef;
using gw::proto::NodeDef;

gw::Shape odd_shape(const gw::Shape& old, Random& random) {
  std::vector<int64_t> dims = old.dims();
  const int kind = below(8, random);
  if (dims.empty() || kind == 0) {
    dims.insert(dims.begin() + below(dims.size() + 1, random), random() % 16 == 0 ? 70 : 1, below(3, random));
  } else if (kind == 1) {
    dims.erase(dims.begin() + below(dims.size(), random));
  } else {
    int64_t& dim = any_of(dims, random);
    dim = odd_integer(dim, random);
  }
  return gw::Shape(dims);
}

void mutate_constant(NodeDef& node, Random& random) {
  int64_t repeated_bytes = 0;
  const gw::Tensor old = gw::decode_tensor(gw::attr_of(node, "value").tensor(), repeated_bytes);
  if (!old) return;
  const gw::Shape shape = random() % 4 == 0 ? odd_shape(old.shape(), random) : old.shape();
  gw::Tensor values(is_floating(old.dtype()) ? DType::float64 : DType::int64, shape);
  const gw::Tensor kept = old.cast(values.dtype());
  std::copy_n(static_cast<const char*>(kept.data()), std::min(kept.byte_size(), values.byte_size()),
              static_cast<char*>(values.data()));
  if (values.size() > 0 && is_floating(old.dtype())) {
    values.values<double>()[below(values.size(), random)] = odd_real(random);
  } else if (values.size() > 0) {
    int64_t& entry = values.values<int64_t>()[below(values.size(), random)];
    entry = odd_integer(entry, random);
  }
  if (random() % 4 != 0) values = values.cast(old.dtype());
  gw::set_attr(node, "value", values);
  gw::set_attr(node, "dtype", values.dtype());
}

/// Changing one size everywhere keeps the shapes in agreement, so that the graph still runs.
void resize_everywhere(GraphDef& graph, Random& random) {
  std::vector<gw::proto::TensorShapeProto::Dim*> dims;
  for (NodeDef& node : *graph.mutable_node()) {
    for (gw::proto::AttrEntry& attr : *node.mutable_attr()) {
      if (!attr.value().has_shape()) continue;
      for (auto& dim : *attr.mutable_value()->mutable_shape()->mutable_dim()) dims.push_back(&dim);
    }
  }
  if (dims.empty()) return;
  const int64_t old = any_of(dims, random)->size(), size = odd_integer(old, random);
  for (auto* dim : dims) {
    if (dim->size() == old) dim->set_size(size);
  }
}

void retype_everywhere(GraphDef& graph, Random& random) {
  const auto old = gw::encode_dtype(random() % 2 == 0 ? DType::float32 : DType::int32);
  const auto dtype = static_cast<gw::proto::DataType>(below(random() % 2 == 0 ? 11 : 24, random));
  for (NodeDef& node : *graph.mutable_node()) {
    for (gw::proto::AttrEntry& attr : *node.mutable_attr()) {
      if (attr.value().type() == old) attr.mutable_value()->set_type(dtype);
    }
  }
}

void mutate_attr(NodeDef& node, Random& random) {
  if (node.attr().empty()) return;
  gw::proto::AttrValue& value = *any_of(*node.mutable_attr(), random).mutable_value();
  constexpr std::array words{"SAME", "VALID", "EXPLICIT", "NCHW", "REFLECT", ""};
  if (value.has_s()) return value.set_s(any_of(words, random));
  if (value.has_shape()) {
    const gw::Shape shape = odd_shape(gw::decode_shape(value.shape()), random);
    value.clear_shape();
    return gw::encode_shape(shape, *value.mutable_shape());
  }
  mutate_message(value, random);
}

void change_op(NodeDef& node, Random& random) {
  constexpr std::array dialects{
      "VarHandleOp", "ReadVariableOp", "AssignVariableOp", "ResourceGather", "Concat",
      "Gather",      "Variable",       "NextIteration",    "Merge",          "Div"};
  node.set_op(
      std::string(random() % 8 == 0 ? any_of(dialects, random) : any_of(gw::builtin_ops(), random)->type));
}

void rewire(NodeDef& node, const NodeDef& source, Random& random) {
  const int kind = below(8, random);
  const std::string input = kind == 0 ? "^" + source.name() : source.name() + (kind == 1 ? ":1" : "");
  if (node.input().empty() || random() % 4 == 0) return node.add_input(input);
  if (random() % 4 == 0) return node.mutable_input()->RemoveLast();
  node.set_input(below(node.input_size(), random), input);
}

void mutate_once(GraphDef& graph, Random& random) {
  const int place = below(graph.node_size(), random);
  NodeDef& node = *graph.mutable_node(place);
  switch (below(16, random)) {
    case 0:
    case 1:
    case 2: return resize_everywhere(graph, random);
    case 3: return retype_everywhere(graph, random);
    case 4: return change_op(node, random);
    case 5:
    case 6:
      return rewire(node, graph.node(below(random() % 8 == 0 ? graph.node_size() : place + 1, random)),
                    random);
    case 7: return mutate_message(graph, random);
    case 8: return graph.mutable_node()->DeleteSubrange(place + 1, graph.node_size() - place - 1);
    case 9: return random() % 4 == 0 ? hide_shapes(graph) : mutate_attr(node, random);
    default: return node.op() == "Const" ? mutate_constant(node, random) : mutate_attr(node, random);
  }
}

}  // namespace

void hide_shapes(GraphDef& graph) {
  for (int place = graph.node_size() - 1; place >= 0; --place) {
    NodeDef& node = *graph.mutable_node(place);
    if (node.op() != "Placeholder") continue;
    NodeDef& fed = *graph.add_node() = node;
    fed.set_name(node.name() + "/fed");
    node.set_op("PlaceholderWithDefault");
    node.add_input(fed.name());
    gw::erase_attr(node, "shape");
  }
}

std::optional<std::string> mutate_graph(std::string_view bytes, Random& random) {
  if (gw::proto::SavedModel model; bytes.starts_with('\x08') && model.ParseFromString(std::string(bytes))) {
    auto* functions =
        model.meta_graphs().empty()
            ? nullptr
            : model.mutable_meta_graphs(0)->mutable_graph_def()->mutable_library()->mutable_function();
    if (!functions || functions->empty() || random() % 3 == 0) {
      mutate_message(model, random);
    } else {
      mutate_message(any_of(*functions, random), random);
    }
    return model.SerializeAsString();
  }
  gw::proto::MetaGraphDef message;
  if (!message.ParseFromString(std::string(bytes)) || message.graph_def().node().empty()) return std::nullopt;
  for (NodeDef& node : *message.mutable_graph_def()->mutable_node()) gw::erase_attr(node, "_output_shapes");
  // A change that is over the limits is not made.
  succeeds([&] { mutate_once(*message.mutable_graph_def(), random); });
  return message.SerializeAsString();
}

}  // namespace fuzz
