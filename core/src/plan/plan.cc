#include "plan/passes.h"

namespace gradweave::plan {

std::shared_ptr<const Plan> make_plan(const detail::GraphState& graph, const Request& request,
                                      const SessionOptions& options, SessionStore& store) {
  Selection selection = prune(graph, request);
  if (std::optional<Stage> stage = first_stage(graph, request, selection)) {
    auto plan = std::make_shared<Plan>(
        *make_plan(graph, {request.feeds, request.fed, stage->fetches, stage->targets}, options, store));
    plan->stage = std::move(stage);
    return plan;
  }
  selection.fold_reals = !options.check_numerics;
  Program program;
  bind(graph, request, selection, Versions(graph, selection), program);
  if (options.rewrite) {
    merge_duplicates(program);
    rewrite(program, options.precision);
  }
  const std::vector<Step*> steps = keep_old_values(program, order(program));

  auto plan = std::make_shared<Plan>(lay_out(graph, request, steps, options.threads, store));
  for (const size_t place : selection.deciding_feeds) {
    plan->fixed_feeds.emplace_back(place, request.feeds[place].value.clone());
  }
  return plan;
}

}  // namespace gradweave::plan
