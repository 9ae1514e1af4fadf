// TensorFlow's ops that have no kernel of ours, or not in this form, as compositions of those that have. So
// they have gradients, and the planner's rules apply to them.
#pragma once

#include "graph/terms/terms.h"

namespace gradweave::tf {

using namespace terms;

struct Call {
  const Output& operator[](size_t input) const {
    if (input >= inputs.size()) fail("input {} is missing", input);
    return inputs[input];
  }
  int64_t integer(std::string_view name, int64_t fallback) const { return attrs.get(name, fallback); }
  bool is_channels_first() const { return attrs.get<std::string>("data_format", "").starts_with("NC"); }

  std::string_view type;
  Graph graph;
  Outputs inputs;
  const Attrs& attrs;
};

using Lower = Outputs (*)(const Call&);

struct Lowering {
  std::string_view type;
  Lower lower;
};

/// Null if there is none.
Lower find_lowering(std::string_view type);

using Family = std::vector<Lowering>;

Family array_lowerings();
Family block_lowerings();
Family math_lowerings();
Family sampling_lowerings();
Family update_lowerings();
Family window_lowerings();

inline Scope after_asserting(const Output& condition, const std::string& message) {
  const Graph graph = condition.graph();
  return graph.control_dependencies({node_of("Assert", {condition, constant(graph, Tensor::scalar(message))},
                                             {{"T", std::vector{DType::string}}})});
}

}  // namespace gradweave::tf
