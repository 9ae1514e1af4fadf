// What the readers of binary arrays share.
#pragma once

#include <gradweave/core/tensor.h>

#include <bit>

#include "io/byte_stream.h"

namespace gradweave {

/// An uninitialized tensor for what a header announces. Throws unless the stream may hold that much.
Tensor announced_tensor(const ByteStream& stream, DType dtype, const std::vector<int64_t>& dims,
                        uint64_t element_bytes);

/// Reads the elements that follow a header.
Tensor read_elements(ByteStream& stream, DType dtype, const std::vector<int64_t>& dims, std::endian order);

uint64_t unsigned_from(std::string_view bytes, std::endian order);

/// Reads one .npy file from start to end.
Tensor read_npy(ByteStream& stream);

}  // namespace gradweave
