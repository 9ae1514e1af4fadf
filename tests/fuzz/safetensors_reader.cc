#include <gradweave/summary.h>

#include "mutations.h"

namespace fuzz {
namespace {

Files safetensors_seeds() {
  const gw::Tensor values = gw::Tensor::of<float>({2, 3}, {1, 0, 3, 4, 5, 6});
  Files files;
  for (const gw::DType dtype :
       {gw::DType::float32, gw::DType::bfloat16, gw::DType::boolean, gw::DType::int64}) {
    gw::write_safetensors(
        scratch_path("seed.safetensors"),
        {{"a.weight", values.cast(dtype)}, {"b", gw::Tensor(dtype, {40, 1})}, {"c", gw::Tensor(dtype, {0})}});
    files.push_back(content_of(scratch_path("seed.safetensors")));
  }
  return files;
}

void read_safetensors(std::string_view bytes) {
  const gw::Checkpoint checkpoint(scratch_file("model.safetensors", bytes));
  for (const gw::CheckpointEntry& entry : checkpoint.entries()) use(checkpoint.read(entry.key));
}

/// Puts another number in the header.
std::optional<std::string> mutate_safetensors(std::string_view bytes, Random& random) {
  uint64_t length = 0;
  if (bytes.size() < sizeof length) return std::nullopt;
  bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length == 0 || length > bytes.size() - sizeof length) return std::nullopt;
  std::string header(bytes.substr(sizeof length, length));
  const std::string_view data = bytes.substr(sizeof length + length);
  const size_t digit = header.find_first_of("0123456789", below(length, random));
  if (digit != std::string::npos)
    header.replace(digit, 1, std::to_string(odd_integer(header[digit] - '0', random)));
  length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + std::string(data);
}

}  // namespace

const Reader safetensors_reader{"safetensors", safetensors_seeds, read_safetensors, mutate_safetensors};

}  // namespace fuzz
