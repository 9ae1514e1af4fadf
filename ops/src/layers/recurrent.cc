#include <gradweave/ops.h>
#include <gradweave/ops/recurrent.h>

#include <set>

#include "core/arithmetic.h"
#include "core/structural_ops.h"
#include "layers/layer_checks.h"

namespace gradweave {
namespace {

using States = std::vector<Output>;

/// A loop must come before all that a run writes or sends.
bool follows_a_write(const Output& x) {
  std::vector<Node> pending = open_control_inputs(x.graph());
  pending.push_back(x.node());
  for (std::set<int> seen; !pending.empty();) {
    const Node node = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(node.id()).second) continue;
    if (node.op().kind == OpKind::stateful) return true;
    for (const Output& input : node.inputs()) pending.push_back(input.node());
    std::ranges::copy(node.control_inputs(), std::back_inserter(pending));
  }
  return false;
}

ScanResult unrolled_scan(const ScanBody& step, States state, const States& sequences, bool reverse) {
  std::vector<States> rows;
  for (const Output& sequence : sequences) rows.push_back(unstack(sequence));
  States outputs(rows[0].size());
  for (size_t done = 0; done < outputs.size(); ++done) {
    const size_t place = reverse ? outputs.size() - 1 - done : done;
    States given;
    for (const States& sequence : rows) given.push_back(sequence[place]);
    const ScanStep next = state[0].graph().scoped("step", [&] { return step(state, given); });
    state = next.state;
    outputs[place] = next.rows[0];
  }
  return {state, {stack(outputs)}};
}

/// As bool [steps, batch, 1], or no tensor.
Output mask_by_step(const Output& x, const RecurrentInputs& inputs) {
  Output mask = inputs.mask;
  if (mask) {
    require_input(
        mask.dtype() == DType::boolean && mask.shape().is_compatible_with({x.shape()[0], x.shape()[1]}), mask,
        "a mask of bools [batch, steps]");
  }
  if (const Output& lengths = inputs.lengths) {
    require_input(!is_floating(lengths.dtype()) && lengths.shape().is_compatible_with({x.shape()[0]}),
                  lengths, "lengths that are integers [batch]");
    const Output within = less(range(x.graph(), 0, dim(x, 1)), expand_dims(cast(lengths, DType::int32), 1));
    mask = mask ? logical_and(mask, within) : within;
  }
  return mask ? expand_dims(transpose(mask, {1, 0}), 2) : mask;
}

/// The lineage of an LSTM that is written out step by step, as 0.1.0 built it. A log directory resumes with
/// the same dropout masks only if the loop has that lineage too.
uint64_t written_out_lineage(const Layer& lstm, const Output& x, bool returns_sequences) {
  const std::string scope = x.graph().written_scope_path();
  const auto node = [&](const char* name, const std::vector<uint64_t>& inputs = {}) {
    uint64_t lineage = hash_text(scope + name);
    for (const uint64_t input : inputs) lineage = mix_hash(lineage, input);
    return lineage;
  };
  const auto weight = [&](const char* name) { return lineage_of(lstm.variable(name)); };
  const uint64_t product =
      node("MatMul", {node("Reshape", {lineage_of(x), node("Const")}), weight("kernel")});
  const uint64_t rows =
      node("Unpack", {node("Reshape", {node("BiasAdd", {product, weight("bias")}), node("Const")})});
  const uint64_t recurrent = weight("recurrent_kernel");
  std::vector<uint64_t> hidden;
  uint64_t cell = 0;
  for (int64_t step = 0; step < x.shape()[1]; ++step) {
    const uint64_t sum =
        step == 0 ? rows : node("step/add", {rows + step, node("step/MatMul", {hidden.back(), recurrent})});
    const uint64_t gates = node("step/Split", {node("step/Const"), sum});
    const auto gated = [&](int gate, uint64_t value) {
      return node("step/Mul", {node("step/Sigmoid", {gates + gate}), value});
    };
    const uint64_t added = gated(0, node("step/Tanh", {gates + 2}));
    cell = step == 0 ? added : node("step/add", {gated(1, cell), added});
    hidden.push_back(gated(3, node("step/Tanh", {cell})));
  }
  return returns_sequences ? node("Pack", hidden) : hidden.back();
}

}  // namespace

