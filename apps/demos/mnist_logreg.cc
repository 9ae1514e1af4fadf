// Logistic regression on MNIST: the smallest model there is, and its graph in TensorBoard.
#include "support/demo.h"

namespace gw = gradweave;

static void train(const gw::apps::Flags& flags) {
  const gw::ImageSet mnist = gw::apps::load_mnist(flags);
  const int64_t pixels = mnist.image_shape.size();

  const gw::Graph g({.seed = flags.seed});
  auto x = gw::placeholder(g, "x", {gw::any, pixels});
  auto y = gw::placeholder(g, "y", {gw::any, mnist.classes});
  auto weights = gw::variable(g, "weights", {pixels, mnist.classes}, gw::init::zeros());
  auto bias = gw::variable(g, "bias", {mnist.classes}, gw::init::zeros());

  auto prediction = g.scoped("model", [&] { return gw::softmax(gw::matmul(x, weights) + bias); });
  // The log of a softmax is built as one op, so this textbook form stays finite.
  auto cost = g.scoped("cost", [&] { return -gw::reduce_sum(y * gw::log(prediction)); });
  auto step =
      g.scoped("train", [&] { return gw::SGD({.learning_rate = flags.learning_rate}).minimize(cost); });

  gw::Session session(g, {.threads = flags.threads});
  gw::apps::Training training(flags, session, mnist.train);
  gw::summary::Writer writer = training.open_writer();
  while (training.next_step()) {
    auto [images, labels] = training.batch();
    session.run({{x, images}, {y, labels}}, step, training.run_options());
    const gw::Tensor cost_after = session.run({{x, images}, {y, labels}}, cost);
    training.add_cost(cost_after);
    writer.scalar("cost", cost_after.item<double>(), training.step());
  }

  // A graph may grow while its session lives.
  auto correct = gw::equal(gw::argmax(prediction), gw::argmax(y));
  auto accuracy = gw::reduce_mean(gw::cast(correct, gw::DType::float32));
  training.report_accuracy(gw::apps::mean_over(mnist.test, session, x, y, accuracy));
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{
      "mnist_logreg", "Trains logistic regression on MNIST.", {.epochs = 10, .learning_rate = 0.01}};
  return gw::apps::run_demo(argc, argv, demo, train);
}
