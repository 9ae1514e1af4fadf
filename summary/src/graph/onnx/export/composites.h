// What we compose of many nodes, in the forms that ONNX Runtime has one kernel for. Each of these writes
// nothing unless the node ends its pattern.
#pragma once

#include "graph/onnx/export/writer.h"
#include "graph/queries.h"
#include "ops/levels.h"

namespace gradweave::onnx {

/// Layer norm, GELU, an LSTM, quantising or dequantising.
AllWritten write_composite(ModelWriter& writer, const Node& node);
AllWritten write_lstm(ModelWriter& writer, const Node& node);
AllWritten write_quantization(ModelWriter& writer, const Node& node);

}  // namespace gradweave::onnx