RNN::RNN(std::string_view kind, std::string_view name, std::vector<int64_t> state_widths,
         RecurrentOptions options)
    : Layer(kind, name), widths_(std::move(state_widths)), options_(std::move(options)) {
  if (options_.go_backwards && options_.bidirectional)
    fail("layer '{}' cannot both go backwards and be bidirectional", this->name());
}

RNN::RNN(std::vector<int64_t> state_widths, Cell cell, RecurrentOptions options, std::string_view name)
    : RNN("rnn", name, std::move(state_widths), std::move(options)) {
  cell_ = std::move(cell);
  if (!cell_ || widths_.empty()) fail("RNN needs a cell and at least one state");
  for (const int64_t width : widths_) positive(width, "RNN", "units");
}

Output RNN::apply(const Output& x) const { return build(x, {}).output; }

RecurrentResult RNN::call(const Output& x, const RecurrentInputs& inputs, std::optional<Mode> mode) const {
  RecurrentResult result;
  enter(x, mode, [&] { return (result = build(x, inputs)).output; });
  return result;
}

/// The cell is a layer of its own, in this one's scope, so its variables' keys tell nothing of the loop.
RNN::Steps RNN::prepare(const Output& x) const {
  const auto state = std::make_shared<States>();
  const Lambda layer([state, cell = cell_](const Output& row) { return (*state = cell(row, *state)).at(0); },
                     "cell");
  return {x, [state, layer, scope = x.graph().scope_path()](const Output& row, const States& given) {
            *state = given;
            row.graph().scoped(scope, [&] { return layer(row); });
            return *state;
          }};
}

RecurrentResult RNN::build(const Output& x, const RecurrentInputs& inputs) const {
  require_input(x.shape().rank() == 3 && (!options_.unroll || x.shape()[1] > 0), x,
                options_.unroll ? "a shape [batch, steps, features] with a known number of steps"
                                : "a shape [batch, steps, features]");
  const Graph graph = x.graph();
  const size_t count = widths_.size(), directions = options_.bidirectional ? 2 : 1;
  if (!inputs.state.empty() && inputs.state.size() != count * directions)
    fail("layer '{}' has {} states, not {}", name(), count * directions, inputs.state.size());
  const bool unrolls = options_.unroll || x.shape()[1] == 1 || (x.shape()[1] > 0 && follows_a_write(x));
  const Output mask = mask_by_step(x, inputs), by_step = transpose(x, {1, 0, 2});
  const auto zeros = [&](int64_t width) { return fill(graph, {dim(x, 0), width}, 0, x.dtype()); };

  RecurrentResult result;
  States outputs;
  const auto run_direction = [&](size_t direction) {
    const Steps steps = prepare(by_step);
    States initial;
    for (const int64_t width : widths_) {
      initial.push_back(inputs.state.empty() ? zeros(width)
                                             : inputs.state[direction * count + initial.size()]);
      require_input(initial.back().shape().is_compatible_with({x.shape()[0], width}), initial.back(),
                    fmt::format("a state [batch, {}]", width));
    }
    // Before the first step that counts, the output is zero even where the state is not.
    const bool carries_output = mask && !inputs.state.empty();
    if (carries_output) initial.push_back(zeros(widths_[0]));
    const size_t output = carries_output ? count : 0;
    const auto step = [&](const States& state, const States& rows) {
      States next = steps.cell(rows[0], {state.begin(), state.begin() + static_cast<ptrdiff_t>(count)});
      if (next.size() != count)
        fail("layer '{}': its cell gets {} states, but gives {}", name(), count, next.size());
      const Output fresh = next[0];
      if (carries_output) next.push_back(fresh);
      for (size_t part = 0; mask && part < next.size(); ++part)
        next[part] = select(rows[1], next[part], state[part]);
      return ScanStep{next, {mask && directions == 2 ? select(rows[1], fresh, 0) : next[output]}};
    };
    const States sequences = mask ? States{steps.sequence, mask} : States{steps.sequence};
    const bool backwards = options_.go_backwards || direction == 1;
    const ScanResult done = unrolls ? unrolled_scan(step, initial, sequences, backwards)
                                    : scan(step, initial, sequences, {.reverse = backwards}, "steps");
    std::copy_n(done.state.begin(), count, std::back_inserter(result.state));
    outputs.push_back(options_.return_sequences ? done.stacked[0] : done.state[output]);
  };
  if (options_.bidirectional) {
    graph.scoped("forward", [&] { run_direction(0); });
    graph.scoped("backward", [&] { run_direction(1); });
  } else {
    run_direction(0);
  }

  result.output = directions == 1 ? outputs[0] : concat(outputs, -1);
  if (options_.return_sequences)
    result.output = transpose(options_.go_backwards ? reverse(result.output, 0) : result.output, {1, 0, 2});
  return result;
}

