#include <gradweave/ops.h>
#include <gradweave/optim/optimizer.h>

namespace gradweave {

std::vector<Node> SGD::build_updates(const std::vector<Gradient>& gradients,
                                     const std::string& /*outer_scope*/) const {
  std::vector<Node> updates;
  for (const auto& [variable, gradient] : gradients) {
    const Graph graph = variable.graph();
    const Scope scope = graph.scope("update_" + variable.key());
    const Output rate = cast(options_.learning_rate.like(variable), variable.dtype());
    updates.push_back(graph.add(builtin_op("ApplyGradientDescent"), {variable.ref(), rate, gradient}));
  }
  return updates;
}

}  // namespace gradweave
