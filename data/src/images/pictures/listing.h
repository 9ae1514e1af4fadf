// Finds the files of a set of pictures, in an order that depends on their names alone.
#pragma once

#include <gradweave/data/pictures.h>

namespace gradweave {

struct PictureFiles {
  std::string picture;
  /// Empty in a folder of classes.
  std::string mask = {};
  int32_t label = 0;
};

struct PictureListing {
  std::vector<PictureFiles> rows;
  std::vector<std::string> classes;
};

/// Neither gives an empty listing.
PictureListing list_classes(const std::filesystem::path& folder, const PictureOptions& options);
PictureListing list_pairs(const std::filesystem::path& pictures, const std::filesystem::path& masks,
                          const PictureOptions& options);

}  // namespace gradweave
