#pragma once

#include <gradweave/core/session.h>

namespace gradweave::command {

/// Each argument is NAME=FILE.npy, or NAME=NUMBER.
Feeds read_feeds(const Graph& graph, const std::vector<std::string>& arguments);

}  // namespace gradweave::command
