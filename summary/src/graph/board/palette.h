// TensorBoard gives equal scopes one colour, but takes two for equal only if it has dealt with the scopes in
// them before. In Chromium it goes through the kinds of scope in the order in which the file first has them,
// which is from the outside in. So no two scopes that hold another, be it only a variable, get one colour.
//
// The palette is a scope at the start of the file, with one copy of each such inner scope, innermost first.
// Nothing reads it, TensorBoard draws it at the side, and TensorFlow can still import the graph.
#pragma once

#include <gradweave/core/node.h>
#include <gradweave/proto/graph.pb.h>

#include <functional>

namespace gradweave {

/// The tensor that an input in the message names, or none.
using TensorFinder = std::function<Output(const std::string& input)>;

/// Adds nothing if no scope needs it.
void add_palette(proto::GraphDef& message, const TensorFinder& find);
void remove_palette(proto::GraphDef& message);

}  // namespace gradweave
