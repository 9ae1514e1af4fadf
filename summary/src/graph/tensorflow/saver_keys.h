#pragma once

#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// A Saver of TensorFlow's may restore a variable from another key than its name, or from a slice. This reads
/// that off the Saver's nodes and notes it on the variables, for `restore`. It follows `translate_dialects`.
void mark_saved_keys(proto::MetaGraphDef& message);

}  // namespace gradweave
