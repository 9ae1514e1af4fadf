#include "graph/tensorflow/export.h"

#include <gradweave/summary/graph_file.h>

#include <set>
#include <utility>

#include "core/fail.h"
#include "core/file.h"
#include "core/graph_notes.h"
#include "graph/board/board_graph.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/control/functions.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/portable.h"
#include "ops/identity.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

/// Below 22, TensorFlow takes a scalar placeholder's shape for unknown. A higher one would bar older ops.
constexpr int producer_version = 27;

/// By node id.
std::set<int> large_initial_values(const Graph& graph) {
  constexpr size_t largest_kept_bytes = 1 << 20;
  std::set<int> initializers;
  std::set<int> values;
  for (const Variable& variable : graph.variables()) {
    if (!variable.initializer()) continue;
    initializers.insert(variable.initializer().id());
    const Node value = variable.initializer().input(1).node();
    if (is_op(value, {"Const"}) && value.attrs().get<Tensor>("value").byte_size() > largest_kept_bytes)
      values.insert(value.id());
  }
  for (const Node& node : values.empty() ? std::vector<Node>() : graph.nodes()) {
    if (initializers.contains(node.id())) continue;
    for (const Output& input : node.inputs()) values.erase(input.node().id());
    for (const Node& control : node.control_inputs()) values.erase(control.id());
  }
  return values;
}

bool is_large_constant(const Node& node) {
  // TensorBoard shows no longer attribute.
  constexpr size_t largest_shown_bytes = 1024;
  return is_op(node, {"Const"}) && node.attrs().get<Tensor>("value").byte_size() > largest_shown_bytes;
}

proto::NodeDef& add_without_value(const Node& constant, const char* type, proto::GraphDef& message) {
  proto::NodeDef& added = *message.add_node();
  added.set_name(constant.name());
  added.set_op(type);
  set_attr(added, "dtype", constant.output().dtype());
  set_attr(added, output_shapes_attr, std::vector{constant.output().shape()});
  return added;
}

/// TensorBoard shows a body best where it is, and TensorFlow runs it only as a function.
enum class Bodies { in_place, as_functions };

/// Calls `after_node` whenever a node has been added to the message.
void encode_graph(
    const Graph& graph, proto::GraphDef& message, Bodies bodies, Constants constants = Constants::all,
    const std::function<void()>& after_node = [] {}) {
  const std::set<int> left_out =
      constants == Constants::no_large_initial_values ? large_initial_values(graph) : std::set<int>();
  std::set<int> frozen;
  for (const Variable& variable : graph.variables()) {
    if (!variable.trainable() && is_floating(variable.dtype())) frozen.insert(variable.ref().node().id());
  }
  std::vector<std::string> renamed_scopes;
  for (const auto& [former, present] : notes_of(graph).renamed_scopes)
    renamed_scopes.insert(renamed_scopes.end(), {former, present});
  tf::FunctionWriter functions(graph);
  for (const Node& node : graph.nodes()) {
    if (bodies == Bodies::as_functions && functions.is_only_in_bodies(node)) continue;
    if (bodies == Bodies::as_functions && node.op().kind == OpKind::control) {
      functions.encode(node, *message.mutable_node(), *message.mutable_library());
    } else if (left_out.contains(node.id())) {
      set_attr(add_without_value(node, "Placeholder", message), "shape", node.output().shape());
    } else if (constants == Constants::small_only && is_large_constant(node)) {
      set_attr(add_without_value(node, "Const", message), left_out_attr, true);
    } else {
      encode_portably(node, *message.mutable_node());
      if (frozen.contains(node.id())) set_attr(*message.mutable_node()->rbegin(), frozen_attr, true);
    }
    if (!renamed_scopes.empty())
      set_attr(*message.mutable_node(0), renamed_scopes_attr, std::exchange(renamed_scopes, {}));
    after_node();
  }
  message.mutable_versions()->set_producer(producer_version);
}

/// Messages that follow one another read as one, so no more than a few nodes are encoded at a time.
void write_binary_graph(const Graph& graph, const std::filesystem::path& path) {
  constexpr size_t piece_bytes = 1 << 20;
  AtomicFile atomic(path);
  proto::GraphDef piece;
  size_t pending = 0;
  const auto flush = [&] {
    atomic.file().append(to_binary(piece));
    check_message_size(atomic.file().size());
    piece = {};
    pending = 0;
  };
  encode_graph(graph, piece, Bodies::as_functions, Constants::all, [&] {
    pending += piece.node(piece.node_size() - 1).ByteSizeLong();
    if (pending > piece_bytes) flush();
  });
  flush();
  atomic.commit();
}

std::string encode_variable(const Variable& variable) {
  proto::VariableDef message;
  message.set_variable_name(variable.ref().name());
  // TensorFlow insists on some node here.
  message.set_initializer_name(variable.initializer() ? variable.initializer().name() : variable.key());
  message.set_snapshot_name(variable.name());
  message.set_trainable(variable.trainable());
  return to_binary(message);
}

template <class Belongs>
void add_collection(proto::MetaGraphDef& message, const char* name, const std::vector<Variable>& variables,
                    const Belongs& belongs) {
  if (std::ranges::none_of(variables, belongs)) return;
  proto::MetaGraphDef::CollectionEntry& entry = *message.add_collection_def();
  entry.set_key(name);
  for (const Variable& variable : variables) {
    if (belongs(variable)) entry.mutable_value()->mutable_bytes_list()->add_value(encode_variable(variable));
  }
}

void check_exportable(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (const std::string_view reason = why_not_portable(node); !reason.empty())
      fail("cannot export {} '{}': {}", node.type(), node.name(), reason);
    const OpDef* known = find_known_op(node.type());
    if (node.op().kind == OpKind::unsupported || (known && known->prepare == node.op().prepare)) continue;
    fail("{} '{}' is not one of TensorFlow's ops, so the graph can be logged but not exported", node.type(),
         node.name());
  }
}

}  // namespace

proto::GraphDef to_graph_def(const Graph& graph, Constants constants) {
  proto::GraphDef message;
  encode_graph(graph, message, Bodies::in_place, constants);
  return message;
}

std::string serialize_graph(const Graph& graph) { return to_binary(to_graph_def(graph)); }

std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables,
                                 Constants constants) {
  proto::MetaGraphDef message;
  encode_graph(graph, *message.mutable_graph_def(), Bodies::as_functions, constants);
  add_collection(message, "variables", variables, [](const Variable&) { return true; });
  add_collection(message, "trainable_variables", variables,
                 [](const Variable& one) { return one.trainable(); });
  add_collection(message, "global_step", variables,
                 [](const Variable& one) { return one.key() == "global_step"; });
  return to_binary(message);
}

void write_graph_def(const Graph& graph, const std::filesystem::path& path) {
  check_exportable(graph);
  if (path.extension() == ".meta") return write_file(path, serialize_meta_graph(graph, graph.variables()));
  const bool is_text = path.extension() == ".pbtxt";
  if (std::error_code ignored; !is_text && !std::filesystem::is_other(path, ignored))
    return write_binary_graph(graph, path);
  proto::GraphDef message;
  encode_graph(graph, message, Bodies::as_functions);
  write_file(path, is_text ? to_text(message) : to_binary(message));
}

}  // namespace gradweave
