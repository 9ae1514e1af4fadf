#include "graph/tensorflow/dialects.h"

#include <array>

#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/wiring.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

using proto::NodeDef;
using Renaming = std::pair<std::string_view, std::string_view>;

/// The same inputs and attributes under a later name.
constexpr std::array<Renaming, 13> renamed_ops{{
    {"BatchMatMul", "BatchMatMulV2"},
    {"BatchMatMulV3", "BatchMatMulV2"},
    {"BiasAddV1", "BiasAdd"},
    {"FusedBatchNorm", "FusedBatchNormV3"},
    {"FusedBatchNormGrad", "FusedBatchNormGradV3"},
    {"FusedBatchNormGradV2", "FusedBatchNormGradV3"},
    {"FusedBatchNormV2", "FusedBatchNormV3"},
    {"Inv", "Reciprocal"},
    {"PlaceholderV2", "Placeholder"},
    {"RefIdentity", "Identity"},
    {"Rint", "Round"},
    {"VarHandleOp", "VariableV2"},
    {"Variable", "VariableV2"},
}};

/// The same with a variable in place of its handle. Most just lose the word "Resource".
constexpr std::array<Renaming, 6> resource_ops{{
    {"AssignAddVariableOp", "AssignAdd"},
    {"AssignSubVariableOp", "AssignSub"},
    {"AssignVariableOp", "Assign"},
    {"ReadVariableOp", "Snapshot"},
    {"ResourceGather", "Gather"},
    {"VariableShape", "Shape"},
}};

bool rename(NodeDef& node, std::span<const Renaming> table) {
  const auto entry = std::ranges::find(table, node.op(), &Renaming::first);
  if (entry != table.end()) node.set_op(std::string(entry->second));
  return entry != table.end();
}

class Translator {
 public:
  explicit Translator(proto::GraphDef& graph) : graph_(graph), places_(index_nodes(graph)) {}

  void translate(std::span<const OpDef> own_ops) {
    const auto is_own = [&](const NodeDef& node) {
      return std::ranges::count(own_ops, node.op(), &OpDef::type) > 0;
    };
    const int count = graph_.node_size();
    for (NodeDef& node : *graph_.mutable_node()) note_handle(node);
    for (NodeDef& node : *graph_.mutable_node()) {
      if (!is_own(node)) translate_resource_op(node);
    }
    for (int place = 0; place < count; ++place) {
      if (!is_own(graph_.node(place))) translate_old_op(*graph_.mutable_node(place));
    }
  }

 private:
  static bool is_storage(const NodeDef& node) {
    return node.op() == "VarHandleOp" || node.op() == "VariableV2" || node.op() == "Variable";
  }

  /// Nodes with one shared name are one variable. Without one, a node shares under its own name.
  void note_handle(const NodeDef& node) {
    if (!is_storage(node)) return;
    const std::string& shared_name = attr_of(node, "shared_name").s();
    // TensorFlow 2 gives this name to every handle that is not to be shared.
    const bool is_shared = shared_name != "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    const std::string key =
        attr_of(node, "container").s() + '/' + (shared_name.empty() ? node.name() : shared_name);
    variables_[node.name()] =
        is_shared ? first_handles_.try_emplace(key, node.name()).first->second : node.name();
  }

  void translate_resource_op(NodeDef& node) {
    if (is_storage(node) && variables_.at(node.name()) != node.name()) {
      node.set_op("Identity");
      node.clear_attr();
      insert_input(node, 0, variables_.at(node.name()));
      return;
    }
    if (node.input().empty() || !variables_.contains(std::string(InputName(node.input(0)).node))) return;
    for (std::string& input : *node.mutable_input()) {
      const auto variable =
          variables_.find(input.ends_with(":0") ? input.substr(0, input.size() - 2) : input);
      if (variable != variables_.end()) input = variable->second;
    }
    constexpr std::string_view word = "Resource";
    if (!rename(node, resource_ops)) {
      if (!node.op().starts_with(word)) return;
      node.set_op(node.op().substr(word.size()));
    }
    // These ops record the variable's type in attributes that the signature fills.
    if (node.op() != "Gather" && attr_of(node, "dtype").has_type()) {
      set_attr(node, "T", decode_dtype(attr_of(node, "dtype").type()));
    }
    erase_attr(node, "dtype");
  }

  void translate_old_op(NodeDef& node) {
    rename(node, renamed_ops);
    const int data_inputs =
        static_cast<int>(std::count_if(node.input().begin(), node.input().end(),
                                       [](const std::string& input) { return !input.starts_with('^'); }));
    if (node.op() == "Div" && is_floating(decode_dtype(attr_of(node, "T").type()))) {
      node.set_op("RealDiv");
    } else if (node.op() == "Gather") {
      node.set_op("GatherV2");
      erase_attr(node, "validate_indices");
      const auto axis = static_cast<int32_t>(attr_of(node, "batch_dims").i());
      insert_input(node, data_inputs, add_constant(node.name() + "/axis", Tensor::scalar(axis)));
    } else if (node.op() == "FusedBatchNormGradV3" && data_inputs == 5) {
      insert_input(node, data_inputs, std::string(node.input(4)));
    } else if (node.op() == "Const" && attr_of(node, "value").tensor().dtype() == quantized_uint8) {
      // Dequantize has the meaning of these bytes.
      set_attr(node, "dtype", DType::uint8);
      for (proto::AttrEntry& attr : *node.mutable_attr()) {
        if (attr.value().has_tensor())
          attr.mutable_value()->mutable_tensor()->set_dtype(encode_dtype(DType::uint8));
      }
    } else if (node.op() == "Concat" && data_inputs > 0) {
      node.set_op("ConcatV2");
      const auto inputs = node.mutable_input()->pointer_begin();
      std::rotate(inputs, inputs + 1, inputs + data_inputs);
    } else if (node.op() == "Placeholder" && graph_.versions().producer() <= last_with_vague_scalars &&
               attr_of(node, "shape").shape().dim().empty()) {
      set_attr(node, "shape", Shape::unknown());
    }
  }

  static void insert_input(NodeDef& node, int place, const std::string& input) {
    node.add_input(input);
    const auto end = node.mutable_input()->pointer_end();
    std::rotate(node.mutable_input()->pointer_begin() + place, end - 1, end);
  }

  /// Returns its name.
  std::string add_constant(std::string name, const Tensor& value) {
    while (places_.contains(name)) name += '_';
    NodeDef& node = *graph_.add_node();
    node.set_name(name);
    node.set_op("Const");
    set_attr(node, "dtype", value.dtype());
    set_attr(node, "value", value);
    places_.emplace(node.name(), graph_.node_size() - 1);
    return name;
  }

  /// Up to this version, a placeholder of unknown shape was written as a scalar.
  static constexpr int last_with_vague_scalars = 21;
  static constexpr int quantized_uint8 = 12;

  proto::GraphDef& graph_;
  std::unordered_map<std::string_view, int> places_;
  /// From each handle's name, and from each shared name, to the node that becomes the variable.
  std::unordered_map<std::string, std::string> variables_;
  std::unordered_map<std::string, std::string> first_handles_;
};

}  // namespace

void translate_dialects(proto::GraphDef& graph, std::span<const OpDef> own_ops) {
  Translator(graph).translate(own_ops);
}

}  // namespace gradweave
