// If, Loop and Scan.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Results branch(Call& c) {
  const Output condition = as_scalar(c[0]);
  const Subgraph &if_true = c.subgraph("then_branch"), &if_false = c.subgraph("else_branch");
  if (const std::optional<double> value = known_number(condition))
    return (*value != 0 ? if_true : if_false)(Outputs());
  return cond(
      condition, [&] { return if_true(Outputs()).read(c.graph); },
      [&] { return if_false(Outputs()).read(c.graph); });
}

/// The first `states` results go on to the next step.
ScanStep as_step(const Outputs& results, size_t states) {
  if (results.size() < states) fail("its body gives {} results for {} states", results.size(), states);
  const auto rows = results.begin() + static_cast<ptrdiff_t>(states);
  return {{results.begin(), rows}, {rows, results.end()}};
}

/// States keep the sizes that they begin with, unless the body shows that they may change.
ScanResult scan_any_shapes(const ScanBody& step, const Outputs& initial, const Outputs& sequences,
                           ScanOptions options) {
  struct ShapeChanges {};
  try {
    const auto checked = [&](const Outputs& state, const Outputs& rows) {
      ScanStep next = step(state, rows);
      if (!std::ranges::equal(state, next.state, {}, &Output::shape, &Output::shape)) throw ShapeChanges();
      return next;
    };
    return scan(checked, initial, sequences, options);
  } catch (const ShapeChanges&) {
    options.varying_shapes = true;
    return scan(step, initial, sequences, options);
  }
}

/// A fixed number of steps, written out, so that a state may be a sequence or change its rank.
Results repeat_in_place(Call& c, const Subgraph& body) {
  const std::optional<double> steps = c.has(0) ? known_number(c[0]) : std::nullopt;
  constexpr int most_steps = 1000;
  if (!(steps >= 1 && steps <= most_steps))
    fail("a loop that carries a sequence must have from 1 to {} steps, as a constant", most_steps);
  std::vector<Value> state{{}, {c.has(1) ? c[1] : constant(c.graph, Tensor::scalar(true))}};
  for (size_t input = 2; input < c.inputs.size(); ++input) state.push_back(c.value(input));
  std::vector<Outputs> rows;
  for (int step = 0; step < *steps; ++step) {
    if (c.has(1) && known_number(state[1].read(c.graph)) != 1)
      fail("a loop that carries a sequence cannot stop early");
    state[0] = {whole(c.graph, step)};
    std::vector<Value> results = body(state).values;
    if (results.size() + 1 < state.size()) fail("its body gives too few results");
    std::copy_n(results.begin(), state.size() - 1, state.begin() + 1);
    rows.resize(results.size() + 1 - state.size());
    for (size_t place = state.size() - 1; Outputs & stacked : rows)
      stacked.push_back(results[place++].read(c.graph));
  }
  state.erase(state.begin(), state.begin() + 2);
  for (const Outputs& stacked : rows) state.push_back({stack(stacked)});
  return state;
}

/// The number of the step is one more state.
Results repeat(Call& c) {
  const Subgraph& body = c.subgraph("body");
  if (std::ranges::any_of(c.inputs, [](const Value* input) { return input && input->sequence; }))
    return repeat_in_place(c, body);
  const auto step = [&](const Outputs& state, const Outputs&) {
    Outputs inputs = state;
    inputs.insert(inputs.begin() + 1, constant(c.graph, Tensor::scalar(true)));
    ScanStep next = as_step(body(inputs).read(c.graph), state.size());
    if (c.has(1)) next.keep_going = as_scalar(next.state[0]);
    next.state[0] = state[0] + 1;
    return next;
  };
  const ScanResult done = scan_any_shapes(
      step, Outputs{whole(c.graph, 0)} + c.all(2), {},
      {.steps = c.has(0) ? as_scalar(c[0]) : whole(c.graph, std::numeric_limits<int64_t>::max()),
       .start = c.has(1) ? as_scalar(c[1]) : Output()});
  return Outputs(done.state.begin() + 1, done.state.end()) + done.stacked;
}

Results scan_axes(Call& c) {
  if (c.opset < 9) fail("gradweave knows Scan from opset 9 on");
  const int64_t scanned = c.count("num_scan_inputs", 0);
  if (scanned > std::ssize(c.inputs)) fail("it scans more inputs than it has");
  const auto entry = [&](std::string_view name, size_t place) {
    const Dims list = c.attr(name, Dims());
    return place < list.size() ? list[place] : 0;
  };
  auto [initial, sequences, unused] = as_step(c.all(), c.inputs.size() - scanned);
  for (size_t place = 0; Output & sequence : sequences) {
    if (const int64_t axis = entry("scan_input_axes", place)) sequence = move_axis(sequence, axis, 0);
    if (entry("scan_input_directions", place++) != 0) sequence = reverse(sequence, 0);
  }
  const Subgraph& body = c.subgraph("body");
  ScanResult done = scan_any_shapes(
      [&](const Outputs& state, const Outputs& rows) {
        return as_step(body(state + rows).read(c.graph), state.size());
      },
      initial, sequences, {});
  c.ignore({"scan_output_directions", "scan_output_axes"});
  for (size_t place = 0; Output & stacked : done.stacked) {
    if (entry("scan_output_directions", place) != 0) stacked = reverse(stacked, 0);
    if (const int64_t axis = entry("scan_output_axes", place++)) stacked = move_axis(stacked, 0, axis);
  }
  return done.state + done.stacked;
}

}  // namespace

Family control_lowerings() { return {{"If", branch}, {"Loop", repeat}, {"Scan", scan_axes}}; }

}  // namespace gradweave::onnx
