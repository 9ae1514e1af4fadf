#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main() try {
  const gw::Model model = gw::Model::from_frozen(gw::import_graph("titanic.pb"));
  const gw::Tensor chances = model.predict(gw::read_csv("passengers.csv").dataset());
  for (const float chance : chances.values<float>()) std::cout << (chance > 0.5 ? "survives\n" : "dies\n");
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
