// Shapes and tensors to and from their messages. The readers throw on a message that contradicts itself.
#pragma once

#include <gradweave/core/tensor.h>
#include <gradweave/proto/tensor.pb.h>

namespace gradweave {

inline proto::DataType encode_dtype(DType dtype) { return static_cast<proto::DataType>(dtype); }
inline DType decode_dtype(int number) { return static_cast<DType>(number); }

void encode_shape(const Shape& shape, proto::TensorShapeProto& message);
Shape decode_shape(const proto::TensorShapeProto& message);

void encode_tensor(const Tensor& tensor, proto::TensorProto& message);
/// Gives no tensor for a dtype that a Tensor cannot hold. A short list of values repeats its last one, so a
/// few bytes can claim terabytes: what that adds is added to `repeated_bytes`, the file's total so far.
Tensor decode_tensor(const proto::TensorProto& message, int64_t& repeated_bytes);

/// Makes each element of a bool tensor that was read as bytes 0 or 1, as C++ requires.
void normalize_bools(Tensor& tensor);

}  // namespace gradweave
