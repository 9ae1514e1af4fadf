// What we compose of many nodes, in the forms that ONNX Runtime has one kernel for. Each of these writes
// nothing unless the node ends its pattern.
#pragma once

#include "graph/onnx/export/writer.h"
#include "ops/identity.h"
#include "ops/levels.h"

namespace gradweave::onnx {

/// Layer norm, GELU, an LSTM, quantising or dequantising.
AllWritten write_composite(ModelWriter& writer, const Node& node);
AllWritten write_lstm(ModelWriter& writer, const Node& node);
AllWritten write_quantization(ModelWriter& writer, const Node& node);

/// An input of the node that gives `result`, if that is of this type; else no tensor.
inline Output operand(const Output& result, std::string_view type, int input) {
  return result && is_op(result.node(), {type}) ? result.node().input(input) : Output();
}

}  // namespace gradweave::onnx
