// Reads a data file and writes what it held as .npy files.
//
//   data_driver npy FILE FOLDER | npz FILE FOLDER | images PATH FOLDER
#include <gradweave/data.h>

#include <iostream>

namespace gw = gradweave;

static std::map<std::string, gw::Tensor> read(std::string_view kind, const std::filesystem::path& path) {
  if (kind == "npy") return {{"array", gw::read_npy(path)}};
  if (kind == "npz") return gw::read_npz(path);
  const gw::ImageSet set = gw::read_images(path);
  return {{"x_train", set.train.column("images")},
          {"y_train", set.train.column("labels")},
          {"x_test", set.test.column("images")},
          {"y_test", set.test.column("labels")}};
}

int main(int count, char** arguments) try {
  if (count != 4) return 2;
  for (const auto& [name, values] : read(arguments[1], arguments[2])) {
    gw::write_npy(std::filesystem::path(arguments[3]) / (name + ".npy"), values);
  }
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
