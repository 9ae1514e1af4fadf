// The gradient of a branch is a branch, and that of a loop is a loop in the other direction. Their bodies
// compute the forward body again, so a loop keeps only its states.
#include <utility>

#include "autodiff/backward_pass.h"
#include "families/control/body.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

constexpr std::string_view differentiated_attr = "differentiated";

/// The places of the real inputs in this range. A constant counts only if it is the one that is asked about.
Dims real_inputs(const GradientContext& context, size_t begin, size_t end, bool with_constants) {
  Dims places;
  for (auto place = static_cast<int>(begin); place < static_cast<int>(end); ++place) {
    const Output input = context.input(place);
    if (is_floating(input.dtype()) &&
        (with_constants || place == context.wanted || !is_op(input.node(), {"Const"})))
      places.push_back(place);
  }
  return places;
}

Output or_zeros(const Output& gradient, const Output& like) { return gradient ? gradient : zeros_like(like); }

/// `build` gives a node with one leading output for each input in its attribute.
Output from_backward_node(const GradientContext& context, const std::function<Node()>& build) {
  const auto place_in = [&](const Node& node) {
    const auto& inputs = node.attrs().get<Dims>(differentiated_attr);
    const auto place = std::ranges::find(inputs, context.wanted);
    return place == inputs.end() ? -1 : static_cast<int>(place - inputs.begin());
  };
  Node backward = shared_by_inputs(context, [&](const std::string&) { return build(); });
  if (place_in(backward) < 0) backward = build();
  return backward.output(place_in(backward));
}

Node backward_branch(const GradientContext& context) {
  const ControlLayout layout = layout_of(context.node);
  const Outputs inputs = context.node.inputs();
  const Dims places = real_inputs(context, layout.captures, layout.arguments, false);
  const Body body(context.node);
  const size_t count = context.output_gradients.size();
  Outputs results;
  for (const size_t first : {layout.results, layout.results + count}) {
    const Outputs found = backpropagate(part_of(inputs, first, first + count),
                                        {context.output_gradients.begin(), context.output_gradients.end()},
                                        part_of(inputs, layout.captures, layout.arguments));
    for (const int64_t place : places)
      results.push_back(or_zeros(found[place - layout.captures], inputs[place]));
  }
  return body.add("Branch", {inputs[0]}, {}, results, {{std::string(differentiated_attr), places}});
}

Node backward_loop(const GradientContext& context) {
  const Node& node = context.node;
  const ControlLayout layout = layout_of(node);
  const Outputs inputs = node.inputs(), outputs = node.outputs();
  const size_t states = layout.state_count(), rows = layout.row_count();
  const Dims real_states = real_inputs(context, layout.states, layout.sequences, true);
  const Dims real_sequences = real_inputs(context, layout.sequences, layout.captures, true);
  const Dims real_captures = real_inputs(context, layout.captures, layout.arguments, false);

  // The forward body's own arguments get their values again.
  const Output& steps = outputs.back();
  const Output go = constant(node.graph(), Tensor::scalar(true));
  Outputs initial, sequences = part_of(outputs, states + rows, 2 * states + rows);
  Outputs row_arguments = part_of(inputs, layout.arguments, layout.results);
  for (const Output& sequence : part_of(inputs, layout.sequences, layout.captures))
    sequences.push_back(gather(sequence, range(node.graph(), 0, steps, 1, DType::int64)));
  for (const int64_t place : real_states)
    initial.push_back(or_zeros(context.gradient(place - layout.states), outputs[place - layout.states]));
  for (const int64_t place : real_captures) initial.push_back(zeros_like(inputs[place]));

  const Body body(node);
  Outputs carried, ys, seeds;
  for (const Dims& places : {real_states, real_captures}) {
    for (const size_t place : places) {
      const bool is_state = place < layout.sequences;
      const Output& like = inputs[is_state ? layout.arguments + place - layout.states : place];
      carried.push_back(body.argument(like.dtype(), like.shape()));
      if (!is_state) continue;
      ys.push_back(inputs[layout.results + 1 + place - layout.states]);
      seeds.push_back(carried.back());
    }
  }
  for (size_t output = states; output < 2 * states + rows; ++output) {
    if (!context.gradient(output)) continue;
    ys.push_back(inputs[output < states + rows ? layout.results + 1 + output
                                               : layout.arguments + output - states - rows]);
    sequences.push_back(context.gradient(output));
    seeds.push_back(row_arguments.emplace_back(body.argument(ys.back().dtype(), ys.back().shape())));
  }

  // By the place of the input, less the two that come first.
  const Outputs sources = joined({part_of(inputs, layout.arguments, layout.results),
                                  part_of(inputs, layout.captures, layout.arguments)});
  const Outputs found = backpropagate(ys, seeds, sources);
  const auto gradient_of = [&](int64_t place) {
    return or_zeros(found[place - layout.states], sources[place - layout.states]);
  };
  Outputs results;
  for (const int64_t place : real_states) results.push_back(gradient_of(place));
  for (const int64_t place : real_captures) {
    const Output &sum = carried[results.size()], &term = found[place - layout.states];
    results.push_back(term ? sum + term : sum);
  }
  for (const int64_t place : real_sequences) results.push_back(gradient_of(place));

  Dims places = real_states;
  for (const Dims& more : {real_captures, real_sequences})
    places.insert(places.end(), more.begin(), more.end());
  return body.add("Loop", joined({{steps, go}, initial, sequences}), joined({carried, row_arguments}),
                  joined({{go}, results}),
                  {{"states", int64_t{std::ssize(initial)}},
                   {"sequences", int64_t{std::ssize(sequences)}},
                   {"reverse", !node.attrs().get("reverse", false)},
                   {std::string(differentiated_attr), places}});
}

}  // namespace

Output branch_gradient(const GradientContext& context) {
  if (std::cmp_greater_equal(context.wanted, layout_of(context.node).arguments)) return {};
  return from_backward_node(context, [&] { return backward_branch(context); });
}

Output loop_gradient(const GradientContext& context) {
  const ControlLayout layout = layout_of(context.node);
  const auto wanted = static_cast<size_t>(context.wanted);
  if (wanted >= layout.arguments) return {};
  Output gradient = from_backward_node(context, [&] { return backward_loop(context); });
  if (wanted < layout.sequences || wanted >= layout.captures) return gradient;
  // The rows that the loop did not get to have none.
  const Output sequence = context.input(context.wanted);
  const Output steps = cast(context.output(context.node.output_count() - 1), DType::int32);
  const Output row = strided_slice(shape_of(sequence), {{.begin = 1}});
  const Output reached = reshape(gradient, concat({expand_dims(steps, 0), row}, 0));
  return reshape(segment_sum(reached, range(sequence.graph(), 0, steps), dim(sequence, 0)),
                 shape_of(sequence));
}

}  // namespace gradweave
