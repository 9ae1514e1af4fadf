// One node of an ONNX model, as its lowering sees it.
#pragma once

#include <set>

#include "graph/terms/terms.h"

namespace gradweave::onnx {

using namespace terms;

/// What a name of the model stands for.
struct Value {
  /// A constant becomes a node when it is first read, in its reader's scope unless it has a path of its own.
  Output read(const Graph& graph);
  bool may_be_weight() const {
    return constant && is_floating(constant.dtype()) && constant.shape().rank() > 0;
  }

  Output tensor = {};
  Tensor constant = {};
  std::string path = {};
  /// Sequences exist only during the import, so their length must be known then.
  std::optional<Outputs> sequence = {};
};

struct Results {
  Results(Value value) : values{std::move(value)} {}
  Results(const Output& tensor) : Results(Value{tensor}) {}
  Results(const Outputs& tensors) {
    for (const Output& tensor : tensors) values.push_back({tensor});
  }

  Results(std::vector<Value> all) : values(std::move(all)) {}
  Outputs read(const Graph& graph) {
    Outputs tensors;
    for (Value& value : values) tensors.push_back(value.read(graph));
    return tensors;
  }

  std::vector<Value> values;
};

/// Lowers a subgraph anew, for these inputs.
using Subgraph = std::function<Results(const Results& inputs)>;

class Call {
 public:
  explicit Call(Graph target) : graph(std::move(target)) {}

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  bool wants(size_t output) const { return output < wanted.size() && wanted[output]; }
  Value& value(size_t input) const;
  /// A weight without a name is called after its place, since C++ may read a call's arguments in any order.
  Output operator[](size_t input) const;
  /// No tensor for one that is left out.
  Output if_given(size_t input) const { return has(input) ? (*this)[input] : Output(); }
  /// The inputs from `first` on.
  Outputs all(size_t first = 0) const;

  /// Attributes. One that no lowering asks for may change the op's meaning, so the node is then refused.
  bool has_attr(std::string_view name) const { return attrs.contains(name); }
  template <class T>
  T attr(std::string_view name) {
    asked_.emplace(name);
    return attrs.get<T>(name);
  }
  template <class T>
  T attr(std::string_view name, T fallback) {
    return has_attr(name) ? attr<T>(name) : fallback;
  }
  int64_t integer(std::string_view name, int64_t fallback) { return attr(name, fallback); }
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, double fallback) { return attr(name, fallback); }
  /// One of these words, by default the first.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> words);
  /// A number of places, from `least` to a bound that keeps products of a few from overflowing.
  int64_t count(std::string_view name, int64_t fallback, int64_t least = 1);
  /// The attribute `axis` for a tensor whose rank need not be known, so it may be negative.
  int axis(int fallback) { return static_cast<int>(count("axis", fallback, -256)); }
  /// What early opsets have as an attribute and later ones as an input, as an int64 vector; else no tensor.
  Output list(std::string_view name, size_t input);
  const Subgraph& subgraph(const std::string& name) const;
  void ignore(std::initializer_list<std::string_view> names) { asked_.insert(names.begin(), names.end()); }
  void check_all_attrs_asked() const;

  std::string_view type;
  int64_t opset = 0;
  Graph graph;
  /// Null for one that is left out.
  std::vector<Value*> inputs;
  std::vector<bool> wanted;
  Attrs attrs;
  std::map<std::string, Subgraph> subgraphs;

 private:
  std::set<std::string_view> asked_;
};

struct Lowering {
  std::string_view type;
  Results (*lower)(Call&);
};

/// A type outside the default domain begins with its own, and a dot. Null if there is none.
const Lowering* find_lowering(std::string_view type);
/// Sorted.
std::vector<std::string_view> lowered_types();

}  // namespace gradweave::onnx
