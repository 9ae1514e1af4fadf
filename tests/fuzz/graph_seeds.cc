#include <gradweave/gradweave.h>

#include "graph/tensorflow/export.h"
#include "graphs.h"
#include "trial.h"

namespace fuzz {
namespace {

using gw::DType;
using gw::Output;

bool is_small(const cases::Sample& sample) {
  return std::ranges::all_of(sample,
                             [](const cases::Input& input) { return gw::Shape(input.dims).size() < 2000; });
}

/// Integers become constants, so that mutations reach them.
gw::Graph graph_of(const cases::Case& row, const cases::Sample& sample, DType real) {
  gw::Graph g;
  std::vector<Output> inputs, reals;
  for (const cases::Array& array : cases::draw(sample)) {
    const DType given = sample[inputs.size()].dtype;
    const gw::Tensor value =
        gw::Tensor::of(gw::Shape(array.dims), array.values).cast(given == DType::unknown ? real : given);
    const std::string name = "x" + std::to_string(inputs.size());
    if (inputs.size() < row.writes) {
      inputs.push_back(gw::variable(g, name, value.shape(), gw::init::zeros(), {.dtype = value.dtype()}));
    } else if (is_floating(value.dtype())) {
      inputs.push_back(reals.emplace_back(gw::placeholder(g, name, value.shape(), value.dtype())));
    } else {
      inputs.push_back(gw::constant(g, value, name));
    }
  }
  const Output result = row.build(inputs)[0];
  if (row.order > 0 && !reals.empty() && is_floating(result.dtype()))
    succeeds([&] { gw::gradients(result, reals); });
  return g;
}

/// Has the patterns that the planner fuses.
gw::Graph convolutional_step(int side, int channels, const gw::Optimizer& optimizer) {
  gw::Graph g;
  const auto weights = [&](const char* name, const gw::Shape& shape) {
    return gw::variable(g, name, shape, gw::init::zeros());
  };
  const Output x = gw::placeholder(g, "x", {gw::any, 8, 8, channels});
  const Output filtered = gw::conv2d(x, weights("filter", {side, side, channels, 16}));
  const Output pooled = gw::max_pool(gw::relu(gw::bias_add(filtered, weights("bias", {16}))));
  const Output logits = gw::relu(gw::matmul(gw::reshape(pooled, {-1, 256}), weights("dense", {256, 4})) +
                                 weights("offset", {4}));
  const Output loss = gw::reduce_mean(
      gw::sparse_softmax_cross_entropy(logits, gw::placeholder(g, "y", {gw::any}, DType::int32)));
  gw::gradient(loss, x);
  optimizer.minimize(loss);
  return g;
}

gw::Graph embedding_step(const gw::Optimizer& optimizer) {
  gw::Graph g;
  const Output ids = gw::constant(g, gw::Tensor::of<int>({3}, {0, 4, 0}));
  const Output rows = gw::embedding_lookup(gw::variable(g, "table", {5, 2}, gw::init::normal(1)), ids);
  optimizer.minimize(gw::reduce_sum(gw::dropout(rows, 0.5)));
  return g;
}

gw::Graph summaries() {
  gw::Graph g;
  const Output x = gw::placeholder(g, "x", {2, 3, 3, 1});
  gw::summary::image("image", x);
  gw::summary::histogram("histogram", x);
  gw::summary::scalar("scalar", gw::reduce_sum(x));
  gw::summary::merge_all(g);
  return g;
}

}  // namespace

Files graph_seeds() {
  std::vector<gw::Graph> graphs{convolutional_step(3, 16, gw::SGD()),
                                convolutional_step(5, 16, gw::SGD()),
                                convolutional_step(3, 1, gw::Adam()),
                                convolutional_step(2, 3, gw::SGD()),
                                embedding_step(gw::SGD()),
                                embedding_step(gw::Adagrad()),
                                summaries()};
  for (const cases::Case& row : cases::table().cases) {
    std::vector<cases::Sample> samples = row.samples;
    std::erase_if(samples, std::not_fn(is_small));
    if (!samples.empty()) graphs.push_back(graph_of(row, samples.front(), DType::float32));
    if (samples.size() > 1) {
      graphs.push_back(graph_of(row, samples[samples.size() / 2],
                                graphs.size() % 3 == 0 ? DType::float64 : DType::float32));
    }
  }
  Files files;
  for (const gw::Graph& graph : graphs) files.push_back(gw::serialize_meta_graph(graph, graph.variables()));
  for (const char* name :
       {"convnet_frozen.pb", "convnet_frozen.pbtxt", "keras_frozen.pb", "tf1_convnet/model.ckpt-3.meta",
        "functions/saved_model.pb", "frames.pb", "lowered_ops.pb"}) {
    files.push_back(content_of(std::filesystem::path(GRADWEAVE_FIXTURES) / "tensorflow" / name));
  }
  return files;
}

}  // namespace fuzz
