#include "support/compose.h"

#include <utility>

namespace gradweave {

Node make_node(std::string_view type, const std::vector<Output>& inputs, Attrs attrs, std::string_view name) {
  if (inputs.empty()) fail("{}: needs at least one tensor", type);
  return inputs[0].graph().add(builtin_op(type), inputs, std::move(attrs), name);
}

Output make(std::string_view type, const std::vector<Output>& inputs, Attrs attrs, std::string_view name) {
  return make_node(type, inputs, std::move(attrs), name).output();
}

Output make_binary(std::string_view type, const Operand& a, const Operand& b, std::string_view name) {
  const Output* tensor = a.tensor() ? a.tensor() : b.tensor();
  if (!tensor) fail("{}: at least one operand must be a tensor", type);
  return make(type, {a.like(*tensor), b.like(*tensor)}, {}, name);
}

Output compose(const Graph& graph, std::string_view name, std::string_view default_name,
               const std::function<Output()>& build) {
  const Scope scope = graph.scope(name.empty() ? default_name : name);
  const Output result = build();
  // As for any other op, a given name is the result's own.
  return name.empty() || graph.contains(scope.path().substr(0, scope.path().size() - 1))
             ? result
             : identity(result, scope.path());
}

Output integers(const Graph& graph, const std::vector<int64_t>& numbers) {
  const bool fits =
      std::ranges::all_of(numbers, [](int64_t number) { return std::in_range<int32_t>(number); });
  return constant(graph, Tensor::of({numbers.size()}, numbers).cast(fits ? DType::int32 : DType::int64));
}

Output integer(const Graph& graph, int64_t number) {
  return Operand(number).in(graph, std::in_range<int32_t>(number) ? DType::int32 : DType::int64);
}

std::vector<int64_t> known_integers(const Output& tensor) {
  const Tensor value = tensor.known_value();
  if (!value) fail("the value of '{}' must be known as the graph is built", tensor.name());
  return value.to_vector<int64_t>();
}

int known_rank(const Output& tensor) {
  if (!tensor.shape().has_rank()) fail("the rank of '{}' must be known as the graph is built", tensor.name());
  return tensor.shape().rank();
}

Node shared_by_inputs(const GradientContext& context,
                      const std::function<Node(const std::string& name)>& build) {
  if (!context.shared) return build("all");
  if (!*context.shared) *context.shared = build("all");
  return *context.shared;
}

}  // namespace gradweave
