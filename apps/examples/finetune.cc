// Teaches an ONNX model the last five classes of Fashion-MNIST from 300 pictures. The model takes
// [batch, 1, 28, 28], and its tensor FEATURES is what the new head reads.
//
//   finetune MODEL.onnx FEATURES OUT.onnx [FROZEN_EPOCHS [DATA]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

static gw::Dataset last_five_classes(const gw::Dataset& all) {
  const gw::Graph g;
  const gw::Output images = gw::constant(g, all.column(all.names()[0])),
                   labels = gw::constant(g, all.column(all.names()[1]));
  const gw::Output is_wanted = gw::greater_equal(labels, 5);
  const auto [x, y] = gw::Session(g).run(gw::reshape(gw::boolean_mask(images, is_wanted), {-1, 1, 28, 28}),
                                         gw::boolean_mask(labels, is_wanted) - 5);
  return {{"images", x}, {"labels", y}};
}

int main(int argc, char** argv) try {
  if (argc < 4) throw gw::Error("usage: finetune MODEL.onnx FEATURES OUT.onnx [FROZEN_EPOCHS [DATA]]");
  const gw::ImageSet data = gw::read_images(argc > 5 ? argv[5] : "/usr/share/datasets/fashion-mnist");
  const gw::Dataset train = last_five_classes(data.train.rows(0, 1000)).rows(0, 300);
  const int64_t epochs = 6, frozen_epochs = argc > 4 ? std::atoi(argv[4]) : 2;

  const gw::Pretrained backbone(argv[1], {.output = argv[2]});
  gw::Sequential model({1, 28, 28}, {backbone, gw::Dense(5)});
  const auto fit = [&](bool is_thawed, double rate, int64_t count) {
    backbone.set_trainable(is_thawed);
    model.compile(gw::Adam({.learning_rate = rate}),
                  gw::loss::sparse_categorical_cross_entropy({.from_logits = true}),
                  {gw::metric::accuracy()});
    if (count > 0) model.fit(train, {.epochs = count});
  };
  fit(false, 1e-2, frozen_epochs);
  fit(true, 1e-3, epochs - frozen_epochs);
  gw::export_graph(model.freeze(), argv[3]);
  std::cout << "Accuracy: " << model.evaluate(last_five_classes(data.test)).at("accuracy") << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
