#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main() try {
  const auto [train, validation] = gw::read_csv("titanic.csv").dataset().split(0.2);
  const gw::Encoder encoder(train, {.targets = {"survived"}, .ignore = {"name"}});

  gw::Sequential model(encoder, {gw::Dense(16, {.activation = gw::relu}), gw::Dense(1), gw::sigmoid});
  model.compile(gw::Adam({.learning_rate = 0.01}), gw::loss::binary_cross_entropy(),
                {gw::metric::accuracy(), gw::metric::auc()});
  model.fit(
      train,
      {.epochs = 50, .validation = validation, .logdir = "runs/titanic", .patience = 5, .keep_best = true});

  std::cout << "AUC: " << model.evaluate(validation).at("auc") << '\n';
  gw::export_graph(model.freeze(), "titanic.pb");
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
