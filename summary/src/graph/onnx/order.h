#pragma once

#include <gradweave/proto/onnx.pb.h>

namespace gradweave::onnx {

using NodeList = google::protobuf::RepeatedPtrField<proto::onnx::NodeProto>;

/// Its inputs, and what its subgraphs take from outside.
std::vector<std::string_view> names_read_by(const proto::onnx::NodeProto& node);

/// Each node after those that it or its subgraphs read, which not every exporter sees to. Throws for a cycle.
std::vector<const proto::onnx::NodeProto*> in_order(const NodeList& nodes);

}  // namespace gradweave::onnx
