#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

using NewNames = std::map<std::string, std::string, std::less<>>;

/// The nodes that are drawn under another name than their own:
///  - A variable whose key has a scope's former name is drawn in that scope all the same.
///  - Of an imported model, a scope around all its layers is left out, and a crowd of scopes that work out
///    masks and sizes is gathered in one.
NewNames names_on_board(const Graph& graph);

}  // namespace gradweave
