// IDX: two zero bytes, the element type, the rank, one uint32 for each dimension, and then the elements. All
// numbers are big-endian.
#include <gradweave/data/files.h>

#include "formats/arrays.h"

namespace gradweave {
namespace {

DType idx_dtype(char code) {
  switch (code) {
    case 0x08: return DType::uint8;
    case 0x09: return DType::int8;
    case 0x0B: return DType::int16;
    case 0x0C: return DType::int32;
    case 0x0D: return DType::float32;
    case 0x0E: return DType::float64;
    default: return DType::unknown;
  }
}

}  // namespace

Tensor read_idx(const std::filesystem::path& path) {
  ByteStream stream(path);
  const std::string_view head = stream.head();
  if (head.size() < 3 || head[0] != 0 || head[1] != 0 || idx_dtype(head[2]) == DType::unknown) {
    stream.reject("an IDX file");
  }
  const std::string magic = stream.read(4);
  std::vector<int64_t> dims(static_cast<unsigned char>(magic[3]));
  for (int64_t& dim : dims) dim = static_cast<int64_t>(unsigned_from(stream.read(4), std::endian::big));
  Tensor tensor = read_elements(stream, idx_dtype(magic[2]), dims, std::endian::big);
  stream.finish();
  return tensor;
}

}  // namespace gradweave
