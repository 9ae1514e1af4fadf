#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/core/profile.h>

namespace gradweave::summary {

/// A serialized RunMetadata. `graph` tells which nodes took part without a kernel of their own.
std::string encode_profile(const Profile& profile, const Graph& graph, double start_time);

}  // namespace gradweave::summary
