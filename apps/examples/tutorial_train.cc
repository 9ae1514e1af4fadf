#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main() try {
  const gw::Table table = gw::read_csv("pumps.csv");
  const gw::Classes states = table.classes("state");
  const gw::Dataset all{{"x", table.columns({"temperature", "vibration"})}, {"y", states.labels}};
  const auto [train, validation] = all.split(0.2);

  gw::Sequential model({2}, {gw::BatchNorm(), gw::Dense(32, {.activation = gw::relu}),
                             gw::Dense(std::ssize(states.names), {.activation = gw::softmax})});
  model.compile(gw::Adam({.learning_rate = 0.01}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  model.fit(
      train,
      {.epochs = 50, .validation = validation, .logdir = "runs/pumps", .patience = 5, .keep_best = true});

  std::cout << "Accuracy: " << model.evaluate(validation).at("accuracy") << '\n';
  gw::export_graph(model.freeze(), "pumps.pb");
  gw::write_npy("states.npy", gw::Tensor::of({states.names.size()}, states.names));
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
