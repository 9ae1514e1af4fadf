#pragma once

#include <filesystem>

namespace gradweave {

/// The file below `folder` that holds the "images" or "labels" of the "train" or "test" part. Names such as
/// `t10k-images-idx3-ubyte.gz`, `T10K-IMAGES.IDX3-UBYTE` and `emnist-digits-test-images-idx3-ubyte` all
/// count. The nearest wins. It is an error if there is none, or if several different ones are equally near.
std::filesystem::path find_idx_file(const std::filesystem::path& folder, std::string_view part,
                                    std::string_view content);

}  // namespace gradweave
