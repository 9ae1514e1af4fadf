#include "recipe_ops.h"

using namespace gradweave;

namespace {

using Outputs = std::vector<Output>;
using Numbers = std::vector<int64_t>;

#define NAMED(function) \
  { #function, gw::function }

const std::map<std::string, Output (*)(const Output&, std::string_view)> unary{
    NAMED(negative),    NAMED(abs),           NAMED(sign),       NAMED(floor),     NAMED(ceil),
    NAMED(round),       NAMED(square),        NAMED(sqrt),       NAMED(rsqrt),     NAMED(reciprocal),
    NAMED(exp),         NAMED(log),           NAMED(log1p),      NAMED(sin),       NAMED(cos),
    NAMED(erf),         NAMED(tanh),          NAMED(sigmoid),    NAMED(softplus),  NAMED(relu),
    NAMED(relu6),       NAMED(elu),           NAMED(gelu),       NAMED(silu),      NAMED(softmax),
    NAMED(log_softmax), NAMED(stop_gradient), NAMED(zeros_like), NAMED(ones_like), NAMED(logical_not),
    NAMED(is_finite)};

const std::map<std::string, Output (*)(const Operand&, const Operand&, std::string_view)> broadcasting{
    NAMED(add),           NAMED(subtract),     NAMED(multiply),           NAMED(divide),
    NAMED(divide_no_nan), NAMED(floor_divide), NAMED(floor_mod),          NAMED(pow),
    NAMED(maximum),       NAMED(minimum),      NAMED(squared_difference), NAMED(equal),
    NAMED(not_equal),     NAMED(less),         NAMED(less_equal),         NAMED(greater),
    NAMED(greater_equal), NAMED(logical_and),  NAMED(logical_or)};

const std::map<std::string, Output (*)(const Output&, const Output&, std::string_view)> binary{
    NAMED(bias_add),
    NAMED(embedding_lookup),
    NAMED(softmax_cross_entropy),
    NAMED(sparse_softmax_cross_entropy),
    NAMED(sigmoid_cross_entropy),
    NAMED(mean_squared_error)};

const std::map<std::string, Output (*)(const Output&, const Axes&, ReduceOptions, std::string_view)>
    reductions{NAMED(reduce_sum), NAMED(reduce_mean), NAMED(reduce_prod), NAMED(reduce_max),
               NAMED(reduce_min), NAMED(reduce_all),  NAMED(reduce_any)};

/// Every `stride`th number from `first` on.
Numbers part(const Numbers& numbers, size_t first, size_t stride = 1) {
  Numbers kept;
  for (size_t index = first; index < numbers.size(); index += stride) kept.push_back(numbers[index]);
  return kept;
}

std::vector<SliceAxis> slice_axes(const Numbers& p) {
  std::vector<SliceAxis> axes;
  for (size_t at = 0; at < p.size(); at += 4) {
    const std::array<SliceAxis, 3> kinds{
        {{p[at + 1], p[at + 2], p[at + 3]}, {.stride = p[at + 3]}, {.at = p[at + 1]}}};
    axes.push_back(kinds.at(p[at]));
  }
  return axes;
}

std::vector<PadAxis> pad_axes(const Numbers& p) {
  std::vector<PadAxis> axes;
  for (size_t at = 0; at < p.size(); at += 2) axes.push_back({p[at], p[at + 1]});
  return axes;
}

Output weighted_sum(const Outputs& terms) {
  Outputs sums;
  for (const Output& y : terms) {
    sums.push_back(
        reduce_sum(reshape(y, {-1}) * cos(cast(range(y.graph(), 0, element_count(y)), y.dtype()))));
  }
  return add_n(sums);
}

Output branch(const Output& x, const Output& y) {
  return cond(
      greater(reduce_sum(x), 0), [&] { return Outputs{sin(x) * y}; },
      [&] { return Outputs{x + square(y)}; })[0];
}

Output repeat(const Outputs& x, int steps) {
  return while_loop([&](const Outputs& state) { return less(state[0], steps); },
                    [&](const Outputs& state) {
                      return Outputs{state[0] + 1, branch(state[1], x[1]) / 2};
                    },
                    {constant(x[0].graph(), Tensor::scalar(0)), x[0]})[1];
}

Output recur(const Outputs& x, bool reverse) {
  const auto step = [&](const Outputs& state, const Outputs& rows) {
    const Output next = tanh(matmul(state[0], x[2]) + rows[0]);
    return ScanStep{{next}, {next}};
  };
  return scan(step, {x[0]}, {x[1]}, {.reverse = reverse}).stacked[0];
}

Output slide(const std::string& op, const Outputs& x, const Numbers& p) {
  const Size2D strides(p.at(0), p.at(1));
  const Padding padding = p.at(2) ? Padding::valid : Padding::same;
  const Size2D size(p.at(3), p.at(4));
  if (op == "conv2d") return conv2d(x[0], x[1], {strides, padding, size});
  if (op == "depthwise_conv2d") return depthwise_conv2d(x[0], x[1], {strides, padding});
  if (op == "conv2d_transpose") return conv2d_transpose(x[0], x[1], size, {strides, padding});
  if (op == "max_pool") return max_pool(x[0], {size, strides, padding});
  if (op == "avg_pool") return avg_pool(x[0], {size, strides, padding});
  throw Error("recipes have no op " + op);
}

}  // namespace

Outputs build_step(const std::string& op, const Outputs& x, const Numbers& p) {
  const NormOptions norm{.epsilon = 0.125};
  const int first = p.empty() ? 0 : static_cast<int>(p[0]);
  if (unary.contains(op)) return {unary.at(op)(x[0], {})};
  if (broadcasting.contains(op)) return {broadcasting.at(op)(x[0], x[1], {})};
  if (binary.contains(op)) return {binary.at(op)(x[0], x[1], {})};
  if (reductions.contains(op)) return {reductions.at(op)(x[0], part(p, 1), {first != 0}, {})};
  if (op == "leaky_relu") return {leaky_relu(x[0], 0.25)};
  if (op == "clip_by_value") return {clip_by_value(x[0], -1, 0.5)};
  if (op == "add_n") return {add_n(x)};
  if (op == "select") return {select(x[0], x[1], x[2])};
  if (op == "cast") return {cast(x[0], static_cast<DType>(first))};
  if (op == "matmul") return {matmul(x[0], x[1], {p[0] != 0, p[1] != 0})};
  if (op == "argmax") return {argmax(x[0], first)};
  if (op == "argmin") return {argmin(x[0], first)};
  if (op == "top_k") return {top_k(x[0], first).values};
  if (op == "cumsum") return {cumsum(x[0], first, {p[1] != 0, p[2] != 0})};
  if (op == "reshape") return {reshape(x[0], p)};
  if (op == "expand_dims") return {expand_dims(x[0], first)};
  if (op == "squeeze") return {squeeze(x[0], p)};
  if (op == "transpose") return {transpose(x[0], p)};
  if (op == "broadcast_to") return {broadcast_to(x[0], p)};
  if (op == "tile") return {tile(x[0], p)};
  if (op == "reverse") return {reverse(x[0], p)};
  if (op == "slice") return {slice(x[0], part(p, 0, 2), part(p, 1, 2))};
  if (op == "strided_slice") return {strided_slice(x[0], slice_axes(p))};
  if (op == "pad") return {pad(x[0], pad_axes(p))};
  if (op == "concat") return {concat(x, first)};
  if (op == "split") return split(x[0], static_cast<int>(p[1]), first);
  if (op == "split_sizes") return split_sizes(x[0], part(p, 1), first);
  if (op == "stack") return {stack(x, first)};
  if (op == "unstack") return unstack(x[0], first);
  if (op == "gather") return {gather(x[0], x[1], first)};
  if (op == "segment_sum") return {segment_sum(x[0], x[1], first)};
  if (op == "one_hot") return {one_hot(x[0], first, static_cast<DType>(p[1]))};
  if (op == "fill") return {fill(x[0].graph(), shape_of(x[0]), x[1])};
  if (op == "batch_norm") return {batch_norm(x[0], x[1], x[2], norm).output};
  if (op == "batch_norm_with") return {batch_norm_with(x[0], x[1], x[2], x[3], x[4], norm)};
  if (op == "layer_norm") return {layer_norm(x[0], x[1], x[2], norm)};
  if (op == "attention") return {attention(x[0], x[1], x[2], {.causal = first != 0})};
  if (op == "huber_loss") return {huber_loss(x[0], x[1])};
  if (op == "cond") return {branch(x[0], x[1])};
  if (op == "while_loop") return {repeat(x, first)};
  if (op == "scan") return {recur(x, first != 0)};
  if (op == "loss") return {weighted_sum(x)};
  if (op == "moments") {
    const Moments both = moments(x[0], part(p, 1), {first != 0});
    return {both.mean, both.variance};
  }
  return {slide(op, x, p)};
}
