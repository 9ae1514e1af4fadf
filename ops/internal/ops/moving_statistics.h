// How an optimizer finds the moving statistics that go with its step. The link is kept in the graph, as two
// attributes of the node that updates them, so it needs no registry and survives export and import.
#pragma once

#include <gradweave/core/node.h>

#include <set>

namespace gradweave {

/// Ties `updates` to the steps that train `parameter` with a gradient that depends on the batch's
/// `statistic`.
void tie_statistics(const std::vector<Node>& updates, const Variable& parameter, const Output& statistic);

/// The updates that go with a step that trains the variables of these `keys` by `gradients`.
std::vector<Node> statistics_updates(const std::set<std::string>& keys, const std::vector<Output>& gradients);

}  // namespace gradweave
