// Logistic regression on MNIST, with its graph and its cost in TensorBoard.
//
//   logreg [DATA [LOGDIR]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int argc, char** argv) try {
  const gw::ImageSet mnist = gw::read_images(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist",
                                             {.flatten = true, .one_hot = true});
  const gw::Graph g;
  auto x = gw::placeholder(g, "x", {gw::any, 784});
  auto y = gw::placeholder(g, "y", {gw::any, 10});
  auto weights = gw::variable(g, "weights", {784, 10}, gw::init::zeros());
  auto bias = gw::variable(g, "bias", {10}, gw::init::zeros());

  auto logits = g.scoped("model", [&] { return gw::matmul(x, weights) + bias; });
  auto cost = g.scoped("cost", [&] { return gw::reduce_mean(gw::softmax_cross_entropy(logits, y)); });
  auto train = g.scoped("train", [&] { return gw::SGD({.learning_rate = 0.1}).minimize(cost); });
  auto accuracy = g.scoped("accuracy", [&] {
    return gw::reduce_mean(gw::cast(gw::equal(gw::argmax(logits), gw::argmax(y)), gw::DType::float32));
  });
  auto cost_summary = gw::summary::scalar("cross_entropy", cost);

  gw::Session session(g);
  gw::summary::Writer writer(argc > 2 ? argv[2] : "runs/logreg", g);
  for (int64_t epoch = 0, step = 0; epoch < 10; ++epoch) {
    for (auto [images, labels] : mnist.train.batches({.size = 100})) {
      writer.add(session.run({{x, images}, {y, labels}}, cost_summary, train), ++step);
    }
  }
  const gw::Feeds test{{x, mnist.test.column("images")}, {y, mnist.test.column("labels")}};
  std::cout << "Accuracy: " << session.run(test, accuracy).item<float>() << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
