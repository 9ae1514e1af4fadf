// Exports ops that TensorFlow has no kernel for as FOLDER/graph.pb, and writes what they give here as
// NAME.npy. With --output-names, it prints what a function calls the first output of each op.
#include <gradweave/gradweave.h>

#include <iostream>

#include "graph/tensorflow/control/output_names.h"

namespace gw = gradweave;

int main(int, char** arguments) {
  const std::filesystem::path folder = arguments[1];
  if (folder == "--output-names") {
    for (const gw::OpDef* op : gw::builtin_ops())
      std::cout << op->type << ' ' << gw::tf::name_of_output(op->type, 0) << '\n';
    return 0;
  }
  const gw::Graph g;
  gw::Random random(1);
  const auto noise = [&](const gw::Shape& shape) {
    gw::Tensor values(gw::DType::float32, shape);
    for (float& value : values.values<float>()) value = static_cast<float>(random.normal());
    return gw::constant(g, values);
  };
  const gw::Output x = noise({2, 9, 8, 3}), filter = noise({3, 2, 3, 2});
  const gw::Output y = gw::depthwise_conv2d(x, filter, {.dilations = {2, 3}});
  const gw::Output bytes = gw::constant(g, gw::Tensor::of<uint8_t>({4}, {0, 1, 128, 255}));
  const std::map<std::string, gw::Output> results{{"y", y},
                                                  {"dx", gw::gradient(gw::sin(y), x)},
                                                  {"dfilter", gw::gradient(gw::sin(y), filter)},
                                                  {"size", gw::abs(bytes)},
                                                  {"opposite", -bytes},
                                                  {"signs", gw::sign(bytes)},
                                                  {"distance", gw::squared_difference(bytes, 30)}};
  for (const auto& [name, result] : results)
    gw::write_npy(folder / (name + ".npy"), gw::Session(g).run(gw::identity(result, name)));
  gw::export_graph(g, folder / "graph.pb");
}
