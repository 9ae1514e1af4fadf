// Trains behind a BatchNorm on a table of numbers whose classes are in the column "state". Prints the
// accuracy.
//
//   table_driver TABLE.csv SEED
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int, char** arguments) {
  const uint64_t seed = std::stoull(arguments[2]);
  const gw::Table table = gw::read_csv(arguments[1]);
  const gw::Classes states = table.classes("state");
  const gw::Tensor x = table.columns(table.names_except({"state"}));
  const auto [train, validation] = gw::Dataset{{"x", x}, {"y", states.labels}}.split(0.2, seed);

  gw::Sequential model({x.shape()[1]},
                       {gw::BatchNorm(), gw::Dense(32, {.activation = gw::relu}),
                        gw::Dense(std::ssize(states.names), {.activation = gw::softmax})},
                       {.seed = seed});
  model.compile(gw::Adam({.learning_rate = 0.01}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  model.fit(train,
            {.epochs = 50, .validation = validation, .patience = 5, .keep_best = true, .verbose = false});
  std::cout << model.evaluate(validation).at("accuracy") << '\n';
}
