#include <gradweave/ops.h>
#include <gradweave/summary/graph_file.h>
#include <gradweave/summary/pretrained.h>

#include "core/ancestors.h"
#include "core/fail.h"
#include "core/layout_hint.h"
#include "core/structural_ops.h"
#include "graph/copy.h"
#include "graph/queries.h"
#include "graph/weights.h"

namespace gradweave {
namespace {

std::string names_in(const std::vector<NamedTensor>& tensors) {
  std::string names;
  for (const NamedTensor& named : tensors)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", named.name);
  return names;
}

/// An exporter writes a fixed batch size into reshapes. Where one only gives each row another shape, it is
/// freed.
void free_batch(const Node& node, int64_t batch, std::vector<Output>& inputs) {
  if (!is_op(node, {"Reshape"}) || !info_of(inputs[1]).value || inputs[0].shape().rank() < 1 ||
      inputs[0].shape()[0] == batch)
    return;
  std::vector<int64_t> dims = node.output().shape().dims();
  if (dims.empty() || !node.output().shape().is_known() || dims[0] != batch ||
      node.input(0).shape()[0] != batch)
    return;
  dims[0] = -1;
  inputs[1] = Integers(dims).in(inputs[0].graph());
}

Output copy_model(const std::vector<Output>& originals, const Output& result,
                  const std::vector<Output>& inputs, const GraphCopy::Chooser& is_weight,
                  const GraphCopy::StandIn& weight) {
  GraphCopy copy(result.graph(), inputs[0].graph());
  for (size_t place = 0; place < inputs.size(); ++place) copy.substitute(originals[place], inputs[place]);
  const int64_t batch = originals[0].shape().rank() > 0 ? originals[0].shape()[0] : any;
  copy.adjust_inputs = [&](const Node& node, std::vector<Output>& copied) {
    free_batch(node, batch, copied);
  };
  copy.add(
      {result}, [&](const Node& node) { return is_weight(node) || is_op(node, {"Placeholder"}); },
      [&](const Node& node) {
        if (!is_weight(node))
          fail("the model also needs '{}'; list it among the layer's inputs", node.name());
        return weight(node);
      });
  return copy[result];
}

/// What the last product or convolution before `output` reads of the data.
Output input_of_top(const Output& output) {
  std::vector<bool> follows_data(output.graph().node_count());
  const auto latest_input = [&](const Node& node) {
    Output latest;
    for (const Output& input : node.inputs()) {
      if (follows_data[input.node().id()] && (!latest || input.node().id() > latest.node().id()))
        latest = input;
    }
    return latest;
  };
  for (const Node& node : output.graph().nodes())
    follows_data[node.id()] = is_op(node, {"Placeholder"}) || (!is_op(node, {"Shape"}) && latest_input(node));
  for (Output tensor = output; tensor; tensor = latest_input(tensor.node())) {
    const Node& node = tensor.node();
    if (is_op(node, {"Conv2D", "MatMul", "BatchMatMul", "BatchMatMulV2"}) && latest_input(node))
      return latest_input(node);
  }
  fail("the model has no last product or convolution to leave out; name the tensor to stop at");
}

/// A SavedModel's variables have their values.
Graph without_variables(const Graph& graph, const PretrainedOptions& options) {
  if (graph.variables().empty()) return graph;
  Session session(graph, {.threads = 1});
  return freeze(session, options.output.empty() ? tensors_in(graph.outputs())
                                                : std::vector{graph.tensor(options.output)});
}

}  // namespace

Pretrained::Pretrained(const std::filesystem::path& model, const PretrainedOptions& options,
                       std::string_view name)
    : Pretrained(without_variables(import_graph(model), options), options, name) {}

Pretrained::Pretrained(const Graph& frozen, const PretrainedOptions& options, std::string_view name)
    : Layer("pretrained", name), is_weight_(find_weights(frozen)) {
  const std::vector<NamedTensor> outputs = frozen.outputs();
  if (options.output.empty() && outputs.size() != 1)
    fail("layer '{}': the model has the outputs {}; name one as `output`", this->name(), names_in(outputs));
  output_ = options.output.empty() ? outputs[0].tensor : frozen.tensor(options.output);
  if (!options.include_top) output_ = input_of_top(output_);
  if (!variables_needed_by({output_.node()}).empty())
    fail("layer '{}': the model has variables, whose values are not in it; freeze it first", this->name());
  for (const std::string& input : options.inputs) inputs_.push_back(frozen.tensor(input));
  if (!options.inputs.empty()) return;
  const std::vector<bool> is_needed = mark_ancestors({output_.node()});
  for (const NamedTensor& input : frozen.inputs()) {
    if (is_needed[input.tensor.node().id()]) inputs_.push_back(input.tensor);
  }
}

Output Pretrained::call(const std::vector<Output>& inputs) const {
  if (inputs.empty()) fail("layer '{}' needs an input", name());
  return enter(inputs[0], {}, [&] { return copy_onto(inputs); });
}

Output Pretrained::copy_onto(const std::vector<Output>& given) const {
  if (given.size() != inputs_.size())
    fail("layer '{}' has {} inputs, not {}; pass them to call()", name(), inputs_.size(), given.size());
  for (size_t place = 0; place < given.size(); ++place) {
    const Output& original = inputs_[place];
    std::vector<int64_t> dims = original.shape().dims();
    if (!dims.empty()) dims[0] = any;
    if (given[place].dtype() != original.dtype() ||
        (!dims.empty() && !Shape(dims).is_compatible_with(given[place].shape()))) {
      fail("layer '{}': '{}' is {} {}, but it was given {} {}{}", name(), original.node().name(),
           original.dtype(), Shape(dims), given[place].dtype(), given[place].shape(),
           layout_hint(given[place].shape(), Shape(dims)));
    }
  }
  const auto is_weight = [&](const Node& node) {
    return node.id() < std::ssize(is_weight_) && is_weight_[node.id()];
  };
  Output result = copy_model(inputs_, output_, given, is_weight, [&](const Node& node) -> Output {
    return weight(node.name(), node.output().shape(), starting_at(node));
  });
  if (given[0].shape().rank() < 1 || result.shape().rank() < 1) return result;
  if (given[0].shape()[0] == any && result.shape()[0] != any) {
    fail("layer '{}': the model has its batch size of {} built in; export it with a free first axis", name(),
         result.shape()[0]);
  }
  if (std::ranges::count(std::span(result.shape().dims()).subspan(1), any) == 0) return result;

  // Layers after this one need the sizes that a reshape to [batch, -1] hides. Two batch sizes show them.
  const auto shape_for = [&](int64_t batch) {
    const Graph trial;
    std::vector<Output> inputs;
    for (const Output& input : given) {
      std::vector<int64_t> dims = input.shape().dims();
      if (!dims.empty() && dims[0] == any) dims[0] = batch;
      inputs.push_back(
          placeholder(trial, "input", input.shape().has_rank() ? Shape(dims) : input.shape(), input.dtype()));
    }
    return copy_model(inputs_, output_, inputs, [](const Node&) { return false; }, {}).shape();
  };
  const Shape first = shape_for(2), second = shape_for(3);
  std::vector<int64_t> dims = result.shape().dims();
  for (int axis = 1; axis < std::ssize(dims); ++axis)
    dims[axis] = first[axis] == second[axis] ? first[axis] : any;
  return result.graph().add(builtin_op("EnsureShape"), {result}, {{"shape", Shape(dims)}}).output();
}

}  // namespace gradweave
