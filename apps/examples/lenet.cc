// LeNet on MNIST, with its graph, its cost and its weights in TensorBoard, and a checkpoint at the end.
//
//   lenet [DATA [LOGDIR]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

static gw::Output weights(const gw::Graph& g, const gw::Shape& shape) {
  auto values = gw::variable(g, "weights", shape, gw::init::he_normal());
  gw::summary::histogram("weights", values);
  return values;
}

static gw::Output add_bias(const gw::Output& x) {
  return gw::bias_add(x, gw::variable(x.graph(), "bias", {x.shape()[-1]}, gw::init::zeros()));
}

static gw::Output convolve_and_pool(const gw::Output& x, int64_t filters) {
  return gw::max_pool(gw::relu(add_bias(gw::conv2d(x, weights(x.graph(), {5, 5, x.shape()[3], filters})))));
}

static gw::Output dense(const gw::Output& x, int64_t units) {
  return add_bias(gw::matmul(x, weights(x.graph(), {x.shape()[1], units})));
}

int main(int argc, char** argv) try {
  const gw::ImageSet mnist =
      gw::read_images(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist", {.one_hot = true});
  const gw::Graph g;
  auto x = gw::placeholder(g, "input", {gw::any, 28, 28, 1});
  auto y = gw::placeholder(g, "labels", {gw::any, 10});
  auto conv1 = g.scoped("conv1", [&] { return convolve_and_pool(x, 32); });
  auto conv2 = g.scoped("conv2", [&] { return convolve_and_pool(conv1, 64); });
  auto hidden = g.scoped("hidden", [&] {
    return gw::relu(dense(gw::reshape(conv2, {-1, 7 * 7 * 64}), 1024));
  });
  auto logits = g.scoped("logits", [&] { return dense(hidden, 10); });
  auto histograms = gw::summary::merge_all(g);

  auto cost = g.scoped("cost", [&] { return gw::reduce_mean(gw::softmax_cross_entropy(logits, y)); });
  auto train = g.scoped("train", [&] { return gw::Adam().minimize(cost); });
  auto hits = g.scoped("hits", [&] {
    return gw::reduce_sum(gw::cast(gw::equal(gw::argmax(logits), gw::argmax(y)), gw::DType::int32));
  });
  auto cost_summary = gw::summary::scalar("cross_entropy", cost);

  gw::Session session(g);
  gw::summary::Writer writer(argc > 2 ? argv[2] : "runs/lenet", g);
  auto batches = mnist.train.batches({.size = 100});
  for (int64_t step = 1; step <= 300; ++step) {
    auto [images, labels] = batches.next_batch();
    writer.add(session.run({{x, images}, {y, labels}}, cost_summary, train), step);
    if (step % 25 == 0) writer.add(session.run(histograms), step);
  }
  gw::Saver(session, writer.folder()).save({.step = 300}, {writer});

  double right = 0;
  for (auto [images, labels] : mnist.test.batches({.size = 100})) {
    right += session.run({{x, images}, {y, labels}}, hits).item<double>();
  }
  std::cout << "Accuracy: " << right / mnist.test.size() << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
