// A variational autoencoder for MNIST or Fashion-MNIST. It prints its loss on the test set, in nats for each
// picture, and writes 64 pictures that it makes up to samples.npy.
//
//   vae [DATA [SEED [EPOCHS]]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

constexpr int64_t code_size = 16;

/// Draws a code from the distribution that `x` describes, and adds its distance from the standard normal.
static gw::Output sample_code(const gw::Output& x) {
  const gw::Output mean = gw::Dense(code_size, {}, "mean")(x);
  const gw::Output log_variance = gw::Dense(code_size, {}, "log_variance")(x);
  gw::add_loss(0.5 * gw::reduce_sum(gw::square(mean) + gw::exp(log_variance) - log_variance - 1, -1));
  return mean + gw::exp(0.5 * log_variance) * gw::random_normal(x.graph(), gw::shape_of(mean));
}

int main(int argc, char** argv) try {
  const gw::ImageSet data =
      gw::read_images(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist", {.flatten = true});
  const int64_t pixels = data.image_shape.size();
  const uint64_t seed = argc > 2 ? std::atoi(argv[2]) : 0;

  const gw::Chain decoder({gw::Dense(256), gw::relu, gw::Dense(pixels), gw::sigmoid}, "decoder");
  gw::Sequential model({pixels}, {gw::Dense(256), gw::relu, sample_code, decoder}, {.seed = seed});
  // The loss is a mean over pixels, and the bound needs their sum.
  model.compile_outputs(gw::Adam(), {{.loss = gw::loss::binary_cross_entropy(), .weight = 1.0 * pixels}});
  model.fit(data.train.select({"images", "images"}),
            {.epochs = argc > 3 ? std::atoi(argv[3]) : 3, .batch_size = 128});

  gw::write_npy("samples.npy",
                model.session().run(decoder(gw::random_normal(model.graph(), {64, code_size}))));
  std::cout << "Loss: " << model.evaluate(data.test.select({"images", "images"})).at("loss") << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
