#pragma once

#include <gradweave/summary/graph_file.h>

#include <set>

#include "graph/tensorflow/control/lists.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave::tf {

/// Adds a GraphDef's nodes to a new graph: each as our op of its type, else lowered to several, else as an
/// unsupported node.
class Importer {
 public:
  /// Takes the constants' elements out of the message.
  Importer(proto::GraphDef& message, const ImportOptions& options);

  Graph build();

 private:
  const OpDef* find_op(std::string_view type) const;
  void note_reads_of(int place);
  Imported value_of(Wire wire) const;

  /// The places in `wiring_.order` of what `results` need of the body of `owner`.
  std::set<int> ranks_in_body(int owner, std::span<const Wire> results) const;
  /// Its control inputs, and those in its bodies.
  std::vector<int> awaited_by(int place) const;

  void add(int place);
  /// Throws Error if it cannot.
  void add_lowered(int place, const ImportedValues& inputs, const Attrs& attrs);
  void add_unsupported(int place, const ImportedValues& inputs, Attrs attrs);
  /// The node gets the file's name, unless a body is being built once more.
  void add_node(int place, const OpDef& op, const Outputs& inputs, Attrs attrs);

  ImportedValues add_loop(int place);
  ImportedValues add_branch(int place);
  /// Builds what `results` need of the body of `owner`.
  ImportedValues add_body(int owner, std::span<const Wire> results);
  void declare_outputs() const;

  proto::GraphDef& message_;
  const ImportOptions& options_;
  const Wiring wiring_;
  const Graph graph_;
  /// By place in the message. A list has no node.
  std::vector<Node> nodes_;
  /// Only for what was lowered, and for a body's arguments.
  std::vector<ImportedValues> values_;
  std::vector<std::map<int, DType>> read_outputs_;
  std::vector<int> ranks_in_order_;
  bool has_lowered_ = false;
  int64_t repeated_bytes_ = 0;
  int64_t body_nodes_ = 0;
};

}  // namespace gradweave::tf
