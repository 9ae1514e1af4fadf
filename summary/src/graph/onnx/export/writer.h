// Writes the nodes of a graph as ONNX's. A transpose is only noted, and is written when a reader needs
// another order than the one at hand. So images stay channels-first from one convolution to the next.
#pragma once

#include <unordered_map>

#include "graph/onnx/call.h"
#include "graph/onnx/dtypes.h"
#include "graph/onnx/tensors.h"

namespace gradweave::onnx {

using Names = std::vector<std::string>;

/// Axis i of the ONNX tensor is axis `order[i]` of ours. No order stands for the same.
struct Written {
  Written(std::string name = {}, Dims order = {}) : name(std::move(name)), order(std::move(order)) {}
  /// ONNX's number for one of our axes.
  int64_t place_of(int64_t axis) const;
  /// Once the ONNX tensor has lost the axes at these places.
  Written without(const Dims& places) const;

  std::string name;
  Dims order;
};

using AllWritten = std::vector<Written>;

class ModelWriter {
 public:
  explicit ModelWriter(const Graph& graph);
  pb::GraphProto write();

  /// The value of a tensor that follows from constants alone, or no tensor.
  Tensor value_of(const Output& tensor) const;
  /// Throws unless it is constant.
  Dims numbers_of(const Output& tensor) const;
  /// In whichever order it lies.
  Written as_it_lies(const Output& tensor);
  /// In this order, with leading axes of size 1 if it has fewer.
  std::string in_order(const Output& tensor, const Dims& order = {});
  std::string as_int64(const Output& tensor);
  /// In one order, which is that of the first that is not constant and has the result's rank.
  std::pair<Names, Dims> in_one_order(const Outputs& tensors, const Output& result);

  std::string constant(const Tensor& value);
  std::string number(double value, DType dtype) { return constant(Tensor::scalar(value).cast(dtype)); }
  std::string list(const Dims& numbers) { return constant(Tensor::of({numbers.size()}, numbers)); }
  /// These add an ONNX node, named after ours.
  std::string add(std::string_view type, const Names& inputs, const Attrs& attrs = {}) {
    return add_node(type, inputs, attrs, 1).output(0);
  }
  pb::NodeProto& add_node(std::string_view type, const Names& inputs, const Attrs& attrs, int outputs);
  std::string converted(const std::string& name, DType from, DType to);

  /// Between these two, nodes go into `body`, and what they give is forgotten afterwards.
  void open(pb::GraphProto& body);
  void close();
  std::string add_body_input(DType dtype);
  void add_body_output(const std::string& name, DType dtype);
  void bind(const Output& tensor, Written written);
  /// Writes all that the tensors need.
  void require(const Outputs& tensors);

 private:
  using Place = std::pair<int, int>;
  struct Region {
    pb::GraphProto* graph;
    std::map<Place, Written> tensors = {};
    std::map<std::pair<Place, Dims>, std::string> reordered = {};
  };

  void fold_constants();
  const Written* find(const Output& tensor) const;
  void write_node(const Node& node);
  std::string new_name(const std::string& wanted);

  Graph graph_;
  pb::GraphProto main_;
  std::vector<Region> regions_;
  std::map<Place, Tensor> values_;
  std::unordered_map<std::string, int> taken_;
  std::string current_ = "constant";
};

/// Writes one of our nodes. Its inputs are written already.
struct Spelling {
  std::string_view type;
  AllWritten (*write)(ModelWriter& writer, const Node& node);
};

using Spellings = std::vector<Spelling>;

Spellings array_spellings();
Spellings control_spellings();
Spellings math_spellings();
Spellings network_spellings();

/// Throws if a node that is left has no type, since it could not be written.
void drop_unread_nodes(pb::GraphProto& graph);

}  // namespace gradweave::onnx
