#include "run/staged_run.h"

#include "core/arithmetic.h"
#include "core/limit_checks.h"

namespace gradweave {
namespace {

constexpr int deepest_body = 64;

Shape with_rows(int64_t count, const Shape& row) {
  std::vector<int64_t> dims = row.dims();
  dims.insert(dims.begin(), count);
  return Shape(dims);
}

Tensor row_of(const Tensor& sequence, int64_t index) {
  const std::vector<int64_t>& dims = sequence.shape().dims();
  return sequence.rows(index, index + 1).reshape(Shape(std::vector(dims.begin() + 1, dims.end())));
}

/// Without rows, what `declared` leaves open counts as 0.
Tensor stacked(const std::vector<Tensor>& rows, const TensorInfo& declared, bool reverse) {
  if (rows.empty()) {
    std::vector<int64_t> dims = declared.shape.has_rank() ? declared.shape.dims() : std::vector{any};
    std::ranges::replace(dims, any, 0);
    dims[0] = 0;
    return {declared.dtype, Shape(dims)};
  }
  const int64_t count = std::ssize(rows);
  Tensor whole = Tensor::uninitialized(rows[0].dtype(), with_rows(count, rows[0].shape()));
  for (int64_t step = 0; step < count; ++step) {
    if (rows[step].shape() != rows[0].shape())
      fail("cannot stack {} from step {} on {} from step 0", rows[step].shape(), step, rows[0].shape());
    copy_elements(whole.dtype(), rows[step].data(), row_of(whole, reverse ? count - 1 - step : step).data(),
                  rows[step].size());
  }
  return whole;
}

}  // namespace

void StagedRun::Body::feed(detail::Edge edge, Tensor value) {
  fed.push_back(edge);
  feeds.emplace_back(Output(), std::move(value));
}

std::vector<Tensor> StagedRun::run(plan::Request request) {
  for (Body next;;) {
    const std::shared_ptr<const plan::Plan> plan = planner_(request);
    std::vector<Tensor> results = runner_(*plan, request.feeds);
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
        rethrow_at_node(node.op->type, node.name);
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

  // For each output after the last states, what is to be stacked.
  std::vector<std::vector<Tensor>> collected(rows + states);
  uint64_t collected_bytes = 0;
  int64_t step = 0;
  for (bool go = inputs[1].item<bool>(); go && step < steps; ++step) {
    ++loop_steps_;
    check_limit(&Limits::loop_steps, loop_steps_, "a run with {} steps of loops", loop_steps_);
    for (size_t index = 0; index < sequences.size(); ++index)
      arguments[states + index].value = row_of(sequences[index], reverse ? steps - 1 - step : step);
    std::vector<Tensor> results = run({body.feeds, body.fed, std::span(node.inputs).subspan(layout.results)});
    for (const size_t output : wanted) {
      if (output < states || output >= states + collected.size()) continue;
      const Tensor& row =
          output < states + rows ? results[1 + output] : arguments[output - states - rows].value;
      collected_bytes += collected[output - states].emplace_back(row).byte_size() + sizeof(TensorInfo);
      check_limit(&Limits::run_bytes, collected_bytes, "a loop that stacks {} bytes", collected_bytes);
    }
    go = results[0].item<bool>();
    for (size_t state = 0; state < states; ++state) arguments[state].value = std::move(results[1 + state]);
  }

  std::vector<Tensor> outputs;
  for (const Feed& state : arguments.first(states)) outputs.push_back(state.value);
  for (const std::vector<Tensor>& parts : collected)
    outputs.push_back(stacked(parts, node.outputs[outputs.size()], reverse));
  outputs.push_back(Tensor::scalar(step));
  return outputs;
}

}  // namespace gradweave