LSTM::LSTM(int64_t units, LSTMOptions options, std::string_view name)
    : RNN("lstm", name, {positive(units, "LSTM", "units"), units}, std::move(options)) {}

Output LSTM::apply(const Output& x) const {
  Output result = RNN::apply(x);
  if (x.shape()[1] > 0 && !options_.bidirectional)
    set_lineage(result, written_out_lineage(*this, x, options_.return_sequences));
  return result;
}

// The gates lie side by side in the order input, forget, candidate, output:
//   cell = sigmoid(forget) * cell + sigmoid(input) * tanh(candidate);  hidden = sigmoid(output) * tanh(cell)
RNN::Steps LSTM::prepare(const Output& x) const {
  const int64_t units = widths_[0], width = 4 * units;
  // A forget gate that starts open lets gradients reach the early steps.
  std::vector<float> initial_bias(width);
  std::fill_n(initial_bias.begin() + units, units, 1);
  const Variable kernel = weight("kernel", {feature_count(x), width}, options_.initializer);
  const Variable recurrent = weight("recurrent_kernel", {units, width}, options_.initializer);
  const Variable bias = weight("bias", {width}, init::values(Tensor::of({width}, initial_bias)));
  return {bias_add(matmul(x, kernel), bias), [recurrent](const Output& from_input, const States& state) {
            const States gates = split(from_input + matmul(state[0], recurrent), 4, 1);
            const Output added = sigmoid(gates[0]) * tanh(gates[2]);
            const Output cell = sigmoid(gates[1]) * state[1] + added;
            return States{sigmoid(gates[3]) * tanh(cell), cell};
          }};
}

GRU::GRU(int64_t units, RecurrentOptions options, std::string_view name)
    : RNN("gru", name, {positive(units, "GRU", "units")}, std::move(options)) {}

// The gates lie side by side in the order update, reset, candidate.
RNN::Steps GRU::prepare(const Output& x) const {
  const int64_t width = 3 * widths_[0];
  const Variable kernel = weight("kernel", {feature_count(x), width}, options_.initializer);
  const Variable recurrent = weight("recurrent_kernel", {widths_[0], width}, options_.initializer);
  const States biases = unstack(weight("bias", {2, width}, init::zeros()));
  return {bias_add(matmul(x, kernel), biases[0]),
          [recurrent, biases](const Output& from_input, const States& state) {
            const States given = split(from_input, 3, 1);
            const States fed_back = split(bias_add(matmul(state[0], recurrent), biases[1]), 3, 1);
            const Output update = sigmoid(given[0] + fed_back[0]), reset = sigmoid(given[1] + fed_back[1]);
            const Output candidate = tanh(given[2] + reset * fed_back[2]);
            return States{candidate + update * (state[0] - candidate)};
          }};
}

}  // namespace gradweave
