// Tensors and their types, to and from ONNX's messages.
#pragma once

#include <gradweave/core/op.h>
#include <gradweave/proto/onnx.pb.h>

#include "core/file.h"

namespace gradweave::onnx {

namespace pb = proto::onnx;

/// What it leaves out is unknown.
TensorInfo decode_type(const pb::TypeProto& message);

class TensorDecoder {
 public:
  /// External data lies below `folder`. Without one, there can be none.
  explicit TensorDecoder(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  /// Widens half precision, and gives no tensor for a dtype that we lack. Throws for a damaged message.
  Tensor decode(const pb::TensorProto& message);

 private:
  Tensor read_external(const pb::TensorProto& message, DType dtype, const Shape& shape, uint64_t bytes);

  std::optional<std::filesystem::path> folder_;
  /// Of each external file, the bytes that no tensor has taken yet; and all that was taken beyond them.
  std::map<std::filesystem::path, uint64_t> unread_;
  uint64_t repeated_bytes_ = 0;
};

void encode_tensor(const Tensor& tensor, pb::TensorProto& message);

}  // namespace gradweave::onnx
