// RNN, GRU and LSTM.
#include <gradweave/ops/layer.h>

#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

/// Up to this fixed length the steps are written out, which lets the planner fuse across them.
constexpr int64_t longest_unrolled = 256;

/// Each activation in turn, with the parameters that it takes from the node's lists.
std::vector<Activation> activations_of(Call& c, const std::vector<std::string>& usual, int64_t directions) {
  std::vector<std::string> names = c.attr("activations", usual);
  if (names.size() == usual.size() && directions == 2)
    std::ranges::copy(std::vector(names), std::back_inserter(names));
  if (names.size() < directions * usual.size()) fail("it has too few activations");
  std::array lists{c.attr("activation_alpha", std::vector<double>()),
                   c.attr("activation_beta", std::vector<double>())};
  std::array<size_t, 2> taken{};
  const auto next = [&](int list, double fallback) {
    return taken[list] < lists[list].size() ? lists[list][taken[list]++] : fallback;
  };
  const double bound = c.real("clip", infinity);
  std::vector<Activation> all;
  for (const std::string& name : names) {
    Activation function;
    if (name == "Relu" || name == "Tanh" || name == "Sigmoid" || name == "Softplus") {
      function = [name](const Output& x) { return op(name, {x}); };
    } else if (name == "Softsign") {
      function = [](const Output& x) { return x / (1 + abs(x)); };
    } else if (name == "LeakyRelu") {
      function = [slope = next(0, 0.01)](const Output& x) { return leaky_relu(x, slope); };
    } else if (name == "HardSigmoid") {
      function = [slope = next(0, 0.2), offset = next(1, 0.5)](const Output& x) {
        return clip_by_value(x * slope + offset, 0, 1);
      };
    } else {
      fail("gradweave lacks the activation {} in recurrent ops", name);
    }
    all.emplace_back(
        [=](const Output& x) { return function(bound == infinity ? x : clip_by_value(x, -bound, bound)); });
  }
  return all;
}

/// One direction's step.
class Cell {
 public:
  Cell(Call& c, int64_t direction, std::span<const Activation> activations)
      : type_(c.type),
        activations_(activations),
        resets_after_(c.flag("linear_before_reset")),
        couples_gates_(c.flag("input_forget")) {
    const auto own = [&](size_t input) { return strided_slice(c[input], {{.at = direction}}); };
    input_weights_ = own(1);
    weights_ = own(2);
    if (c.has(7)) peepholes_ = split(own(7), 3, 0);
    if (type_ == "GRU" && !resets_after_) {
      const int64_t width = known_size(weights_, 1);
      candidate_weights_ = strided_slice(weights_, {{.begin = 2 * width}});
      weights_ = strided_slice(weights_, {{.end = 2 * width}});
    }
    if (!c.has(3)) return;
    const Outputs biases = split(own(3), 2, 0);
    input_bias_ = type_ == "GRU" && resets_after_ ? biases[0] : biases[0] + biases[1];
    if (type_ == "GRU" && resets_after_) bias_ = biases[1];
  }

  /// What the input adds to the gates, for all steps at once.
  Output project(const Output& x) const { return affine(x, input_weights_, input_bias_); }

  Outputs operator()(const Outputs& state, const Output& projected) const {
    const Output &hidden = state[0], fed_back = affine(hidden, weights_, bias_);
    const Activation& gate = activations_[0];
    if (type_ == "RNN") return {gate(fed_back + projected)};
    if (type_ == "GRU") {
      const Outputs x = split(projected, 3, 1), h = split(fed_back, resets_after_ ? 3 : 2, 1);
      const Output update = gate(x[0] + h[0]), reset = gate(x[1] + h[1]);
      const Output candidate = activations_[1](
          x[2] + (resets_after_ ? reset * h[2] : affine(reset * hidden, candidate_weights_, {})));
      return {candidate + update * (hidden - candidate)};
    }
    // Input, output, forget and candidate.
    const Outputs sums = split(fed_back + projected, 4, 1);
    const auto peeping = [&](int which, const Output& cell) {
      return gate(peepholes_.empty() ? sums[which] : sums[which] + peepholes_[which] * cell);
    };
    const Output admitted = peeping(0, state[1]);
    const Output cell = (couples_gates_ ? 1 - admitted : peeping(2, state[1])) * state[1] +
                        admitted * activations_[1](sums[3]);
    return {peeping(1, cell) * activations_[2](cell), cell};
  }

