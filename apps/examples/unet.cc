// A U-Net that gives each pixel one of CLASSES classes. MASKS has a PNG of class numbers for each of
// PICTURES.
//
//   unet PICTURES MASKS CLASSES [SEED]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

static gw::Chain convolutions(int64_t filters, std::string_view name) {
  const auto one = [&] {
    return gw::Chain({gw::Conv2D(filters, 3, {.bias = false}), gw::BatchNorm({.momentum = 0.9}), gw::relu});
  };
  return gw::Chain({one(), one()}, name);
}

/// Goes down to half the size and up again, `depth` times over, and joins the result with what it came from.
static gw::Output level(const gw::Output& x, int64_t filters, int depth) {
  const gw::Scope scope = x.graph().scope("level");
  gw::Output fine = convolutions(filters, "down")(x);
  if (depth == 0) return fine;
  const gw::Output coarse = level(gw::max_pool(fine), 2 * filters, depth - 1);
  return convolutions(filters,
                      "up")(gw::concat({fine, gw::Conv2DTranspose(filters, 2, {.strides = 2})(coarse)}, 3));
}

int main(int argc, char** argv) try {
  if (argc < 4) throw gw::Error("usage: unet PICTURES MASKS CLASSES [SEED]");
  const gw::PictureSet set = gw::read_pictures_with_masks(argv[1], argv[2], {.height = 48, .width = 48});
  const int64_t classes = std::stoi(argv[3]), epochs = 6;
  const int64_t cut = set.data.size() * 4 / 5, batch_size = 8;

  gw::Sequential model(set.image_shape,
                       {[](const gw::Output& x) { return level(x, 8, 3); }, gw::Conv2D(classes, 1)},
                       {.seed = argc > 4 ? std::stoull(argv[4]) : 0});
  const gw::Output rate =
      gw::cosine_decay(model.global_step(), {.rate = 5e-3, .steps = epochs * cut / batch_size + 1});
  model.compile(gw::Adam({.learning_rate = rate}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::iou()});
  model.fit(set.data.rows(0, cut), {.epochs = epochs, .batch_size = batch_size});
  std::cout << "IoU: " << model.evaluate(set.data.rows(cut, set.data.size())).at("iou") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
