// The seeds are our own exports. Changing a node's type and attributes reaches the other lowerings.
#include <gradweave/proto/onnx.pb.h>
#include <gradweave/summary.h>

#include "graph/onnx/call.h"
#include "graph/onnx/export.h"
#include "graphs.h"
#include "mutations.h"

namespace fuzz {
namespace {

Files onnx_seeds() {
  Files files;
  for (const std::string& bytes : graph_seeds()) {
    succeeds([&] {
      const gw::Graph graph = gw::parse_graph(bytes);
      if (!graph.outputs().empty()) graph.declare_outputs({graph.outputs()[0]});
      std::string model = gw::onnx::serialize_model(graph);
      read_graph(model);
      files.push_back(std::move(model));
    });
  }
  require(files.size() > 100, "most graphs can be exported and run again");
  return files;
}

void read_onnx(std::string_view bytes) {
  read_graph(bytes);
  gw::parse_graph(bytes, {.trainable = true});
}

std::optional<std::string> mutate_onnx(std::string_view bytes, Random& random) {
  gw::proto::onnx::ModelProto model;
  if (!model.ParseFromString(std::string(bytes)) || model.graph().node().empty()) return std::nullopt;
  gw::proto::onnx::NodeProto& node = any_of(*model.mutable_graph()->mutable_node(), random);
  static const std::vector<std::string_view> types = gw::onnx::lowered_types();
  constexpr std::array names{"axis", "blocksize", "size",       "group",     "num_groups", "keepdims",
                             "to",   "k",         "batch_dims", "ceil_mode", "layout"};
  switch (below(6, random)) {
    case 0:
      node.set_op_type(std::string(any_of(types, random)));
      node.clear_attribute();
      break;
    case 1: {
      auto& attribute = *node.add_attribute();
      attribute.set_name(any_of(names, random));
      attribute.set_type(gw::proto::onnx::AttributeProto::INT);
      attribute.set_i(odd_integer(1, random));
      break;
    }
    case 2: node.add_input(node.input().empty() ? "" : std::string(any_of(node.input(), random))); break;
    case 3: mutate_message(node, random); break;
    default: mutate_message(model, random);
  }
  return model.SerializeAsString();
}

}  // namespace

const Reader onnx_reader{"onnx", onnx_seeds, read_onnx, mutate_onnx};

}  // namespace fuzz
