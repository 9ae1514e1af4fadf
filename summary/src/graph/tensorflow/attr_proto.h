// Attributes to and from their messages.
#pragma once

#include <gradweave/core/attrs.h>
#include <gradweave/proto/graph.pb.h>

namespace gradweave {

void encode_attr(const Attr& attr, proto::AttrValue& message);
/// `repeated_bytes` is as for `decode_tensor`.
Attr decode_attr(const proto::AttrValue& message, int64_t& repeated_bytes);

/// An empty value if the node has no such attribute.
const proto::AttrValue& attr_of(const proto::NodeDef& node, std::string_view name);
/// Adds or replaces one.
void set_attr(proto::NodeDef& node, std::string_view name, const Attr& attr);
void erase_attr(proto::NodeDef& node, std::string_view name);

}  // namespace gradweave
