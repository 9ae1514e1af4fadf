#include "graph/saved_model/saved_model.h"

#include <gradweave/ops/table.h>

#include <set>

#include "checkpoint/restoration.h"
#include "core/fail.h"
#include "graph/copy.h"
#include "graph/queries.h"
#include "graph/tensorflow/control/inlining.h"
#include "graph/tensorflow/import.h"
#include "graph/weights.h"
#include "wire/messages.h"

namespace gradweave {
namespace {

using TensorEntries = google::protobuf::RepeatedPtrField<proto::SignatureDef::TensorEntry>;

proto::MetaGraphDef graph_for_serving(std::string_view bytes) {
  proto::SavedModel model;
  if (!parse_binary(bytes, model) || model.meta_graphs().empty())
    fail("it begins as a SavedModel does, but it is cut short or damaged");
  for (proto::MetaGraphDef& graph : *model.mutable_meta_graphs()) {
    const auto& tags = graph.meta_info_def().tags();
    if (model.meta_graphs_size() == 1 || (tags.size() == 1 && tags[0] == "serve")) return std::move(graph);
  }
  fail("none of its {} graphs has just the tag 'serve'", model.meta_graphs_size());
}

/// Sorted by name, since the file's order is that of a hash table.
proto::SignatureDef chosen_signature(const proto::MetaGraphDef& message, const std::string& asked) {
  std::map<std::string, const proto::SignatureDef*> signatures;
  for (const auto& entry : message.signature_def()) {
    if (entry.key() != "__saved_model_init_op") signatures[entry.key()] = &entry.value();
  }
  const std::string name = !asked.empty()           ? asked
                           : signatures.size() == 1 ? signatures.begin()->first
                                                    : "serving_default";
  if (!signatures.contains(name)) {
    std::string names;
    for (const auto& [key, signature] : signatures)
      names += fmt::format("{}'{}'", names.empty() ? "" : ", ", key);
    fail("it has no signature '{}'; {}", name, names.empty() ? "save it with one" : "choose one of " + names);
  }
  proto::SignatureDef signature = *signatures[name];
  for (TensorEntries* entries : {signature.mutable_inputs(), signature.mutable_outputs()}) {
    std::sort(entries->pointer_begin(), entries->pointer_end(),
              [](const auto* a, const auto* b) { return a->key() < b->key(); });
    for (const auto& entry : *entries) {
      if (entry.value().name().empty()) fail("'{}' is a sparse or a ragged tensor", entry.key());
    }
  }
  return signature;
}

std::vector<NamedTensor> tensors_named(const TensorEntries& entries, const Graph& graph) {
  std::vector<NamedTensor> tensors;
  for (const auto& entry : entries) tensors.push_back({entry.key(), graph.tensor(entry.value().name())});
  return tensors;
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && name[0] != '_' && std::ranges::all_of(name, [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) || letter == '_');
  });
}

/// TensorFlow 2 numbers its objects alike in the model and in its checkpoint.
std::set<std::string> untrained_keys(const proto::SavedObjectGraph& objects, const Checkpoint& checkpoint) {
  proto::TrackableObjectGraph saved;
  if (checkpoint.variable_names().empty()) return {};
  parse_binary(checkpoint.read("_CHECKPOINTABLE_OBJECT_GRAPH").item<std::string>(), saved);
  std::set<std::string> keys;
  for (int place = 0; place < std::min(objects.nodes_size(), saved.nodes_size()); ++place) {
    if (objects.nodes(place).variable().trainable()) continue;
    for (const auto& attribute : saved.nodes(place).attributes()) keys.insert(attribute.checkpoint_key());
  }
  return keys;
}

}  // namespace

Graph import_saved_model(std::string_view bytes, const std::optional<std::filesystem::path>& folder,
                         const ImportOptions& options) {
  if (!options.weights.empty()) fail("a SavedModel has variables, so leave `weights` off and restore them");
  proto::MetaGraphDef message = graph_for_serving(bytes);
  proto::SignatureDef signature = chosen_signature(message, options.signature);
  const proto::SavedObjectGraph objects = message.object_graph_def();
  std::vector<std::string*> needed;
  for (auto& output : *signature.mutable_outputs()) needed.push_back(output.mutable_value()->mutable_name());
  // What restores the variables tells their keys. As a control input, its name stays that of the node.
  std::string restorer = '^' + message.saver_def().restore_op_name();
  needed.push_back(&restorer);
  inline_calls(message, needed, options.ops);

  Graph whole = build_graph(std::move(message), options);
  const std::vector<NamedTensor> inputs = tensors_named(signature.inputs(), whole),
                                 outputs = tensors_named(signature.outputs(), whole);
  whole.declare_inputs(inputs);
  whole.declare_outputs(outputs);
  const std::vector<Variable> variables = variables_needed_by(nodes_of(tensors_in(outputs)));
  if (!folder) return whole;

  Session saved(whole, {.threads = 1});
  std::set<std::string> untrained;
  if (!variables.empty()) {
    const Checkpoint checkpoint(*folder / "variables" / "variables");
    restore(saved, checkpoint, {.variables = variables});
    untrained = untrained_keys(objects, checkpoint);
  }
  GraphCopy copy(whole, Graph({.seed = options.seed}));
  for (const auto& [name, tensor] : inputs) {
    if (tensor.node().op().kind == OpKind::placeholder && is_plain_name(name) && !whole.contains(name) &&
        !copy.target().contains(name) && !copy[tensor])
      copy.substitute(tensor, placeholder(copy.target(), name + '/', tensor.shape(), tensor.dtype()));
  }
  std::vector<Output> wanted = tensors_in(inputs);
  for (const NamedTensor& output : outputs) wanted.push_back(output.tensor);
  copy.add(
      wanted, [](const Node& node) { return node.op().kind == OpKind::variable; },
      [&](const Node& node) {
        const Variable original = whole.variable(node.name());
        const bool is_trained =
            original.trainable() && !untrained.contains(node.attrs().get<std::string>(saved_key_attr, ""));
        return variable(copy.target(), node.name() + '/', original.shape(),
                        starting_at(saved.value(original)), {original.dtype(), is_trained})
            .ref();
      });
  copy.declare_ends(outputs);
  // So that a GraphDef of the model keeps the signature's names.
  Graph model = copy.target();
  std::vector<NamedTensor> results = model.outputs();
  for (auto& [name, tensor] : results) {
    if (is_plain_name(name) && !model.contains(name)) tensor = identity(tensor, name + '/');
  }
  model.declare_outputs(results);
  return model;
}

}  // namespace gradweave
