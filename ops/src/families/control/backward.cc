// The gradient of a branch is a branch, and that of a loop is a loop in the other direction. Their bodies
// compute the forward body again, but for what a loop has saved.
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

/// The node that `build` gives has an attribute with the input that each leading output belongs to. Returns
/// the outputs for the one that is wanted.
Outputs from_backward_node(const GradientContext& context, const std::function<Node()>& build) {
  const auto outputs_of = [&](const Node& node) {
    Outputs found;
    for (int output = 0; const int64_t place : node.attrs().get<Dims>(differentiated_attr)) {
      if (place == context.wanted) found.push_back(node.output(output));
      ++output;
    }
    return found;
  };
  const Outputs found = outputs_of(shared_by_inputs(context, [&](const std::string&) { return build(); }));
  return found.empty() ? outputs_of(build()) : found;
}

bool takes_all_steps(const Node& loop) {
  const auto is_true = [&](size_t input) {
    const Tensor value = loop.input(static_cast<int>(input)).known_value();
    return value && value.item<bool>();
  };
  return is_true(1) && is_true(layout_of(loop).results);
}

/// A weight's gradient is a sum over the steps. If each term is a' b, or the sum of rows b into the segments
/// a, one such op on the stacked a and b gives it. Returns those two, or nothing.
Outputs factors_of(const Output& term, bool regular) {
  if (!term) return {};
  const Node& node = term.node();
  Outputs factors;
  if (is_op(node, {"MatMul"}) && node.attrs().get("transpose_a", false) &&
      !node.attrs().get("transpose_b", false))
    factors = {node.input(0), node.input(1)};
  if (is_op(node, {"UnsortedSegmentSum"})) factors = {node.input(1), node.input(0)};
  const auto can_stack = [&](const Output& factor) { return regular || factor.shape().is_known(); };
  return std::ranges::all_of(factors, can_stack) ? factors : Outputs();
}

Output sum_over_steps(const Output& a, const Output& b, const Output& weights) {
  if (is_floating(a.dtype())) {
    const Output rows = dim(a, 0) * dim(a, 1);
    return matmul(reshape(a, {rows, dim(weights, 0)}), reshape(b, {rows, dim(weights, 1)}),
                  {.transpose_a = true});
  }
  // After no step, the stacks do not know the shape of their rows.
  const Output row = strided_slice(shape_of(weights), {{.begin = 1}});
  return segment_sum(reshape(b, concat({expand_dims(element_count(a), 0), row}, 0)), reshape(a, {-1}),
                     dim(weights, 0));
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

  // The forward body's own arguments get their values again, and so do the tensors that it has saved.
  const Output& steps = outputs.back();
  const Output go = constant(node.graph(), Tensor::scalar(true));
  const bool regular = node.attrs().get(regular_attr, false);
  Outputs initial, sequences = part_of(outputs, states + rows, 2 * states + rows);
  for (const Output& sequence : part_of(inputs, layout.sequences, layout.captures)) {
    sequences.push_back(
        takes_all_steps(node) ? sequence : gather(sequence, range(node.graph(), 0, steps, 1, DType::int64)));
  }
  sequences =
      joined({sequences, part_of(outputs, states + rows - (layout.end - layout.saved), states + rows)});
  Outputs row_arguments =
      joined({part_of(inputs, layout.arguments, layout.results), part_of(inputs, layout.saved, layout.end)});
  for (const int64_t place : real_states)
    initial.push_back(or_zeros(context.gradient(place - layout.states), outputs[place - layout.states]));
  Outputs zero_sums;
  for (const int64_t place : real_captures) zero_sums.push_back(zeros_like(inputs[place]));

  const Body body(node);
  Outputs carried, ys;
  for (const int64_t place : real_states) {
    const Output& like = inputs[layout.arguments + place - layout.states];
    carried.push_back(body.argument(like.dtype(), like.shape()));
    ys.push_back(inputs[layout.results + 1 + place - layout.states]);
  }
  Outputs seeds = carried;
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
  Outputs next_states, next_rows;
  Dims places = real_states, row_places;
  for (const int64_t place : real_states) next_states.push_back(gradient_of(place));
  for (auto zero = zero_sums.begin(); const int64_t place : real_captures) {
    const Output &term = found[place - layout.states], &start = *zero++;
    if (const Outputs factors = factors_of(term, regular); !factors.empty()) {
      next_rows = joined({next_rows, factors});
      row_places.insert(row_places.end(), 2, place);
      continue;
    }
    initial.push_back(start);
    const Output& sum = carried.emplace_back(body.argument(start.dtype(), start.shape()));
    next_states.push_back(term ? sum + term : sum);
    places.push_back(place);
  }
  for (const int64_t place : real_sequences) next_rows.push_back(gradient_of(place));

  for (const Dims& more : {row_places, real_sequences}) places.insert(places.end(), more.begin(), more.end());
  return body.add("Loop", joined({{steps, go}, initial, sequences}), joined({carried, row_arguments}),
                  joined({{go}, next_states, next_rows}),
                  {{"states", int64_t{std::ssize(initial)}},
                   {"sequences", int64_t{std::ssize(sequences)}},
                   {std::string(regular_attr), regular},
                   {"reverse", !node.attrs().get("reverse", false)},
                   {std::string(differentiated_attr), places}});
}

}  // namespace

Output branch_gradient(const GradientContext& context) {
  if (std::cmp_greater_equal(context.wanted, layout_of(context.node).arguments)) return {};
  const Outputs found = from_backward_node(context, [&] { return backward_branch(context); });
  return found.empty() ? Output() : found[0];
}

Output loop_gradient(const GradientContext& context) {
  const ControlLayout layout = layout_of(context.node);
  const auto wanted = static_cast<size_t>(context.wanted);
  if (wanted >= layout.arguments) return {};
  const Outputs found = from_backward_node(context, [&] { return backward_loop(context); });
  if (found.empty()) return {};
  if (found.size() == 2) return sum_over_steps(found[0], found[1], context.input(context.wanted));
  const Output& gradient = found[0];
  if (wanted < layout.sequences || wanted >= layout.captures) return gradient;
  const Output sequence = context.input(context.wanted);
  if (takes_all_steps(context.node)) return reshape(gradient, shape_of(sequence));
  // The rows that the loop did not get to have none.
  const Output steps = cast(context.output(context.node.output_count() - 1), DType::int32);
  const Output row = strided_slice(shape_of(sequence), {{.begin = 1}});
  const Output reached = reshape(gradient, concat({expand_dims(steps, 0), row}, 0));
  return reshape(segment_sum(reached, range(sequence.graph(), 0, steps), dim(sequence, 0)),
                 shape_of(sequence));
}

}  // namespace gradweave
