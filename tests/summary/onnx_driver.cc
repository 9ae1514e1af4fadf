// For tests/onnx.
//
//   onnx_driver export FOLDER      writes each op case and a model of each layer as NAME/model.onnx, beside
//   the
//                                  inputs and our outputs as .npy files, and prints what is refused
//   onnx_driver gradients MODEL OUT.safetensors [NAME=FILE.npy]...
//                                  writes the gradient of the first output's squared sum for each weight
//   onnx_driver load WEIGHTS INPUT.npy OUT.npy OUT.safetensors
//                                  runs our layers with PyTorch's weights
//   onnx_driver network NAME OUT.onnx
#include <gradweave/gradweave.h>

#include <iostream>

#include "trial.h"

namespace {

namespace fs = std::filesystem;

void export_with_values(const fs::path& folder, const gw::Graph& graph,
                        const std::vector<gw::Tensor>& inputs) {
  fs::create_directories(folder);
  try {
    gw::export_graph(graph, folder / "model.onnx");
  } catch (const gw::Error& error) {
    std::cout << folder.filename().string() << '\t' << error.what() << '\n';
    fs::remove(folder);
    return;
  }
  gw::Feeds feeds;
  for (const gw::NamedTensor& input : graph.inputs()) {
    feeds.emplace_back(input.tensor, inputs[feeds.size()]);
    gw::write_npy(folder / (input.name + ".npy"), feeds.back().value);
  }
  gw::Session session(graph, {.rewrite = false});
  for (const gw::NamedTensor& output : graph.outputs())
    gw::write_npy(folder / (output.name + ".npy"), session.run(feeds, output.tensor));
}

/// The first input is fed, as are the other reals.
void export_case(const fs::path& folder, const cases::Case& row, const cases::Sample& sample,
                 bool has_free_axis) {
  const gw::Graph graph;
  std::vector<gw::Output> inputs;
  std::vector<gw::Tensor> fed;
  for (const cases::Array& array : cases::draw(sample)) {
    const gw::DType given = sample[inputs.size()].dtype;
    const gw::Tensor value = gw::Tensor::of(gw::Shape(array.dims), array.values)
                                 .cast(given == gw::DType::unknown ? gw::DType::float32 : given);
    cases::Dims dims = array.dims;
    if (inputs.empty() && !dims.empty() && has_free_axis) dims[0] = gw::any;
    const bool is_fed = inputs.empty() || is_floating(value.dtype());
    if (is_fed) fed.push_back(value);
    inputs.push_back(
        is_fed ? gw::placeholder(graph, "in" + std::to_string(inputs.size()), gw::Shape(dims), value.dtype())
               : gw::constant(graph, value));
  }
  std::vector<gw::NamedTensor> outputs;
  for (const gw::Output& output : row.build(inputs))
    outputs.push_back({"out" + std::to_string(outputs.size()), output});
  // ONNX's checker asks for ranks.
  if (has_free_axis && !outputs[0].tensor.shape().has_rank()) return export_case(folder, row, sample, false);
  graph.declare_outputs(outputs);
  export_with_values(folder, graph, fed);
}

gw::Chain residual(std::vector<gw::AnyLayer> layers) {
  return gw::Chain({[body = gw::Chain(std::move(layers))](const gw::Output& x) { return x + body(x); }});
}

/// tests/onnx/measure_export.py has the same in PyTorch.
gw::Sequential network(const std::string& name) {
  std::vector<gw::AnyLayer> layers;
  if (name == "transformer") {
    for (int block = 0; block < 4; ++block) {
      layers.emplace_back(residual({gw::LayerNorm(), gw::MultiHeadAttention(4, 64)}));
      layers.emplace_back(residual({gw::LayerNorm(), gw::Dense(1024), gw::gelu, gw::Dense(256)}));
    }
    return {{128, 256}, layers};
  }
  if (name == "lstm")
    return {{32, 64}, {gw::LSTM(256), gw::Dropout(0.5), gw::Dense(10, {.activation = gw::softmax})}};
  if (name == "stacked") return {{5, 3}, {gw::LSTM(4, {.return_sequences = true}), gw::LSTM(6)}};
  if (name == "embedding")
    return {{7},
            {gw::Embedding(20, 8), gw::Reshape({7, 2, 4}), gw::AvgPool2D(), gw::Flatten()},
            {.input_dtype = gw::DType::int32}};
  for (const int64_t filters : {32, 64, 128}) {
    const auto convolution = [&] {
      return gw::Chain({gw::Conv2D(filters, 3, {.bias = false}), gw::BatchNorm()});
    };
    layers.insert(layers.end(), {convolution(), gw::relu, gw::MaxPool2D(),
                                 residual({convolution(), gw::relu, convolution()}), gw::relu});
  }
  layers.insert(layers.end(), {gw::GlobalAvgPool(), gw::Dense(10)});
  return {{96, 96, 3}, layers};
}

void export_all(const fs::path& folder) {
  int count = 0;
  for (const cases::Case& row : cases::table().cases) {
    // ONNX Runtime dies of a signal on that quotient.
    if (row.writes > 0 || row.sampling_error > 0 || row.name == "the quotient that overflows") continue;
    std::string name = row.name;
    std::ranges::replace(name, '/', '_');
    export_case(folder / (std::to_string(++count) + ' ' + name), row, row.samples[0],
                row.needs != cases::Needs::dims && row.name != "fill");
  }
  for (const char* name : {"convolutional", "transformer", "lstm", "stacked", "embedding"}) {
    const gw::Sequential model = network(name);
    cases::Dims dims = model.inputs()[0].shape().dims();
    dims[0] = 3;
    const gw::Graph source;
    const gw::Tensor rows = gw::Session(source).run(gw::random_uniform(source, dims, {.high = 3}));
    export_with_values(folder / name, model.freeze(), {rows.cast(model.inputs()[0].dtype())});
  }
}

void write_gradients(const std::vector<std::string>& arguments) {
  const gw::Graph graph = gw::import_graph(arguments[1], {.trainable = true});
  gw::Feeds feeds;
  for (const std::string& feed : std::span(arguments).subspan(3))
    feeds.emplace_back(graph.tensor(feed.substr(0, feed.find('='))),
                       gw::read_npy(feed.substr(feed.find('=') + 1)));
  const std::vector<gw::Variable> weights = graph.trainable_variables();
  const gw::Output loss = gw::reduce_sum(gw::square(graph.outputs()[0].tensor));
  std::map<std::string, gw::Tensor> gradients;
  for (const gw::Tensor& value :
       gw::Session(graph).run(feeds, gw::gradients(loss, {weights.begin(), weights.end()})))
    gradients.emplace(weights[gradients.size()].key(), value);
  gw::write_safetensors(arguments[2], gradients);
}

void run_with_pytorch_weights(const std::vector<std::string>& arguments) {
  gw::Sequential model({6, 5, 3}, {gw::Conv2D(4, 3, {}, "conv"), gw::BatchNorm({.epsilon = 1e-5}, "norm"),
                                   gw::Reshape({30, 4}), gw::LSTM(7, {}, "lstm"), gw::Dense(7, {}, "head")});
  model.load_weights(arguments[1], {.rename = {{"sequential/", ""},
                                               {"sequential/conv/", "features.0."},
                                               {"sequential/norm/", "features.1."}},
                                    .from_pytorch = true});
  gw::write_npy(arguments[3], model.predict(gw::read_npy(arguments[2])));
  model.save_weights(arguments[4]);
}

}  // namespace

int main(int count, char** given) try {
  const std::vector<std::string> arguments(given + 1, given + count);
  if (arguments.at(0) == "export") export_all(arguments.at(1));
  if (arguments[0] == "gradients") write_gradients(arguments);
  if (arguments[0] == "load") run_with_pytorch_weights(arguments);
  if (arguments[0] == "network") gw::export_graph(network(arguments.at(1)).freeze(), arguments.at(2));
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
