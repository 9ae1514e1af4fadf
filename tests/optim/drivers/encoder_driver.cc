// Encodes a table that has a column "text" with small vocabularies, and writes and prints each input.
//
//   encoder_driver TABLE.csv OUT_FOLDER
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  const gw::Dataset raw = gw::read_csv(arguments[1]).dataset();
  const gw::Dataset encoded =
      gw::Encoder(raw, {.texts = {"text"}, .max_categories = 3, .max_words = 6, .text_length = 4})(raw);
  for (const std::string& name : encoded.names()) {
    gw::write_npy(std::filesystem::path(arguments[2]) / (name + ".npy"), encoded.column(name));
    std::cout << encoded.column(name) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
