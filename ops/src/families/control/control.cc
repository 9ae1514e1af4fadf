// Branches and loops. core/control.h has their inputs and outputs.
#include <gradweave/ops/control.h>

#include "families/axes.h"
#include "families/control/body.h"
#include "families/families.h"

namespace gradweave {
namespace {

/// What is known of a tensor that has one of the two shapes.
Shape either(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return Shape::unknown();
  Dims dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) dims[axis] = a[axis] == b[axis] ? a[axis] : any;
  return Shape(dims);
}

void require_one(const TensorInfo& given, DType dtype, std::string_view what) {
  if (given.dtype != dtype || differ(given.shape.size(), 1))
    fail("{} must be one {}, not {} {}", what, dtype, given.dtype, given.shape);
}

Infos infer_branch(const OpContext& context) {
  const ControlLayout layout(context.type, context.attrs, context.inputs.size());
  require_one(context.inputs[0], DType::boolean, "the condition");
  const size_t count = (layout.end - layout.results) / 2;
  Infos outputs;
  for (size_t index = layout.results; index < layout.results + count; ++index) {
    const TensorInfo &first = context.inputs[index], &second = context.inputs[index + count];
    if (first.dtype != second.dtype && first.dtype != DType::unknown && second.dtype != DType::unknown)
      fail("result {} is {} in one body and {} in the other", outputs.size(), first.dtype, second.dtype);
    outputs.push_back(
        {first.dtype == DType::unknown ? second.dtype : first.dtype, either(first.shape, second.shape)});
  }
  return outputs;
}

Infos infer_loop(const OpContext& context) {
  const ControlLayout layout(context.type, context.attrs, context.inputs.size());
  require_one(context.inputs[0], DType::int64, "the number of steps");
  require_one(context.inputs[1], DType::boolean, "the condition");
  require_one(context.inputs[layout.results], DType::boolean, "the condition");
  const auto is_true = [&](size_t input) {
    return context.inputs[input].value && context.inputs[input].value.item<bool>();
  };
  const bool is_counted = is_true(1) && is_true(layout.results);
  if (context.attrs.get("reverse", false) && !is_counted) fail("a loop in reverse cannot stop early");
  const int64_t steps =
      is_counted && context.integers(0) ? std::max<int64_t>((*context.integers(0))[0], 0) : any;

  const std::span<const TensorInfo> states = context.inputs.subspan(layout.arguments, layout.state_count());
  Infos outputs;
  for (const TensorInfo& state : states) {
    const TensorInfo& next = context.inputs[layout.results + 1 + outputs.size()];
    if (next.dtype != DType::unknown &&
        (next.dtype != state.dtype || !next.shape.is_compatible_with(state.shape))) {
      fail("a step turns state {} from {} {} into {} {}{}", outputs.size(), state.dtype, state.shape,
           next.dtype, next.shape, next.dtype == state.dtype ? "; set varying_shapes if that is meant" : "");
    }
    outputs.push_back({state.dtype, state.shape});
  }
  for (const std::span<const TensorInfo> rows : {context.inputs.last(layout.row_count()), states}) {
    for (const TensorInfo& row : rows) outputs.push_back({row.dtype, with_new_axis(row.shape, 0, steps)});
  }
  outputs.push_back({DType::int64, {}});
  return outputs;
}

}  // namespace

Family control_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Branch", .infer = infer_branch, .gradient = branch_gradient, .kind = OpKind::control},
      {.type = "Loop", .infer = infer_loop, .gradient = loop_gradient, .kind = OpKind::control},
      {.type = loop_argument_type,
       .inputs = "",
       .infer = [](const OpContext& context) -> Infos {
         return {{context.attrs.get<DType>("dtype"), context.attrs.get<Shape>("shape")}};
       },
       .gradient = not_differentiable,
       .kind = OpKind::placeholder},
  };
  return ops;
}

Outputs cond(const Output& condition, const BranchBody& if_true, const BranchBody& if_false,
             std::string_view name) {
  const Graph graph = condition.graph();
  const Scope scope = graph.scope(name.empty() ? "cond" : name);
  Body body(graph);
  const Outputs first = graph.scoped("if_true", if_true);
  const Outputs second = graph.scoped("if_false", if_false);
  if (first.empty() || first.size() != second.size())
    fail("cond: the bodies must give the same number of results, not {} and {}", first.size(), second.size());
  body.draw_outside(joined({first, second}));
  return body.add("Branch", {condition}, {}, joined({first, second}), {}).outputs();
}

ScanResult scan(const ScanBody& step, const Outputs& initial, const Outputs& sequences,
                const ScanOptions& options, std::string_view name) {
  if (sequences.empty() && !options.steps) fail("scan: needs a sequence or a number of steps");
  const Graph graph = (options.steps ? options.steps : sequences[0]).graph();
  const Scope scope = graph.scope(name.empty() ? "scan" : name);
  if (options.steps && is_floating(options.steps.dtype()))
    fail("scan: the number of steps must be an integer, not {}", options.steps.dtype());
  const Output steps = cast(options.steps ? options.steps : dim(sequences[0], 0), DType::int64);
  const auto or_true = [&](const Output& given) {
    return given ? given : constant(graph, Tensor::scalar(true));
  };
  const Output start = or_true(options.start);

  const Body body(graph);
  Outputs state, rows;
  const ScanStep next = graph.scoped("body", [&] {
    for (const Output& first : initial) {
      const bool forgets = options.varying_shapes && first.shape().has_rank();
      state.push_back(
          body.argument(first.dtype(), forgets ? Shape::of_rank(first.shape().rank()) : first.shape()));
    }
    for (const Output& sequence : sequences) {
      require_least_rank(sequence.shape(), 1, "a sequence");
      rows.push_back(body.argument(sequence.dtype(), without_axis(sequence.shape(), 0)));
    }
    return step(state, rows);
  });
  if (next.state.size() != state.size())
    fail("scan: the body gets {} states, but gives {}", state.size(), next.state.size());
  const Outputs arguments = joined({state, rows}),
                results = joined({{or_true(next.keep_going)}, next.state, next.rows});
  const bool is_regular = !options.varying_shapes && body.is_regular(arguments, results);
  const Outputs saved = body.worth_saving(arguments, results, is_regular);
  const Outputs outputs =
      body.add("Loop", joined({{steps, start}, initial, sequences}), arguments, joined({results, saved}),
               {{"states", int64_t{std::ssize(state)}},
                {"sequences", int64_t{std::ssize(rows)}},
                {"saved", int64_t{std::ssize(saved)}},
                {std::string(regular_attr), is_regular},
                {"reverse", options.reverse}})
          .outputs();
  return {part_of(outputs, 0, state.size()), part_of(outputs, state.size(), state.size() + next.rows.size())};
}

Outputs while_loop(const LoopCondition& condition, const LoopBody& body, const Outputs& initial,
                   LoopOptions options, std::string_view name) {
  if (initial.empty()) fail("while_loop: needs a state");
  const Graph graph = initial[0].graph();
  const Scope scope = graph.scope(name.empty() ? "while" : name);
  const auto step = [&](const Outputs& state, const Outputs&) {
    const Outputs next = body(state);
    return ScanStep{.state = next, .keep_going = next.size() == state.size() ? condition(next) : Output()};
  };
  return scan(step, initial, {},
              {.steps = constant(graph, Tensor::scalar(std::numeric_limits<int64_t>::max())),
               .start = condition(initial),
               .varying_shapes = options.varying_shapes},
              scope.path())
      .state;
}

}  // namespace gradweave
