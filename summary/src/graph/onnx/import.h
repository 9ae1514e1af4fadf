#pragma once

#include <gradweave/summary/graph_file.h>

#include "wire/messages.h"

namespace gradweave::onnx {

/// A model begins with its IR version, where a GraphDef has a node and a SavedModel has the number 1.
inline bool looks_like_model(std::string_view bytes) {
  return bytes.size() > 1 && bytes[0] == '\x08' && bytes[1] != 1;
}

/// External data lies below `folder`.
Graph import_model(const BinaryParser& parse, const std::optional<std::filesystem::path>& folder,
                   const ImportOptions& options);

}  // namespace gradweave::onnx
