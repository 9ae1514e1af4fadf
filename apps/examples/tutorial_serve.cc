#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main() try {
  const gw::Graph graph = gw::import_graph("pumps.pb");
  const gw::Output input = graph.tensor("input"), likeliest = gw::argmax(graph.tensor("output"));
  const auto states = gw::read_npy("states.npy").to_vector<std::string>();
  gw::Session session(graph);

  for (float temperature = 0, vibration = 0; std::cin >> temperature >> vibration;) {
    const gw::Tensor row = gw::Tensor::of<float>({1, 2}, {temperature, vibration});
    std::cout << states.at(session.run({{input, row}}, likeliest).item<size_t>()) << std::endl;
  }
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
