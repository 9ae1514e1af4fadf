#include "run/staged_run.h"

#include "core/arithmetic.h"
#include "core/limit_checks.h"
#include "run/row_stack.h"
#include "tensor/memory.h"

namespace gradweave {
namespace {

constexpr int deepest_body = 64;

/// Kernels expect their outputs to be aligned.
bool is_written_in_place(const TensorInfo& row) {
  return row.shape.size() * size_of(row.dtype) % memory_alignment == 0;
}

Tensor like(const TensorInfo& info) { return Tensor::uninitialized(info.dtype, info.shape); }

}  // namespace

void StagedRun::Body::feed(detail::Edge edge, Tensor value) {
  fed.push_back(edge);
  feeds.emplace_back(Output(), std::move(value));
}

std::vector<Tensor> StagedRun::run(plan::Request request) { return run_from(planner_(request), request); }

std::vector<Tensor> StagedRun::run_from(std::shared_ptr<const plan::Plan> plan, plan::Request request) {
  for (Body next;; plan = planner_(request)) {
    std::vector<Tensor> results(plan->results.size());
    std::ranges::transform(plan->results, results.begin(), like);
    runner_(*plan, request.feeds, results);
    if (!plan->stage) return results;

    std::vector<Tensor> values;
    for (const Feed& feed : request.feeds) values.push_back(feed.value);
    values.insert(values.end(), results.begin(), results.end());
    for (const plan::Stage::Call& due : plan->stage->calls) {
      const detail::NodeRecord& node = graph_.nodes[due.node];
      std::vector<Tensor> inputs;
      for (const int value : due.inputs) inputs.push_back(value < 0 ? Tensor() : values[value]);
      try {
        const std::vector<Tensor> outputs = call(node, std::move(inputs), due.outputs);
        for (const int output : due.outputs) values.push_back(outputs.at(output));
      } catch (const Error&) {
        rethrow_at_node(node.op->type, node.name, node.origin);
      }
    }
    next = {};
    for (size_t place = 0; const int value : plan->stage->next_values)
      next.feed(plan->stage->next_fed[place++], values[value]);
    request.feeds = next.feeds;
    request.fed = next.fed;
  }
}

std::vector<Tensor> StagedRun::call(const detail::NodeRecord& node, std::vector<Tensor> inputs,
                                    std::span<const int> wanted) {
  std::vector<Tensor> outputs;
  if (node.op->kind != OpKind::control) {
    std::vector<TensorInfo> infos;
    for (const Tensor& input : inputs) infos.push_back({input.dtype(), input.shape(), input});
    for (const TensorInfo& output : node.op->infer({node.op->type, node.attrs, infos})) {
      if (!output.value) fail("the op has no kernel");
      outputs.push_back(output.value);
    }
    if (outputs.size() != node.outputs.size()) fail("its shape rule changed the number of outputs");
    return outputs;
  }

  const ControlLayout layout(node.op->type, node.attrs, node.inputs.size());
  Body body;
  for (size_t index = layout.captures; index < layout.arguments; ++index) {
    if (inputs[index]) body.feed(node.inputs[index], inputs[index]);
  }
  if (++depth_ > deepest_body) fail("loops and branches nest more than {} deep", deepest_body);
  if (layout.is_loop) {
    outputs = loop(node, layout, std::move(inputs), std::move(body), wanted);
  } else {
    const size_t count = node.outputs.size(), first = layout.results + (inputs[0].item<bool>() ? 0 : count);
    outputs = run({body.feeds, body.fed, std::span(node.inputs).subspan(first, count)});
  }
  --depth_;
  return outputs;
}

std::vector<Tensor> StagedRun::loop(const detail::NodeRecord& node, const ControlLayout& layout,
                                    std::vector<Tensor> inputs, Body body, std::span<const int> wanted) {
  const auto steps = inputs[0].item<int64_t>();
  const bool reverse = node.attrs.get("reverse", false);
  const size_t states = layout.state_count(), rows = layout.row_count(), first_argument = body.feeds.size();
  const std::span<const Tensor> sequences(&inputs[0] + layout.sequences, layout.captures - layout.sequences);
  for (const Tensor& sequence : sequences) {
    if (sequence.shape().rank() == 0 || sequence.shape()[0] != steps)
      fail("a sequence of shape {} does not have one row for each of {} steps", sequence.shape(), steps);
  }
  for (size_t index = layout.states; index < layout.captures; ++index)
    body.feed(node.inputs[layout.arguments + index - layout.states], inputs[index]);
  const std::span<Feed> arguments = std::span(body.feeds).subspan(first_argument);

  // The body gives whether to go on, the next states, and those rows that are wanted.
  const auto is_true = [&](size_t input) {
    const Tensor& value = graph_.info(node.inputs[input]).value;
    return value && value.item<bool>();
  };
  const int64_t certain_steps = is_true(1) && is_true(layout.results) ? steps : any;
  if (certain_steps > 0) check_limit(&Limits::loop_steps, steps, "a loop of {} steps", steps);
  std::vector<detail::Edge> fetches(&node.inputs[layout.results], &node.inputs[layout.results] + 1 + states);
  std::map<size_t, RowStack> stacks;
  for (const size_t output : wanted) {
    if (output >= states && output < 2 * states + rows)
      stacks.try_emplace(output, node.outputs[output], certain_steps, reverse);
  }
  for (const auto& [output, stack] : stacks) {
    if (output < states + rows) fetches.push_back(node.inputs[layout.results + 1 + output]);
  }
  const plan::Request request{body.feeds, body.fed, fetches};

  std::shared_ptr<const plan::Plan> plan;
  std::vector<Tensor> results(fetches.size());
  int64_t step = 0;
  for (bool go = inputs[1].item<bool>(); go && step < steps; ++step) {
    ++loop_steps_;
    check_limit(&Limits::loop_steps, loop_steps_, "a run with {} steps of loops", loop_steps_);
    for (size_t index = 0; index < sequences.size(); ++index)
      arguments[states + index].value = row_of(sequences[index], reverse ? steps - 1 - step : step);
    if (!plan) plan = planner_(request);
    if (plan->stage) {
      results = run_from(plan, request);
    } else {
      // From the third step on, the states take the place of those before the last.
      for (size_t place = 0; place <= states; ++place) {
        if (step < 2 || results[place].shape() != plan->results[place].shape)
          results[place] = like(plan->results[place]);
      }
      for (size_t place = 1 + states; auto& [output, stack] : stacks) {
        if (output >= states + rows) break;
        const TensorInfo& row = plan->results[place];
        results[place++] = is_written_in_place(row) ? stack.add(row.shape) : like(row);
      }
      runner_(*plan, body.feeds, results);
    }
    for (size_t place = 1 + states; auto& [output, stack] : stacks) {
      if (output >= states + rows) stack.add_copy(arguments[output - states - rows].value);
      if (output < states + rows && (plan->stage || !is_written_in_place(plan->results[place])))
        stack.add_copy(results[place]);
      ++place;
    }
    go = results[0].item<bool>();
    bool keeps_plan = !plan->stage && plan->fixed_feeds.empty();
    for (size_t state = 0; state < states; ++state) {
      keeps_plan &= arguments[state].value.shape() == results[1 + state].shape();
      std::swap(arguments[state].value, results[1 + state]);
    }
    if (!keeps_plan) plan = nullptr;
  }

  std::vector<Tensor> outputs(node.outputs.size());
  for (size_t state = 0; state < states; ++state) outputs[state] = arguments[state].value;
  for (auto& [output, stack] : stacks) outputs[output] = stack.whole();
  outputs.back() = Tensor::scalar(step);
  return outputs;
}

}  // namespace gradweave
