// The ops that give a graph its structure. Like every op, each takes an optional name last.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// A tensor whose value is fed with each run.
Output placeholder(const Graph& graph, std::string_view name, const Shape& shape,
                   DType dtype = DType::float32);
/// A placeholder that has the value `fallback` unless it is fed.
Output placeholder_with_default(const Output& fallback, std::string_view name);

/// Keeps a copy of `value` in the graph.
Output constant(const Graph& graph, const Tensor& value, std::string_view name = {});

/// A plain number or a tensor of a graph. A number takes the dtype of the tensor that it is combined with.
class Operand {
 public:
  Operand(Output tensor) : value_(std::move(tensor)) {}
  Operand(const Variable& variable) : value_(Output(variable)) {}
  template <Number T>
  Operand(T number) : value_(Tensor::scalar(number)) {}

  /// The tensor, or null for a number.
  const Output* tensor() const { return std::get_if<Output>(&value_); }
  /// The plain number as a scalar. Throws if there is none, or if `dtype` cannot hold it.
  Tensor number_as(DType dtype) const;
  /// The tensor as it is, or the number as a new constant. Throws if `dtype` cannot hold the number.
  Output in(const Graph& graph, DType dtype) const;
  Output like(const Output& other) const { return in(other.graph(), other.dtype()); }

 private:
  std::variant<Output, Tensor> value_;
};

/// Builds a variable's initial value. `init::` has the usual ones.
using Initializer = std::function<Output(const Graph& graph, const Shape& shape, DType dtype)>;

struct VariableOptions {
  DType dtype = DType::float32;
  bool trainable = true;
};

/// A variable, which each session initialises when it is first needed. Its key must be new in the graph.
Variable variable(const Graph& graph, std::string_view name, const Shape& shape,
                  const Initializer& initializer, VariableOptions options = {});

/// Writes `value` to the variable and gives the new value.
Output assign(const Variable& variable, const Operand& value, std::string_view name = {});

/// The same tensor under another name, or after the open control dependencies.
Output identity(const Output& x, std::string_view name = {});

/// A node that does nothing but run `nodes`, of which there must be at least one.
Node group(const std::vector<Node>& nodes, std::string_view name = {});
/// A node that does nothing but wait for the open control dependencies.
Node no_op(const Graph& graph, std::string_view name = {});

}  // namespace gradweave