 private:
  static Output affine(const Output& x, const Output& weights, const Output& bias) {
    const Output sums = matmul(x, weights, {.transpose_b = true});
    return bias ? sums + bias : sums;
  }

  std::string_view type_;
  std::span<const Activation> activations_;
  bool resets_after_;
  bool couples_gates_;
  Output input_weights_, input_bias_, weights_, bias_, candidate_weights_;
  Outputs peepholes_;
};

ScanResult unrolled(const ScanBody& step, Outputs state, const Outputs& sequences, bool reverse) {
  std::vector<Outputs> rows;
  for (const Output& sequence : sequences) rows.push_back(unstack(sequence));
  Outputs results(rows[0].size());
  for (size_t done = 0; done < results.size(); ++done) {
    const size_t place = reverse ? results.size() - 1 - done : done;
    Outputs given;
    for (const Outputs& sequence : rows) given.push_back(sequence[place]);
    const ScanStep next = state[0].graph().scoped("step", [&] { return step(state, given); });
    state = next.state;
    results[place] = next.rows[0];
  }
  return {state, {stack(results)}};
}

Results recur(Call& c) {
  c.ignore({"hidden_size", "output_sequence"});
  const std::string direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  using Names = std::vector<std::string>;
  const Names usual = c.type == "LSTM"  ? Names{"Sigmoid", "Tanh", "Tanh"}
                      : c.type == "GRU" ? Names{"Sigmoid", "Tanh"}
                                        : Names{"Tanh"};
  const std::vector<Activation> activations = activations_of(c, usual, directions);
  const bool is_batch_first = c.flag("layout");
  const auto swapped = [&](const Output& x) { return is_batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Output x = ensure_shape(swapped(c[0]), Shape::of_rank(3));

  std::vector<Outputs> results(c.type == "LSTM" ? 3 : 2);
  for (int64_t which = 0; which < directions; ++which) {
    const Cell cell(c, which, std::span(activations).subspan(which * usual.size()));
    Outputs initial, sequences{cell.project(x)};
    const Output shape = stack({size_at(x, 1), size_at(c[2], 2)});
    for (size_t input = 5; input < 4 + results.size(); ++input)
      initial.push_back(c.has(input) ? reshape(strided_slice(swapped(c[input]), {{.at = which}}), shape)
                                     : fill(c.graph, shape, 0, x.dtype()));
    if (c.has(4))
      sequences.push_back(less(count_to(size_at(x, 0), 2), expand_dims(cast(c[4], DType::int64), 1)));
    const auto step = [&](const Outputs& state, const Outputs& rows) {
      Outputs next = cell(state, rows[0]);
      if (rows.size() == 1) return ScanStep{next, {next[0]}};
      const Output shown = select(rows[1], next[0], 0);
      for (size_t part = 0; part < next.size(); ++part) next[part] = select(rows[1], next[part], state[part]);
      return ScanStep{next, {shown}};
    };
    const bool reverse = direction == "reverse" || which == 1;
    const ScanResult done = x.shape()[0] > 0 && x.shape()[0] <= longest_unrolled
                                ? unrolled(step, initial, sequences, reverse)
                                : scan(step, initial, sequences, {.reverse = reverse});
    for (size_t output = 0; output < results.size(); ++output)
      results[output].push_back(output == 0 ? done.stacked[0] : done.state[output - 1]);
  }
  const auto joined = [&](const Outputs& parts, int axis) {
    return directions == 1 ? expand_dims(parts[0], axis) : stack(parts, axis);
  };
  Outputs outputs{is_batch_first ? move_axis(joined(results[0], 1), 2, 0) : joined(results[0], 1)};
  for (const Outputs& states : std::span(results).subspan(1)) outputs.push_back(swapped(joined(states, 0)));
  return outputs;
}

}  // namespace

Family recurrent_lowerings() { return {{"RNN", recur}, {"GRU", recur}, {"LSTM", recur}}; }

}  // namespace gradweave::onnx
