#include "readers.h"

#include <gradweave/core/tensor.h>

#include <fstream>
#include <sstream>

#include "temp_folder.h"

namespace fuzz {

std::filesystem::path scratch_path(std::string_view name) {
  static const TempFolder folder;
  return folder / name;
}

std::filesystem::path scratch_file(std::string_view name, std::string_view bytes) {
  std::ofstream(scratch_path(name), std::ios::binary) << bytes;
  return scratch_path(name);
}

std::string content_of(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void use(const gw::Tensor& tensor) {
  require(tensor.clone().shape() == tensor.shape(), "a tensor can be copied");
  if (tensor.dtype() != gw::DType::string) succeeds([&] { tensor.cast(gw::DType::uint8); });
  if (tensor.shape().rank() < 3) require(!to_string(tensor).empty(), "a tensor can be printed");
}

void require(bool holds, const std::string& promise) {
  if (!holds) throw std::logic_error("broken promise: " + promise);
}

}  // namespace fuzz
