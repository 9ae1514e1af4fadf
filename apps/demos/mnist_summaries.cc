// A two-layer network on MNIST that shows what scopes and summaries do in TensorBoard.
#include "support/demo.h"

namespace gw = gradweave;

/// A variable, in a scope of its own, with its statistics.
static gw::Output watched(const gw::Graph& g, const char* name, const gw::Shape& shape,
                          const gw::Initializer& initializer) {
  const auto own = g.scope(name);
  auto values = gw::variable(g, "Variable", shape, initializer);
  const auto scope = g.scope("summaries");
  auto mean = gw::reduce_mean(values);
  gw::summary::scalar("mean", mean);
  gw::summary::scalar("stddev", gw::sqrt(gw::reduce_mean(gw::squared_difference(values, mean))));
  gw::summary::scalar("max", gw::reduce_max(values));
  gw::summary::scalar("min", gw::reduce_min(values));
  gw::summary::histogram("histogram", values);
  return values;
}

static gw::Output dense(const gw::Output& x, int64_t units) {
  auto weights = watched(x.graph(), "weights", {x.shape()[1], units}, gw::init::truncated_normal(0.1));
  auto biases = watched(x.graph(), "biases", {units}, gw::init::constant(0.1));
  return gw::bias_add(gw::matmul(x, weights), biases);
}

static void train(const gw::apps::Flags& flags) {
  const gw::ImageSet mnist = gw::apps::load_mnist(flags);
  const gw::Shape& image = mnist.image_shape;

  const gw::Graph g({.seed = flags.seed});
  gw::Output x, y, keep;
  g.scoped("input", [&] {
    x = gw::placeholder(g, "x", {gw::any, image.size()});
    y = gw::placeholder(g, "y", {gw::any, mnist.classes});
  });
  g.scoped("input_reshape", [&] {
    gw::summary::image("input", gw::reshape(x, {-1, image[0], image[1], image[2]}), {.max_images = 10});
  });
  auto hidden = g.scoped("layer1", [&] { return gw::relu(dense(x, 500)); });
  auto dropped = g.scoped("dropout", [&] {
    keep = gw::placeholder(g, "keep_probability", {});
    return gw::dropout(hidden, 1 - keep);
  });
  auto logits = g.scoped("layer2", [&] { return dense(dropped, mnist.classes); });
  auto loss = g.scoped("cross_entropy", [&] {
    auto mean = gw::reduce_mean(gw::softmax_cross_entropy(logits, y));
    gw::summary::scalar("cross_entropy", mean);
    return mean;
  });
  auto step =
      g.scoped("train", [&] { return gw::Adam({.learning_rate = flags.learning_rate}).minimize(loss); });
  auto accuracy = g.scoped("accuracy", [&] {
    auto mean = gw::reduce_mean(gw::cast(gw::equal(gw::argmax(logits), gw::argmax(y)), gw::DType::float32));
    gw::summary::scalar("accuracy", mean);
    return mean;
  });
  auto summaries = gw::summary::merge_all(g);

  gw::Session session(g, {.threads = flags.threads});
  gw::apps::Training training(flags, session, mnist.train);
  gw::summary::Writer train_writer = training.open_writer("train");
  gw::summary::Writer test_writer = training.open_writer("test");
  const gw::Feeds test{{x, mnist.test.column("images")}, {y, mnist.test.column("labels")}, {keep, 1}};
  while (training.next_step()) {
    // A traced step lets TensorBoard colour the graph by time and memory.
    const bool is_traced = training.step() % 100 == 0;
    gw::Profile trace;
    auto [images, labels] = training.batch();
    auto [cost, log] = session.run({{x, images}, {y, labels}, {keep, 0.9}}, loss, summaries, step,
                                   is_traced ? gw::RunOptions{.profile = &trace} : training.run_options());
    training.add_cost(cost);
    train_writer.add(log, training.step());
    if (is_traced) train_writer.profile(trace, training.step());
    if (training.step() % 10 == 0) test_writer.add(session.run(test, summaries), training.step());
  }
  training.report_accuracy(session.run(test, accuracy).item<double>());
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{
      "mnist_summaries", "Trains a two-layer network on MNIST, with many summaries.", {.steps = 1000}};
  return gw::apps::run_demo(argc, argv, demo, train);
}
