// Reverse-mode differentiation. Nodes are visited by falling id, which needs no recursion.
#include <gradweave/ops/gradients.h>

#include <map>
#include <set>

#include "autodiff/backward_pass.h"
#include "core/graph_notes.h"
#include "support/compose.h"

namespace gradweave {
namespace {

using Place = std::pair<int, int>;

Place place_of(const Output& tensor) { return {tensor.node().id(), tensor.index()}; }

/// A variable's gradient is collected at its storage, which every way of reading it passes through.
Output source_of(const Output& x) {
  const Node& node = x.node();
  const bool is_read = node.type() == "Identity" && node.op().gradient == pass_gradient &&
                       node.input(0).node().op().kind == OpKind::variable;
  return is_read ? node.input(0) : x;
}

bool carries_gradient(const Output& tensor) {
  return is_floating(tensor.dtype()) || tensor.dtype() == DType::unknown;
}

/// The ancestors of `ys` that may depend on one of `sources`, by id.
std::map<int, Node> nodes_between(const std::vector<Output>& ys, const std::set<Place>& sources,
                                  bool passes_sources) {
  std::map<int, Node> ancestors;
  std::vector<Node> pending;
  const int earliest = sources.begin()->first;
  const auto reach = [&](const Output& tensor) {
    const int id = tensor.node().id();
    if (id >= earliest && carries_gradient(tensor) &&
        (passes_sources || !sources.contains(place_of(tensor))) &&
        ancestors.emplace(id, tensor.node()).second)
      pending.push_back(tensor.node());
  };
  std::ranges::for_each(ys, reach);
  while (!pending.empty()) {
    const Node node = std::move(pending.back());
    pending.pop_back();
    if (node.op().gradient == not_differentiable) continue;
    std::ranges::for_each(node.inputs(), reach);
  }
  std::map<int, Node> between;
  for (const auto& [id, node] : ancestors) {
    const auto depends = [&](const Output& input) {
      return carries_gradient(input) &&
             (sources.contains(place_of(input)) || between.contains(input.node().id()));
    };
    if (node.op().gradient != not_differentiable && std::ranges::any_of(node.inputs(), depends))
      between.emplace(id, node);
  }
  return between;
}

class BackwardPass {
 public:
  BackwardPass(const std::vector<Output>& ys, const std::vector<Output>& seeds,
               const std::set<Place>& sources, bool passes_sources)
      : graph_(ys[0].graph()),
        prefix_(graph_.scope_path()),
        sources_(sources),
        between_(nodes_between(ys, sources, passes_sources)) {
    for (size_t index = 0; index < ys.size(); ++index) {
      if (seeds[index]) terms_[place_of(ys[index])].push_back(seeds[index]);
    }
    for (auto entry = between_.rbegin(); entry != between_.rend(); ++entry) differentiate(entry->second);
  }

  /// The sum of all that has reached the tensor.
  Output total(const Output& tensor) {
    const auto entry = terms_.find(place_of(tensor));
    if (entry == terms_.end()) return {};
    if (entry->second.size() > 1) {
      const Scope scope = scope_of(tensor.node());
      const OriginScope forward(origin_of(tensor.node()));
      entry->second = {add_n(entry->second)};
    }
    return entry->second[0];
  }

 private:
  Scope scope_of(const Node& node) const { return graph_.scope(prefix_ + node.name() + "_grad/"); }

  void differentiate(const Node& node) {
    std::vector<Output> incoming;
    for (const Output& output : node.outputs()) incoming.push_back(total(output));
    if (std::ranges::none_of(incoming, [](const Output& gradient) { return bool(gradient); })) return;

    const Scope scope = scope_of(node);
    Node shared;
    for (int index = 0; index < node.input_count(); ++index) {
      const Output input = node.input(index);
      if (!carries_gradient(input) ||
          (!sources_.contains(place_of(input)) && !between_.contains(input.node().id())))
        continue;
      if (const Output term = ask({node, index, incoming, &shared})) terms_[place_of(input)].push_back(term);
    }
  }

  static Output ask(const GradientContext& context) {
    const Node& node = context.node;
    try {
      const OriginScope forward(origin_of(node));
      if (!node.op().gradient) fail("the op has no gradient; give its OpDef one, or use stop_gradient");
      Output term = node.op().gradient(context);
      const Output input = context.input(context.wanted);
      if (term && (term.dtype() != input.dtype() || !term.shape().is_compatible_with(input.shape()))) {
        fail("input {} is {} {}, but its gradient is {} {}", context.wanted, input.dtype(), input.shape(),
             term.dtype(), term.shape());
      }
      return term;
    } catch (const Error& error) {
      fail_at(origin_of(node), "cannot differentiate {} '{}': {}", node.type(), node.name(), error.reason());
    }
  }

  Graph graph_;
  std::string prefix_;
  const std::set<Place>& sources_;
  std::map<int, Node> between_;
  std::map<Place, std::vector<Output>> terms_;
};

void note_variables_among(const std::vector<Output>& xs, const std::vector<Output>& results,
                          const Output& y) {
  Differentiation note{TensorId(y)};
  for (size_t index = 0; index < xs.size(); ++index) {
    const Node source = source_of(xs[index]).node();
    if (source.op().kind != OpKind::variable) continue;
    note.gradients[source.id()] = results[index] ? std::optional(TensorId(results[index])) : std::nullopt;
  }
  if (!note.gradients.empty()) notes_of(y.graph()).differentiations.push_back(std::move(note));
}

}  // namespace

std::vector<Output> backpropagate(const std::vector<Output>& ys, const std::vector<Output>& seeds,
                                  const std::vector<Output>& xs) {
  std::set<Place> sources;
  for (const Output& x : xs) {
    if (is_floating(x.dtype())) sources.insert(place_of(x));
  }
  std::vector<Output> results(xs.size());
  if (ys.empty() || sources.empty()) return results;
  BackwardPass backward(ys, seeds, sources, false);
  std::ranges::transform(xs, results.begin(), [&](const Output& x) { return backward.total(x); });
  return results;
}

std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs, std::string_view name) {
  if (!is_floating(y.dtype()))
    fail("cannot differentiate '{}', which is {}; take a real-valued loss", y.name(), y.dtype());
  std::set<Place> sources;
  for (const Output& x : xs) {
    if (x.graph() != y.graph()) fail("'{}' and '{}' belong to different graphs", y.name(), x.name());
    if (!is_floating(x.dtype()))
      fail("cannot differentiate with respect to '{}', which is {}", x.name(), x.dtype());
    sources.insert(place_of(source_of(x)));
  }
  if (xs.empty()) return {};
  const Scope scope = y.graph().scope(name.empty() ? "gradients" : name);
  BackwardPass backward({y}, {ones_like(y, "seed")}, sources, true);
  std::vector<Output> results(xs.size());
  std::ranges::transform(xs, results.begin(), [&](const Output& x) { return backward.total(source_of(x)); });
  note_variables_among(xs, results, y);
  return results;
}

Output gradient(const Output& y, const Output& x, std::string_view name) {
  const Output found = gradients(y, {x}, name)[0];
  return found ? found : zeros_like(x);
}

}  // namespace gradweave
