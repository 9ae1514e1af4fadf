#pragma once

#include <gradweave/core/session.h>

#include <optional>

namespace gradweave {

struct NonFiniteSource {
  Node node;
  /// A sentence with the node, what it gave, and the range of each input.
  std::string description;
};

/// Finds the node that made the NaN or Inf which reaches a check or a write on the way to `targets`, or one
/// of them. Values that do no harm, such as a mask's, are passed over. It computes on a copy of the session's
/// state, and runs nothing that is stateful, so one rank may call it alone.
std::optional<NonFiniteSource> trace_non_finite(Session& session, std::span<const Feed> feeds,
                                                const std::vector<Node>& targets);

}  // namespace gradweave
