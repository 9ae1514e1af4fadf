// A small residual network for Fashion-MNIST.
//
//   fashion_resnet [DATA [LOGDIR]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

static gw::Chain conv_and_norm(int64_t filters) {
  return gw::Chain({gw::Conv2D(filters, 3, {.bias = false, .initializer = gw::init::he_normal()}),
                    gw::BatchNorm({.momentum = 0.9})});
}

class Residual : public gw::Layer {
 public:
  explicit Residual(int64_t filters)
      : Layer("residual", {}), body_({conv_and_norm(filters), gw::relu, conv_and_norm(filters)}, "body") {}
  gw::Output apply(const gw::Output& x) const override { return gw::relu(x + body_(x)); }

 private:
  gw::Chain body_;
};

int main(int argc, char** argv) try {
  const gw::ImageSet data = gw::read_images(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
  gw::Sequential model(data.image_shape,
                       {conv_and_norm(32), gw::MaxPool2D(), gw::relu, Residual(32), conv_and_norm(64),
                        gw::MaxPool2D(), gw::relu, Residual(64), gw::Flatten(), gw::Dropout(0.25),
                        gw::Dense(data.classes, {.activation = gw::softmax})});

  constexpr int64_t epochs = 5, batch_size = 128;
  const int64_t steps = epochs * (data.train.size() / batch_size + 1);
  const gw::Output rate = gw::cosine_decay(
      model.global_step(), {.rate = 4e-3, .steps = steps - steps / 10, .warm_up_steps = steps / 10});
  model.compile(gw::AdamW({.learning_rate = rate, .weight_decay = 0.05}),
                gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  model.fit(data.train, {.epochs = epochs, .batch_size = batch_size, .logdir = argc > 2 ? argv[2] : ""});
  std::cout << "Accuracy: " << model.evaluate(data.test).at("accuracy") << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
