// Bad inputs and attributes, each with the words that its error must have.
#include "cases.h"

namespace cases {
namespace {

using namespace gradweave;

constexpr int64_t huge = int64_t{1} << 62;
constexpr bool in_data = true;

void refuse_maths(Table& table) {
  const Build sum = [](Tensors x) { return x[0] + x[1]; };
  table.refuse(
      {"AddV2 'add': the shapes [2, 3] and [2] cannot be broadcast", sum, {real({2, 3}), real({2})}});
  table.refuse({"dtypes differ: float32 and int32", sum, {real({2}), ints({2})}});
  table.refuse({"must be a number, not bool", sum, {bools({2}), bools({2})}});
  table.refuse({"must be float32 or float64, not int32", [](Tensors x) { return x[0] / 2; }, {ints({2})}});
  table.refuse({"0.5", [](Tensors x) { return x[0] * 0.5; }, {ints({2})}});
  table.refuse({"at least one operand must be a tensor", [](Tensors) { return add(1, 2); }, {}});
  table.refuse({"needs at least one tensor", [](Tensors x) { return add_n(x); }, {}});
  table.refuse(
      {"the shapes of the terms differ", [](Tensors x) { return add_n(x); }, {real({2}), real({1})}});
  table.refuse({"must be bool", [](Tensors x) { return select(x[0], 1, 2); }, {real({2})}});
  table.refuse({"integer division by zero at element 1",
                [](Tensors x) { return floor_mod(1, x[0]); },
                {given_ints({1, 0})},
                in_data});
  table.refuse({"watched: element 1 is NaN",
                [](Tensors x) { return check_numerics(x[0], "watched"); },
                {given({2}, {1, NAN})},
                in_data});
  table.refuse(
      {"Cast 'Cast': cannot", [](Tensors x) { return cast(x[0], DType::string); }, {real({2})}, in_data});

  const Build product = [](Tensors x) { return matmul(x[0], x[1]); };
  table.refuse(
      {"MatMul 'MatMul': inner dimensions differ: [2, 3] x [4, 5]", product, {real({2, 3}), real({4, 5})}});
  table.refuse({"the second factor must have rank 2", product, {real({2, 3}), real({3})}});
  table.refuse({"cannot be broadcast", product, {real({2, 1, 1}), real({3, 1, 1})}});
}

void refuse_along_axes(Table& table) {
  const auto refuse = [&](const char* message, const Build& build) {
    table.refuse({message, build, {real({2, 3})}});
  };
  refuse("axis 2 is out of range for rank 2", [](Tensors x) { return reduce_sum(x[0], 2); });
  refuse("axis -3 is out of range", [](Tensors x) { return argmax(x[0], -3); });
  refuse("axis 2 is out of range", [](Tensors x) { return cumsum(x[0], 2); });
  refuse("axis 3 is out of range", [](Tensors x) { return expand_dims(x[0], 3); });
  refuse("axis 2 is out of range", [](Tensors x) { return concat({x[0], x[0]}, 2); });
  refuse("axis 3 is out of range", [](Tensors x) { return stack(x, 3); });
  refuse("axis 5", [](Tensors x) { return dim(x[0], 5); });
  refuse("axis 5", [](Tensors x) { return unstack(x[0], 5); });
  refuse("cannot take the top 4 of [2, 3]", [](Tensors x) { return top_k(x[0], 4).values; });
  refuse("cannot take the top -1", [](Tensors x) { return top_k(x[0], -1).values; });
  refuse("cannot give the 6 elements of [2, 3] the shape [4, ?]", [](Tensors x) {
    return reshape(x[0], {4, -1});
  });
  refuse("only one dimension can be -1", [](Tensors x) { return reshape(x[0], {-1, -1}); });
  refuse("cannot be negative", [](Tensors x) { return reshape(x[0], {-2, -3}); });
  refuse("more elements than can be counted", [](Tensors x) { return reshape(x[0], {huge, huge, 6}); });
  refuse("does not have size 1", [](Tensors x) { return squeeze(x[0], 0); });
  refuse("axis 0 appears twice", [](Tensors x) { return transpose(x[0], {0, 0}); });
  refuse("the order has 1 axes", [](Tensors x) { return transpose(x[0], {0}); });
  refuse("axis 1 appears twice", [](Tensors x) { return reverse(x[0], {1, -1}); });
  refuse("cannot broadcast [2, 3] to [1, 3]", [](Tensors x) { return broadcast_to(x[0], {1, 3}); });
  refuse("cannot be negative", [](Tensors x) { return tile(x[0], {1, -1}); });
  refuse("do not have the rank", [](Tensors x) { return tile(x[0], {2}); });
  refuse("Tile 'Tile'", [](Tensors x) { return tile(x[0], {huge, 1}); });
  refuse("paddings cannot be negative", [](Tensors x) { return pad(x[0], {{0, 0}, {-1, 0}}); });
  refuse("not one pair for each axis", [](Tensors x) { return pad(x[0], {{1, 1}}); });
  refuse("Pad 'Pad'", [](Tensors x) { return pad(x[0], {{huge, huge}, {0, 0}}); });
  refuse("cannot take 3 elements from place 1 of axis 1", [](Tensors x) {
    return slice(x[0], {0, 1}, {1, 3});
  });
  refuse("from place -1", [](Tensors x) { return slice(x[0], {-1, 0}, {1, 1}); });
  refuse("a stride cannot be zero", [](Tensors x) { return strided_slice(x[0], {{.stride = 0}}); });
  refuse("index -3 is out of range for axis 0", [](Tensors x) { return strided_slice(x[0], {{.at = -3}}); });
  refuse("index -2147483648 is out of range", [](Tensors x) {
    const Output one = list(x[0], {1});
    return raw("StridedSlice", {x[0], list(x[0], {INT32_MIN}), one, one}, {{"shrink_axis_mask", int64_t{1}}});
  });
  refuse("cannot slice 3 axes", [](Tensors x) { return strided_slice(x[0], {{}, {}, {}}); });
  refuse("does not split into 2 equal parts", [](Tensors x) { return split(x[0], 2, 1); });
  refuse("cannot make 0 parts", [](Tensors x) { return split(x[0], 0, 1); });
  refuse("the sizes [1, 1] do not fit", [](Tensors x) { return split_sizes(x[0], {1, 1}, 1); });
  refuse("the sizes [-1, -1] do not fit", [](Tensors x) { return split_sizes(x[0], {-1, -1}, 1); });
  refuse("SplitV 'SplitV'", [](Tensors x) { return split_sizes(x[0], {huge, huge, -1}, 1); });
  refuse("cannot count from 0 to 5 in steps of 0", [](Tensors x) { return range(x[0].graph(), 0, 5, 0); });
  refuse("cannot count from 5 to 0 in steps of 1", [](Tensors x) { return range(x[0].graph(), 5, 0); });
  refuse("more elements than can be counted", [](Tensors x) { return fill(x[0].graph(), {huge, 4}, 0); });
  refuse("the value must have rank 0", [](Tensors x) { return fill(x[0].graph(), {2}, x[0]); });
  table.refuse({"axis 1 of [2, 0] is empty", [](Tensors x) { return argmax(x[0]); }, {real({2, 0})}});
  table.refuse({"the parts differ outside axis 0",
                [](Tensors x) { return concat(x, 0); },
                {real({2, 3}), real({2, 4})}});
  table.refuse(
      {"the shapes of the parts differ", [](Tensors x) { return stack(x); }, {real({2}), real({3})}});
}

void refuse_indices(Table& table) {
  const Build look_up = [](Tensors x) { return gather(x[0], x[1]); };
  const Build segments = [](Tensors x) { return segment_sum(x[0], x[1], 2); };
  const Build sparse = [](Tensors x) { return sparse_softmax_cross_entropy(x[0], x[1]); };
  const Build scatter = [](Tensors x) { return scatter_add(written(x[0]), x[1], x[2]); };
  table.refuse({"the index at position 1 is 3, outside the valid range [0, 3)",
                look_up,
                {real({3, 2}), given_ints({0, 3})},
                in_data});
  table.refuse({"the index at position 0 is -1", look_up, {real({3, 0}), given_ints({-1})}, in_data});
  table.refuse({"must be int32 or int64, not float32", look_up, {real({3}), real({1})}});
  table.refuse({"the segment at position 1 is 2", segments, {real({2}), given_ints({0, 2})}, in_data});
  table.refuse({"does not begin with that of the indices", segments, {real({3}), given_ints({0, 1})}});
  table.refuse({"the depth cannot be negative", [](Tensors x) { return one_hot(x[0], -1); }, {ints({2})}});
  table.refuse({"the label at position 1 is -1, outside the valid range [0, 2)",
                sparse,
                {real({2, 2}), given_ints({0, -1})},
                in_data});
  table.refuse({"the label at position 0 is 100", sparse, {real({2, 2}), given_ints({100, 0})}, in_data});
  table.refuse({"one class number for each row", sparse, {real({3, 2}), ints({3, 1}, 0, 2)}});
  table.refuse({"[3, 2]", sparse, {real({2, 3, 4}), ints({3, 2}, 0, 4)}});
  table.refuse(
      {"the index at position 0 is 4", scatter, {real({4}), given_ints({4}), real({1})}, in_data, 1});
  table.refuse({"the indexed rows and their changes",
                scatter,
                {real({4, 2}), given_ints({0}), real({1, 3})},
                false,
                1});
  table.refuse({"the variable and the change",
                [](Tensors x) { return assign_add(written(x[0]), x[1]); },
                {real({2}), real({1})},
                false,
                1});
  table.refuse({"must be a variable", [](Tensors x) { return raw("AssignAdd", x); }, Sample(2, real({2}))});
}

void refuse_networks(Table& table) {
  for (const Build& loss : std::vector<Build>{[](Tensors x) { return mean_squared_error(x[0], x[1]); },
                                              [](Tensors x) { return huber_loss(x[0], x[1]); },
                                              [](Tensors x) { return sigmoid_cross_entropy(x[0], x[1]); },
                                              [](Tensors x) { return softmax_cross_entropy(x[0], x[1]); }}) {
    table.refuse({"differ", loss, {real({3}), real({3, 1})}});
    table.refuse({"differ: [3, 2] and [3, 1]", loss, {real({3, 2}), real({3, 1})}});
  }
  table.refuse({"delta must be positive", [](Tensors x) { return huber_loss(x[0], x[0], 0); }, {real({3})}});
  table.refuse({"does not fit the last axis",
                [](Tensors x) { return bias_add(x[0], x[1]); },
                {real({2, 3}), real({1})}});
  table.refuse({"does not fit the last axis",
                [](Tensors x) { return layer_norm(x[0], x[1], x[1]); },
                {real({2, 3}), real({2, 3})}});
  table.refuse(
      {"epsilon", [](Tensors x) { return layer_norm(x[0], x[1], x[1], {-1}); }, {real({2, 3}), real({3})}});
  table.refuse({"[3]",
                [](Tensors x) { return batch_norm(x[0], x[1], x[1]).output; },
                {real({2, 2, 2, 2}), real({3})}});
  table.refuse({"must have rank 1 or more", [](Tensors x) { return softmax(x[0]); }, {real({})}});
  table.refuse({"inner dimensions differ",
                [](Tensors x) { return attention(x[0], x[1], x[1]); },
                {real({2, 3}), real({2, 4})}});
  table.refuse({"at least 0 and below 1, not 1", [](Tensors x) { return dropout(x[0], 1); }, {real({2})}});
  table.refuse({"cannot spread numbers by -1",
                [](Tensors x) { return random_normal(x[0].graph(), {2}, {.stddev = -1}); },
                {real({})}});
  table.refuse({"can draw float32 or float64",
                [](Tensors x) { return random_uniform(x[0].graph(), {2}, {.dtype = DType::int32}); },
                {real({})}});
  table.refuse({"row 1 of the logits has a NaN",
                [](Tensors x) { return random_categorical(x[0]); },
                {given({2, 1}, {0, NAN})},
                in_data});
}

void refuse_windows(Table& table) {
  const Input images = real({1, 4, 4, 2});
  const Input filter = real({3, 3, 2, 2});
  const auto convolution = [&](const char* message, const ConvOptions& options, const Sample& sample) {
    table.refuse({message, [=](Tensors x) { return conv2d(x[0], x[1], options); }, sample});
    table.refuse({message, [=](Tensors x) { return depthwise_conv2d(x[0], x[1], options); }, sample});
  };
  convolution("strides must be from 1", {.strides = 0}, {images, filter});
  convolution("strides must be from 1", {.strides = {1, -1}}, {images, filter});
  convolution("strides must be from 1", {.strides = huge}, {images, filter});
  convolution("dilations must be from 1", {.dilations = 0}, {images, filter});
  convolution("dilations must be from 1", {.dilations = huge}, {images, filter});
  convolution("a window of 5 does not fit in an image of 4", {.padding = Padding::valid, .dilations = 2},
              {images, filter});
  convolution("have 2 channels, but the filter [3, 3, 1, 2] takes 1", {}, {images, real({3, 3, 1, 2})});
  convolution("the window's size must be from 1", {}, {images, real({0, 3, 2, 2})});
  convolution("the images must have rank 4", {}, {real({4, 4, 2}), filter});
  table.refuse({"result and its gradient differ",
                [](Tensors x) { return conv2d_transpose(x[0], x[1], 9); },
                {images, filter}});
  table.refuse(
      {"cannot be negative", [](Tensors x) { return conv2d_transpose(x[0], x[1], -4); }, {images, filter}});
  table.refuse({"with positive sizes",
                [](Tensors x) { return max_pool(x[0], {.window = 0, .strides = 1}); },
                {images}});
  table.refuse(
      {"strides must be from 1", [](Tensors x) { return avg_pool(x[0], {.strides = 0}); }, {images}});
  table.refuse({"the window's size must be from 1",
                [](Tensors x) { return avg_pool(x[0], {.window = huge, .strides = 1}); },
                {images}});
  table.refuse({"must be NHWC",
                [](Tensors x) {
                  return raw("BiasAddGrad", x, {{"data_format", std::string("NCHW")}});
                },
                {images}});
}

void refuse_gradients(Table& table) {
  table.refuse({"cannot differentiate PreventGradient",
                [](Tensors x) { return gradient(raw("PreventGradient", x)[0], x[0]); },
                {real({1})}});
  table.refuse(
      {"which is int32", [](Tensors x) { return gradient(cast(x[0], DType::float32), x[0]); }, {ints({1})}});
  table.refuse({"which is int64", [](Tensors x) { return gradient(argmax(x[0]), x[0]); }, {real({1})}});
}

}  // namespace

void add_mistakes(Table& table) {
  refuse_maths(table);
  refuse_along_axes(table);
  refuse_indices(table);
  refuse_networks(table);
  refuse_windows(table);
  refuse_gradients(table);
}

}  // namespace cases
