// LeNet on MNIST: train it, save it, and freeze it into lenet.pb, which maps `input` to `out`. Under
// mpirun, the ranks of `world` share each batch.
#include "support/demo.h"

namespace gw = gradweave;

static gw::Output weights(const gw::Graph& g, const gw::Shape& shape) {
  auto values = gw::variable(g, "weights", shape, gw::init::normal(0.1));
  gw::summary::histogram("weights", values);
  return values;
}

static gw::Output add_bias(const gw::Output& x, std::string_view name = {}) {
  return gw::bias_add(x, gw::variable(x.graph(), "bias", {x.shape()[-1]}, gw::init::zeros()), name);
}

static gw::Output convolve_and_pool(const gw::Output& x, int64_t filters) {
  return gw::max_pool(gw::relu(add_bias(gw::conv2d(x, weights(x.graph(), {5, 5, x.shape()[3], filters})))));
}

static gw::Output dense(const gw::Output& x, int64_t units, std::string_view name = {}) {
  return add_bias(gw::matmul(x, weights(x.graph(), {x.shape()[1], units})), name);
}

struct LeNet {
  gw::Graph graph;
  gw::Output input, y, hidden, out, histograms, cost, accuracy;
  std::vector<gw::Output> scalars;
  gw::Node step;
};

static LeNet build(const gw::apps::Flags& flags, const gw::ImageSet& mnist, const gw::World& world) {
  const gw::Shape& image = mnist.image_shape;
  const gw::Graph g({.seed = flags.seed});
  auto input = gw::placeholder(g, "input", {gw::any, image.size()});
  auto y = gw::placeholder(g, "y_", {gw::any, mnist.classes});
  auto conv1 = g.scoped("conv1", [&] {
    return convolve_and_pool(gw::reshape(input, {-1, image[0], image[1], image[2]}), 32);
  });
  auto conv2 = g.scoped("conv2", [&] { return convolve_and_pool(conv1, 64); });
  auto hidden = g.scoped("hidden", [&] {
    const gw::Shape& maps = conv2.shape();
    return gw::relu(dense(gw::reshape(conv2, {-1, maps[1] * maps[2] * maps[3]}), 1024));
  });
  // A name that ends in "/" is a full name: the scope's last node is called just `logit`.
  auto logit = g.scoped("logit", [&] { return dense(hidden, mnist.classes, "logit/"); });
  auto out = gw::softmax(logit, "out");
  auto histograms = gw::summary::merge_all(g);

  auto loss = g.scoped("loss", [&] { return gw::reduce_mean(gw::softmax_cross_entropy(logit, y)); });
  const gw::Adam adam({.learning_rate = flags.learning_rate});
  auto step = g.scoped("train", [&] { return gw::data_parallel(adam, world).minimize(loss); });
  auto accuracy = g.scoped("accuracy", [&] {
    return gw::reduce_mean(gw::cast(gw::equal(gw::argmax(logit), gw::argmax(y)), gw::DType::float32));
  });
  auto cost = world.mean(loss);
  const std::vector scalars{gw::summary::scalar("Cross_Entropy", cost),
                            gw::summary::scalar("Training_ACC", world.mean(accuracy))};
  return {g, input, y, hidden, out, histograms, cost, accuracy, scalars, step};
}

/// Shows in TensorBoard's projector how the hidden layer sorts test digits.
static void project(gw::Session& session, const LeNet& net, const gw::ImageSet& mnist,
                    gw::summary::Writer& writer, int64_t step) {
  const gw::Dataset digits = mnist.test.rows(0, std::min<int64_t>(1024, mnist.test.size()));
  std::vector<float> vectors;
  std::vector<std::string> names;
  for (auto [images, labels] : digits.batches({.size = 100, .shuffle = false})) {
    std::ranges::copy(session.run({{net.input, images}}, net.hidden).to_vector<float>(),
                      std::back_inserter(vectors));
    const std::span<const float> one_hot = labels.values<float>();
    for (int64_t place = 0; place < labels.size(); ++place) {
      if (one_hot[place] == 1) names.push_back(std::to_string(place % mnist.classes));
    }
  }
  // The projector tints what is white, so dark on white shows the classes best.
  gw::Tensor sprites = digits.reshape("images", mnist.image_shape).column("images").clone();
  for (float& pixel : sprites.values<float>()) pixel = 1 - pixel;
  writer.embedding("hidden", gw::Tensor::of({digits.size(), net.hidden.shape()[1]}, vectors), step,
                   {.labels = names, .sprites = sprites});
}

static void train(const gw::apps::Flags& flags) {
  const gw::ImageSet mnist = gw::apps::load_mnist(flags);
  const LeNet net = build(flags, mnist, flags.world);

  gw::Session session(net.graph, {.threads = flags.threads});
  gw::apps::Training training(flags, session, mnist.train);
  std::optional<gw::summary::Writer> writer;
  if (flags.world.rank() == 0) writer = training.open_writer();
  while (training.next_step()) {
    auto [images, labels] = training.batch();
    auto [cost, logs] = session.run({{net.input, images}, {net.y, labels}}, net.cost, net.scalars, net.step,
                                    training.run_options());
    training.add_cost(cost);
    if (!writer) continue;
    for (const gw::Tensor& log : logs) writer->add(log, training.step());
    // Three million weights take a while to count, and change slowly.
    if (training.step() == 1 || training.step() % 25 == 0)
      writer->add(session.run(net.histograms), training.step());
  }
  const double accuracy =
      gw::apps::mean_over(mnist.test, session, net.input, net.y, net.accuracy, flags.world);
  if (!writer) return;

  // TensorFlow lacks the op that joins ranks, so it gets the graph of a single process.
  gw::export_graph(build(flags, mnist, gw::World()).graph, training.folder() / "graph.pbtxt");
  gw::export_graph(gw::freeze(session, {net.out}), training.folder() / "lenet.pb");
  project(session, net, mnist, *writer, training.step());
  training.report_accuracy(accuracy);
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{.name = "mnist_lenet",
                            .about = "Trains LeNet on MNIST, and freezes it into lenet.pb.",
                            .defaults = {.steps = 500, .learning_rate = 1e-4},
                            .join = gw::apps::join_ranks};
  return gw::apps::run_demo(argc, argv, demo, train);
}
