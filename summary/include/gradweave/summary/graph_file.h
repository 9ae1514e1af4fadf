// Graphs in and out as TensorFlow's GraphDef and as ONNX, and freezing.
#pragma once

#include <gradweave/core/op.h>
#include <gradweave/core/session.h>

#include <filesystem>

namespace gradweave {

/// Writes the graph atomically: as ONNX for `.onnx`, as text for `.pbtxt`, with its list of variables for
/// `.meta`, and otherwise as a binary GraphDef. Throws for an op that the format lacks. ONNX takes a frozen
/// graph.
void export_graph(const Graph& graph, const std::filesystem::path& path);

struct ImportOptions {
  /// The caller's own ops, which go before built-in ones of the same type.
  std::vector<OpDef> ops = {};
  /// For random nodes that have no seed of their own.
  uint64_t seed = 0;
  /// Makes variables of the weights of an ONNX model or a frozen graph. They start at the file's values.
  bool trainable = false;
  /// For a SavedModel. By default its only one, or else "serving_default".
  std::string signature = {};
  /// A checkpoint or safetensors for an ONNX model or a frozen graph. It must have all weights, and replaces
  /// each real constant that it names, batch norms' statistics too.
  std::filesystem::path weights = {};
};

/// Reads an ONNX model, a SavedModel, a GraphDef or MetaGraphDef (binary or text), or the last graph of an
/// event file or a log directory. The result is an ordinary graph. Nodes that we cannot run get
/// OpKind::unsupported, and matter only to runs that need them. A SavedModel's variables start at their saved
/// values. Those of other files have none until they are restored or their initializers are run.
Graph import_graph(const std::filesystem::path& path, const ImportOptions& options = {});
/// The same for a file in memory.
Graph parse_graph(std::string_view bytes, const ImportOptions& options = {});

/// A new graph with only what `outputs` need, under the same names, in which each variable is a constant
/// with its value in `session`. Throws if the outputs need a write to a variable.
Graph freeze(Session& session, const std::vector<Output>& outputs);

/// The variables that `nodes` depend on, in order of creation. A run of them needs no others restored.
std::vector<Variable> variables_needed_by(const std::vector<Node>& nodes);

}  // namespace gradweave
