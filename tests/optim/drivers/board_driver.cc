// Trains a function model of three equal residual blocks for a few steps, with a watch.
//
//   board_driver LOGDIR
#include <gradweave/gradweave.h>

namespace gw = gradweave;

static gw::Output block(const gw::Output& x) {
  return x + gw::Chain({gw::Dense(8), gw::relu, gw::Dense(4)}, "body")(x);
}

int main(int, char** argv) {
  gw::Model model({4}, [](gw::Output x) {
    for (const char* name : {"first", "second", "third"}) x = gw::Lambda(block, name)(x);
    return gw::Dense(1)(x);
  });
  model.compile(gw::Adam(), gw::loss::mean_squared_error());
  const gw::Dataset data{{"x", gw::Tensor::of<float>({2, 4}, {1, 2, 3, 4, 4, 3, 2, 1})},
                         {"y", gw::Tensor::of<float>({2}, {0, 1})}};
  model.fit(data, {.epochs = 2, .logdir = argv[1], .verbose = false, .watch = true});
}
