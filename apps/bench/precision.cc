#include "precision.h"

#include <fmt/format.h>
#include <gradweave/gradweave.h>

#include <fstream>
#include <random>

#include "support/images.h"

namespace gradweave::bench {
namespace {

struct Job {
  std::string name;
  /// A new network that gives logits.
  AnyLayer (*network)();
  Dataset train;
  Dataset test;
  int64_t batch_size;
  int64_t steps;
  double rate;
};

AnyLayer lenet() {
  return Chain({Conv2D(32, 5), relu, MaxPool2D(), Conv2D(64, 5), relu, MaxPool2D(), Flatten(), Dense(1024),
                relu, Dropout(0.5), Dense(10)});
}

AnyLayer fashion_resnet() {
  const auto conv_and_norm = [](int64_t filters) {
    return Chain({Conv2D(filters, 3, {.bias = false, .initializer = init::he_normal()}),
                  BatchNorm({.momentum = 0.9})});
  };
  const auto residual = [&](int64_t filters) {
    return [body = Chain({conv_and_norm(filters), relu, conv_and_norm(filters)})](const Output& x) {
      return relu(x + body(x));
    };
  };
  return Chain({conv_and_norm(32), MaxPool2D(), relu, residual(32), conv_and_norm(64), MaxPool2D(), relu,
                residual(64), Flatten(), Dropout(0.25), Dense(10)});
}

AnyLayer gpt() {
  constexpr int64_t width = 64, heads = 4;
  const auto residual = [](const Chain& body) { return [body](const Output& x) { return x + body(x); }; };
  const auto block = [&] {
    return Chain({residual(Chain({RMSNorm(), MultiHeadAttention(heads, width / heads,
                                                                {.causal = true, .rotary = true})})),
                  residual(Chain({RMSNorm(), Dense(4 * width, {.activation = gelu}), Dense(width)}))});
  };
  return Chain({Embedding(256, width), block(), block(), RMSNorm(), Dense(256)});
}

/// Rows of 64 bytes of WordNet's definitions, and the byte after each.
Dataset definitions() {
  constexpr int64_t places = 64, rows = 24'000;
  std::ifstream file("/usr/share/wordnet/data.noun");
  std::vector<int32_t> bytes;
  for (std::string line; std::getline(file, line);) {
    if (const size_t bar = line.find('|'); bar != std::string::npos)
      bytes.insert(bytes.end(), line.begin() + static_cast<int64_t>(bar) + 1, line.end());
  }
  if (std::ssize(bytes) <= rows * places)
    throw Error("this needs /usr/share/wordnet/data.noun, from the package wordnet-base");
  const auto from = [&](int64_t first) {
    return Tensor::borrow({rows, places}, bytes.data() + first).clone();
  };
  return {{"bytes", from(0)}, {"next", from(1)}};
}

/// The loss and the accuracy in per cent, as members of a JSON object.
std::string scores_of(const Model& model, const Dataset& test) {
  const Graph graph;
  const Output logits = constant(graph, model.predict(test.column(test.names()[0])));
  const Output labels = constant(graph, test.column(test.names()[1]).cast(DType::int64));
  const auto [loss, accuracy] =
      Session(graph).run(reduce_mean(sparse_softmax_cross_entropy(reshape(logits, {-1, logits.shape()[-1]}),
                                                                  reshape(labels, {-1}))),
                         reduce_mean(cast(equal(argmax(logits), labels), DType::float32)));
  return fmt::format(R"("loss": {:.4f}, "accuracy": {:.2f})", loss.item<double>(),
                     100 * accuracy.item<double>());
}

uintmax_t onnx_bytes(const Graph& graph) {
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / fmt::format("gradweave-{}.onnx", std::random_device()());
  export_graph(graph, file);
  const uintmax_t bytes = std::filesystem::file_size(file);
  std::filesystem::remove(file);
  return bytes;
}

void run(const Job& job, uint64_t seed, Precision precision, int threads) {
  const auto print = [&](std::string_view form, const std::string& members) {
    fmt::print("{{\"workload\": \"{}\", \"seed\": {}, \"form\": \"{}\", {}}}\n", job.name, seed, form,
               members);
    std::fflush(stdout);
  };
  const Tensor samples = job.train.rows(0, 256).column(job.train.names()[0]);
  const std::vector<int64_t>& dims = samples.shape().dims();
  Model model(Shape(std::vector(dims.begin() + 1, dims.end())), job.network(),
              {seed, samples.dtype(), {.threads = threads, .precision = precision}});
  const Output rate =
      cosine_decay(model.global_step(),
                   {.rate = job.rate, .steps = job.steps - job.steps / 10, .warm_up_steps = job.steps / 10});
  model.compile(Adam({.learning_rate = rate}), loss::sparse_categorical_cross_entropy());
  model.fit(job.train,
            {.epochs = INT64_MAX, .batch_size = job.batch_size, .steps = job.steps, .verbose = false});
  print(precision == Precision::float32 ? "float32" : "bf16", scores_of(model, job.test));
  if (precision != Precision::float32) return;

  const Graph frozen = model.freeze();
  const Quantized small = quantize(frozen, {{frozen.tensor("input"), samples}});
  print("int8", fmt::format(R"({}, "float_layers": {}, "bytes": {}, "float32_bytes": {})",
                            scores_of(Model::from_frozen(small.graph), job.test), small.float_layers.size(),
                            onnx_bytes(small.graph), onnx_bytes(frozen)));
}

}  // namespace

void report_precision(const Settings& settings) {
  const ImageSet digits = apps::load_images({.data = settings.data}, "mnist"),
                 clothes = read_images("/usr/share/datasets/fashion-mnist");
  const DataSplit text = definitions().split(0.05);
  const auto as_images = [](const Dataset& data) { return data.reshape("images", {28, 28, 1}); };
  for (const Job& job : {Job{"lenet", lenet, as_images(digits.train), as_images(digits.test), 100, 600, 2e-3},
                         Job{"fashion_resnet", fashion_resnet, as_images(clothes.train),
                             as_images(clothes.test), 128, 940, 4e-3},
                         Job{"gpt", gpt, text.kept, text.held_out, 32, 600, 1e-2}}) {
    for (const uint64_t seed : {1, 2, 3}) {
      for (const Precision precision : {Precision::float32, Precision::bfloat16})
        run(job, seed, precision, settings.threads);
    }
  }
}

}  // namespace gradweave::bench
