// Predicts a column of two classes from all others, which may hold numbers, words and gaps.
//
//   table_auc TRAIN.csv TEST.csv TARGET [SEED [EPOCHS]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int argc, char** argv) try {
  if (argc < 4) throw gw::Error("usage: table_auc TRAIN.csv TEST.csv TARGET [SEED [EPOCHS]]");
  const gw::Dataset train = gw::read_csv(argv[1]).dataset(), test = gw::read_csv(argv[2]).dataset();
  const uint64_t seed = argc > 4 ? std::atoi(argv[4]) : 0;

  gw::Sequential model(gw::Encoder(train, {.targets = {argv[3]}}),
                       {gw::Dense(64, {.activation = gw::relu}), gw::Dropout(0.3), gw::Dense(1), gw::sigmoid},
                       {.seed = seed});
  model.compile(gw::Adam(), gw::loss::binary_cross_entropy(), {gw::metric::auc()});
  model.fit(train, {.epochs = argc > 5 ? std::atoi(argv[5]) : 20, .batch_size = 64});
  gw::export_graph(model.freeze(), "table.pb");
  std::cout << "AUC: " << model.evaluate(test).at("auc") << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
