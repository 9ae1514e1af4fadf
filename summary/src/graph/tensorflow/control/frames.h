#pragma once

#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// Brings the loops and branches of TensorFlow 1 into the form of bodies.h. Each Merge that ends a branch,
/// and each Exit, keeps its name and its value. What is wired in another way than by `tf.cond` or
/// `tf.while_loop` stays as it is.
void raise_frames(proto::GraphDef& graph);

}  // namespace gradweave
