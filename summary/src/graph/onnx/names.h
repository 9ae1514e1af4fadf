// ONNX's names may be any text, and the graph's may not.
#pragma once

#include <gradweave/proto/onnx.pb.h>

namespace gradweave::onnx {

/// The nearest name that a node may have. It is never empty.
std::string valid_name(std::string_view name);
/// The same with a scope for each module: "layer1.0.conv1.weight" gives "layer1/0/conv1/weight".
std::string module_path(std::string_view name);
/// The scope for what the node is lowered to, by its name or by the module that PyTorch has noted.
std::string scope_of(const proto::onnx::NodeProto& node);

}  // namespace gradweave::onnx
