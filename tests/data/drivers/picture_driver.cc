// Writes a picture, or the masks of a set, as an .npy file. A height and a width of 0 keep the size.
//
//   picture_driver OUT.npy CHANNELS HEIGHT WIDTH stretch|crop FILE | ... PICTURES MASKS [MASK_VALUE...]
#include <gradweave/data.h>

#include <iostream>

namespace gw = gradweave;

int main(int count, char** arguments) try {
  if (count < 7) return 2;
  gw::PictureOptions options{.height = std::stoi(arguments[3]),
                             .width = std::stoi(arguments[4]),
                             .channels = std::stoi(arguments[2]),
                             .crop = arguments[5] == std::string_view("crop")};
  for (int index = 8; index < count; ++index) options.mask_values.push_back(std::stoi(arguments[index]));
  gw::write_npy(arguments[1],
                count == 7
                    ? gw::read_picture(arguments[6], options)
                    : gw::read_pictures_with_masks(arguments[6], arguments[7], options).data.column("masks"));
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
