#include "objectives/logits.h"

#include <gradweave/ops.h>

#include <cmath>

#include "core/ancestors.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

constexpr const char* from_logits_attr = "_gradweave_from_logits";
constexpr const char* binary_attr = "_gradweave_binary";

/// Whether each element of its results is an element of its real inputs.
bool only_moves(const Node& node) {
  return is_op(node, {"Identity", "Snapshot",   "StopGradient", "CheckNumerics", "Reshape",
                      "Squeeze",  "ExpandDims", "Transpose",    "Slice",         "StridedSlice",
                      "GatherV2", "Tile",       "ReverseV2",    "BroadcastTo",   "Split",
                      "SplitV",   "Unpack",     "Pack",         "ConcatV2",      "Cast"}) &&
         is_floating(node.output().dtype()) &&
         std::ranges::any_of(node.inputs(), [](const Output& input) { return is_floating(input.dtype()); });
}

struct Bounds {
  double low = -INFINITY;
  double high = INFINITY;
  /// Whether a softmax, a sigmoid or an exponential is behind the bounds.
  bool is_squashed = false;
};

Bounds product_bounds(const Bounds& a, const Bounds& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Bounds hull(const Bounds& a, const Bounds& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// Interval arithmetic, for the ops that stand between a squashing and a model's output.
Bounds bounds_from(const Node& node, const std::vector<Bounds>& inputs) {
  if (is_op(node, {"Softmax", "Sigmoid"})) return {0, 1, true};
  if (is_op(node, {"LogSoftmax"})) return {-INFINITY, 0};
  if (is_op(node, {"Tanh"})) return {-1, 1};
  if (is_op(node, {"Floor"}) || (is_op(node, {"Cast"}) && node.input(0).dtype() == DType::boolean))
    return inputs.empty() ? Bounds{0, 1} : Bounds{std::floor(inputs[0].low), inputs[0].high};
  if (is_op(node, {"Const"}) && node.output().shape().size() == 1 && is_floating(node.output().dtype())) {
    const auto value = node.output().known_value().item<double>();
    return {value, value};
  }
  if (inputs.empty()) return {};
  const Bounds &a = inputs.front(), &b = inputs.back();
  if (is_op(node, {"Exp"})) return {std::exp(a.low), std::exp(a.high), true};
  if (is_op(node, {"Neg"})) return {-a.high, -a.low};
  if (is_op(node, {"Relu6"})) return {0, 6};
  if (is_op(node, {"Sub"})) return {a.low - b.high, a.high - b.low};
  if (is_op(node, {"Maximum"})) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (is_op(node, {"Minimum"})) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (is_op(node, {"SelectV2", "Select"})) return hull(a, b);
  if (is_op(node, {"Mul"})) return product_bounds(a, b);
  if (is_op(node, {"RealDiv"}) && b.low >= 0) return product_bounds(a, {1 / b.high, 1 / std::abs(b.low)});
  if (is_op(node, {"Reciprocal"}) && a.low >= 0) return {1 / a.high, 1 / std::abs(a.low)};
  if (is_op(node, {"Sum", "Cumsum", "Pow", "Square", "Sqrt", "Prod", "Relu", "Pad"}) && a.low >= 0) {
    const bool stays_small = a.high <= 1 && b.low >= 0 && !is_op(node, {"Sum", "Cumsum"});
    return {0, stays_small ? 1 : INFINITY};
  }
  Bounds all = a;
  for (const Bounds& next : std::span(inputs).subspan(1)) {
    all = is_op(node, {"Add", "AddV2", "AddN"}) ? Bounds{all.low + next.low, all.high + next.high}
                                                : hull(all, next);
  }
  return only_moves(node) || is_op(node, {"Add", "AddV2", "AddN", "Mean", "Max", "Min", "AvgPool", "MaxPool"})
             ? all
             : Bounds{};
}

/// The two ends, if the node is `a + (b - a) * (t - floor(t))`, which lies between them.
std::vector<Output> ends_of_interpolation(const Node& node) {
  if (!is_op(node, {"AddV2"}) || !is_op(node.input(1).node(), {"Mul"})) return {};
  const Node step = node.input(1).node(), span = step.input(0).node();
  Node share = step.input(1).node();
  while (is_op(share, {"ExpandDims", "Cast"})) share = share.input(0).node();
  const bool is_fraction = is_op(share, {"Sub"}) && is_op(share.input(1).node(), {"Floor"}) &&
                           share.input(1).node().input(0) == share.input(0);
  return is_fraction && is_op(span, {"Sub"}) && span.input(1) == node.input(0) ? span.inputs()
                                                                               : std::vector<Output>();
}

Bounds bounds_of(const Output& tensor) {
  std::vector<Bounds> known(tensor.node().id() + 1);
  for (const Node& node : ancestors({tensor.node()})) {
    std::vector<Bounds> inputs;
    const std::vector<Output> ends = ends_of_interpolation(node);
    for (const Output& input : ends.empty() ? node.inputs() : ends) {
      if (is_floating(input.dtype())) inputs.push_back(known[input.node().id()]);
    }
    Bounds& own = known[node.id()] = ends.empty() ? bounds_from(node, inputs) : hull(inputs[0], inputs[1]);
    own.is_squashed |= own.low >= 0 && std::ranges::any_of(inputs, &Bounds::is_squashed);
  }
  return known.back();
}

/// The squashing ops and the moves between them and the predictions, in order; none if anything else is
/// there.
std::map<int, Node> moves_since(const Output& predictions, std::string_view squashing) {
  std::map<int, Node> path;
  for (std::vector<Node> pending{predictions.node()}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (!path.emplace(node.id(), node).second || is_op(node, {squashing})) continue;
    if (!only_moves(node)) return {};
    for (const Output& input : node.inputs()) {
      if (is_floating(input.dtype())) pending.push_back(input.node());
    }
  }
  return path;
}

std::optional<bool> declaration(Output predictions, std::string_view name) {
  for (; is_op(predictions.node(), {"Identity"}); predictions = predictions.node().input(0)) {
    const Attrs& attrs = predictions.node().attrs();
    if (attrs.contains(name)) return attrs.get<bool>(name);
  }
  return {};
}

}  // namespace

Output declared(const Output& predictions, const Loss& loss) {
  Attrs attrs;
  if (loss.from_logits) attrs.set(from_logits_attr, *loss.from_logits);
  if (loss.targets == TargetKind::binary) attrs.set(binary_attr, true);
  if (attrs == Attrs()) return predictions;
  return predictions.graph().add(builtin_op("Identity"), {predictions}, attrs, "predictions").output();
}

bool is_declared_binary(const Output& predictions) {
  return declaration(predictions, binary_attr).value_or(false);
}

Scale scale_of(const Output& predictions) {
  if (const std::optional<bool> from_logits = declaration(predictions, from_logits_attr))
    return *from_logits ? Scale::logits : Scale::probabilities;
  constexpr double rounding = 1e-4;
  const Bounds bounds = bounds_of(predictions);
  if (!(bounds.low >= -rounding)) return Scale::logits;
  return bounds.high <= 1 + rounding ? Scale::probabilities
         : bounds.is_squashed        ? Scale::doubtful
                                     : Scale::logits;
}

Node last_op(Output predictions) {
  while (is_op(predictions.node(), {"Identity"})) predictions = predictions.node().input(0);
  return predictions.node();
}

bool is_rearranged(const Output& predictions, std::string_view squashing) {
  return !moves_since(predictions, squashing).empty();
}

Output logits_of(const Output& probabilities, std::string_view squashing) {
  if (const Node last = last_op(probabilities); is_op(last, {squashing})) return last.input(0);
  const bool is_binary = squashing == "Sigmoid";
  const std::map<int, Node> path = moves_since(probabilities, squashing);
  if (path.empty()) {
    const Output log_of_yes = log(maximum(probabilities, 1e-15));
    return is_binary ? log_of_yes - log(maximum(1 - probabilities, 1e-15)) : log_of_yes;
  }
  // The logits make the same moves. Those of different softmaxes may meet, so they are normalised first.
  std::map<int, Node> twins;
  const auto twin_of = [&](const Output& tensor) {
    const Node& node = tensor.node();
    if (is_binary && is_op(node, {squashing})) return node.input(0);
    return is_floating(tensor.dtype()) ? twins.at(node.id()).output(tensor.index()) : tensor;
  };
  for (const auto& [id, node] : path) {
    if (!is_op(node, {squashing})) {
      std::vector<Output> inputs = node.inputs();
      std::ranges::transform(inputs, inputs.begin(), twin_of);
      twins[id] = node.graph().add(node.op(), inputs, node.attrs());
    } else if (!is_binary) {
      twins[id] = log_softmax(node.input(0)).node();
    }
  }
  return twin_of(probabilities);
}

}  // namespace gradweave
