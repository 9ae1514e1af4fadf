#include "workloads.h"

#include <sstream>

namespace gradweave::bench {
namespace {

std::vector<std::string> split_text(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Variable weights(const Output& x, const Shape& shape) {
  return variable(x.graph(), "weights", shape, init::he_normal());
}
Variable zeros(const Output& x, std::string_view name) {
  return variable(x.graph(), name, {x.shape()[-1]}, init::zeros());
}
Variable ones(const Output& x) { return variable(x.graph(), "scale", {x.shape()[-1]}, init::ones()); }
Output biased(const Output& x) { return bias_add(x, zeros(x, "bias")); }

Output dense(const Output& x, int64_t units, const std::string& name) {
  return x.graph().scoped(name, [&] { return biased(matmul(x, weights(x, {x.shape()[-1], units}))); });
}

Output plain_stack(const std::string& description, Output x) {
  const std::vector<std::string> layers = split_text(description, ' ');
  for (size_t index = 0; index < layers.size(); ++index) {
    const std::vector<std::string> words = split_text(layers[index], ':');
    const auto number = [&](size_t word) { return std::stoll(words[word]); };
    const Scope scope = x.graph().scope(words[0] + std::to_string(index));
    if (words[0] == "pool") {
      x = max_pool(x, {.window = number(1), .strides = number(2), .padding = Padding::valid});
    } else if (words[0] == "dropout") {
      x = dropout(x, std::stod(words[1]));
    } else {
      if (words[0] == "conv") {
        const ConvOptions options{number(2), words[3] == "same" ? Padding::same : Padding::valid};
        x = biased(conv2d(x, weights(x, {number(1), number(1), x.shape()[3], number(4)}), options));
      } else {
        x = reshape(x, {x.shape()[0], -1});
        x = biased(matmul(x, weights(x, {x.shape()[1], number(1)})));
      }
      if (index + 1 < layers.size()) x = relu(x);
    }
  }
  return x;
}

/// With the updates of the moving statistics, which the peers make too.
Output normalized_conv(const Output& x, int64_t size, int64_t stride, int64_t filters,
                       const std::string& name) {
  const Graph graph = x.graph();
  const Scope scope = graph.scope(name);
  const Output sums = conv2d(x, weights(x, {size, size, x.shape()[3], filters}), {.strides = stride});
  const auto [y, mean, variance] = batch_norm(sums, ones(sums), zeros(sums, "offset"));
  for (const auto& [key, fresh] : {std::pair{"moving_mean", mean}, {"moving_variance", variance}}) {
    const Variable moving = variable(graph, key, {filters}, init::zeros(), {.trainable = false});
    assign_sub(moving, 0.1 * (moving - fresh));
  }
  return y;
}

Output resnet20(Output x) {
  x = relu(normalized_conv(x, 3, 1, 16, "stem"));
  for (int block = 0; block < 9; ++block) {
    const Scope scope = x.graph().scope("block" + std::to_string(block));
    const int64_t filters = int64_t{16} << (block / 3);
    const int64_t stride = filters == x.shape()[3] ? 1 : 2;
    const Output y =
        normalized_conv(relu(normalized_conv(x, 3, stride, filters, "first")), 3, 1, filters, "second");
    x = relu(y + (stride == 1 ? x : normalized_conv(x, 1, 2, filters, "shortcut")));
  }
  return dense(reduce_mean(x, {1, 2}), 10, "logits");
}

Output transformer(const Output& tokens) {
  constexpr int64_t width = 128;
  constexpr int64_t heads = 4;
  constexpr int64_t vocabulary = 256;
  const Graph graph = tokens.graph();
  const int64_t batch = tokens.shape()[0];
  const int64_t length = tokens.shape()[1];
  const auto normalized = [&](const Output& x, const std::string& name) {
    return graph.scoped(name, [&] { return layer_norm(x, ones(x), zeros(x, "offset")); });
  };

  Output x = embedding_lookup(variable(graph, "tokens", {vocabulary, width}, init::normal(0.02)), tokens) +
             variable(graph, "places", {length, width}, init::normal(0.02));
  for (int layer = 0; layer < 4; ++layer) {
    const Scope scope = graph.scope("layer" + std::to_string(layer));
    const Output all =
        reshape(dense(normalized(x, "norm1"), 3 * width, "qkv"), {batch, length, 3, heads, width / heads});
    const std::vector<Output> qkv = unstack(transpose(all, {2, 0, 3, 1, 4}));
    const Output mixed = transpose(attention(qkv[0], qkv[1], qkv[2], {.causal = true}), {0, 2, 1, 3});
    x = x + dense(reshape(mixed, {batch, length, width}), width, "projection");
    x = x + dense(gelu(dense(normalized(x, "norm2"), 4 * width, "up")), width, "down");
  }
  return dense(normalized(x, "norm"), vocabulary, "logits");
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::string lenet = "conv:5:1:same:32 pool:2:2 conv:5:1:same:64 pool:2:2 dense:1024 dense:10";
  static const std::string vgg =
      "conv:3:1:same:32 conv:3:1:same:32 pool:2:2 conv:3:1:same:64 conv:3:1:same:64 pool:2:2 dense:128 "
      "dense:10";
  static const std::string atari = "conv:8:4:valid:32 conv:4:2:valid:64 conv:3:1:valid:64 dense:512 dense:10";
  static const std::string overlapping =
      "conv:7:2:same:48 pool:3:2 conv:5:1:same:96 pool:3:2 conv:3:1:same:128 dense:10";
  static const std::string odd =
      "conv:3:1:valid:7 conv:2:1:same:13 pool:2:2 conv:5:1:valid:21 dense:77 dense:10";
  static const std::string pointwise = "conv:1:1:same:128 conv:1:2:same:64 conv:6:3:same:24 dense:10";
  static const std::string wide = "dense:2000 dense:2000 dense:10";
  static const std::vector<Workload> all{
      {"logreg", "mnist", {100, 28, 28, 1}, "dense:10", "sgd", 0.1},
      {"sequential", "mnist", {64, 28, 28, 1}, "dense:32 dropout:0.2 dense:10", "adam", 1e-3},
      {"mlp", "mnist", {100, 28, 28, 1}, "dense:500 dropout:0.1 dense:10", "adam", 1e-3},
      {"lenet", "mnist", {100, 28, 28, 1}, lenet, "adam", 1e-4},
      {"vgg", "mnist", {64, 28, 28, 1}, vgg, "adam", 1e-3},
      {"lenet_infer1", "mnist", {1, 28, 28, 1}, lenet, "none"},
      {"lenet_infer256", "mnist", {256, 28, 28, 1}, lenet, "none"},
      {"resnet", "random", {64, 32, 32, 3}, "resnet20", "adam", 1e-3},
      {"transformer", "random", {32, 64}, "transformer", "adam", 1e-3},

      {"lenet_batch1000", "mnist", {1000, 28, 28, 1}, lenet, "adam", 1e-4, true},
      {"atari", "random", {32, 84, 84, 4}, atari, "adam", 1e-4, true},
      {"atari_infer1", "random", {1, 84, 84, 4}, atari, "none", 0, true},
      {"overlapping", "random", {16, 96, 96, 3}, overlapping, "adam", 1e-4, true},
      {"overlapping_batch1", "random", {1, 96, 96, 3}, overlapping, "adam", 1e-4, true},
      {"odd", "random", {37, 45, 39, 3}, odd, "adam", 1e-4, true},
      {"pointwise", "random", {8, 48, 48, 96}, pointwise, "adam", 1e-4, true},
      {"wide", "random", {256, 1, 1, 2000}, wide, "adam", 1e-4, true},
      {"wide_batch1", "random", {1, 1, 1, 2000}, wide, "sgd", 1e-4, true},
  };
  return all;
}

Output build_model(const Workload& workload, const Output& x) {
  if (workload.layers == "resnet20") return resnet20(x);
  return workload.layers == "transformer" ? transformer(x) : plain_stack(workload.layers, x);
}

}  // namespace gradweave::bench
