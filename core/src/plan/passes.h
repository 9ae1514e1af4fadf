// The planner's passes, in the order in which they run. Each is about linear in the nodes that the run
// needs, and none is recursive.
#pragma once

#include <unordered_set>

#include "core/program.h"
#include "plan/plan.h"

namespace gradweave::plan {

/// A value that is folded lives in its plan. Larger reals are left to be steady values, which plans share.
inline constexpr int64_t largest_folded_constant = 16'384;

/// Whether a constant is worth comparing with others. Larger ones are seldom equal.
inline bool is_small(const Tensor& constant) {
  return constant.dtype() != DType::string && constant.byte_size() <= 256;
}

inline bool is_pure(const OpDef& op) { return op.kind == OpKind::pure || op.kind == OpKind::rearranges; }

struct Selection {
  /// The nodes that the run needs, inputs first.
  std::vector<int> nodes;
  /// The place of each fed tensor in the call.
  std::map<detail::Edge, size_t> feeds;
  /// The nodes and feeds whose values decide a shape.
  std::unordered_set<int> deciding_nodes;
  std::unordered_set<size_t> deciding_feeds;
  /// The targets, with each NoOp replaced by what it groups.
  std::vector<int> targets;
};

/// Throws unless each feed has its tensor's dtype and shape.
void check_feeds(const detail::GraphState& graph, const Request& request);

/// Finds what the fetches and targets need.
Selection prune(const detail::GraphState& graph, const Request& request);

/// Whether the node is a loop, a branch, or an op that has only a shape rule, which needs its inputs' values.
bool can_run_between_stages(const detail::NodeRecord& node);

/// What has to be computed before the rest can be planned, or nothing if one plan will do.
std::optional<Stage> first_stage(const detail::GraphState& graph, const Request& request,
                                 const Selection& selection);

/// Which writes each node comes after.
class Versions {
 public:
  Versions(const detail::GraphState& graph, const Selection& selection);

  /// The last write of `variable` among the node and its ancestors, or -1.
  int last_write(int node, int variable) const;
  /// The same among the ancestors alone.
  int last_write_before(int node, int variable) const;
  /// The last write of any variable among the ancestors, or -1.
  int any_write_before(int node) const;

 private:
  /// A binary tree over the bits of the variables' ids. Trees share all that they have in common, so a chain
  /// of writes does not take quadratic memory.
  struct Tree;
  using Writes = std::shared_ptr<const Tree>;

  Writes single(int variable, int write) const;
  static Writes joined(const Writes& a, const Writes& b);
  int find(const std::unordered_map<int, Writes>& table, int node, int variable) const;

  int depth_;
  std::unordered_map<int, Writes> before_;
  std::unordered_map<int, Writes> through_;
};

std::shared_ptr<Outline> make_outline(const detail::GraphState& graph, const Request& request);

/// Makes the steps: infers every shape from the feeds', folds constants, sees through views, and makes one
/// step of pure nodes that compute the same.
void bind(const Outline& outline, std::span<const Feed> feeds, const SessionOptions& options,
          Program& program);

/// Runs the ops' hooks.
void rewrite(Program& program, Precision precision, SessionStore& store);

/// Whether the step only cuts a part of a plan's own size out of a constant or a variable, such as the first
/// rows of a table of positions. That is neither folded nor kept, or each plan would hold a copy.
bool is_excerpt(const Step& step);

/// Puts one step in the place of each steady value that the rest of the run computes with, and has the store
/// keep its result. `steps` are in order, and classified.
void keep_steady_values(Program& program, const std::vector<Step*>& steps, SessionStore& store);

/// The living steps, inputs first and writes as late as can be. Renumbers their positions.
std::vector<Step*> order(Program& program);

/// Copies the old value of a variable wherever it is read after being overwritten.
std::vector<Step*> keep_old_values(Program& program, const std::vector<Step*>& steps);

/// Sets up the kernels, or takes them from the steps, and gives each value its place.
Plan lay_out(const detail::GraphState& graph, size_t feed_count, const std::vector<Step*>& steps, int threads,
             SessionStore& store);

}  // namespace gradweave::plan
