#pragma once

#include <gradweave/summary/graph_file.h>

namespace gradweave {

inline constexpr const char* saved_model_file = "saved_model.pb";

/// It begins with the version of its schema, which is 1.
inline bool looks_like_saved_model(std::string_view bytes) { return bytes.starts_with("\x08\x01\x12"); }

/// One signature. Its variables start at their values in `folder`; without one, they have none.
Graph import_saved_model(std::string_view bytes, const std::optional<std::filesystem::path>& folder,
                         const ImportOptions& options);

}  // namespace gradweave
