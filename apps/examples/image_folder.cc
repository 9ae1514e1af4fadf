// Learns to tell pictures apart. TRAIN and TEST each have a subfolder of PNG or JPEG files for each class.
//
//   image_folder TRAIN TEST [SEED]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int argc, char** argv) try {
  if (argc < 3) throw gw::Error("usage: image_folder TRAIN TEST [SEED]");
  const auto train = gw::read_picture_folder(argv[1], {.height = 32, .width = 32});
  const auto test = gw::read_picture_folder(argv[2], {.height = 32, .width = 32, .classes = train.classes});
  gw::Sequential model(train.image_shape,
                       {gw::RandomFlip(), gw::Conv2D(32, 3, {.activation = gw::relu}), gw::MaxPool2D(),
                        gw::Conv2D(64, 3, {.activation = gw::relu}), gw::MaxPool2D(), gw::Flatten(),
                        gw::Dropout(0.3), gw::Dense(std::ssize(train.classes))},
                       {.seed = argc > 3 ? std::stoull(argv[3]) : 0});
  model.compile(gw::Adam(), gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  model.fit(train.data, {.epochs = 4});
  std::cout << "Accuracy: " << model.evaluate(test.data).at("accuracy") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
