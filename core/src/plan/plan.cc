#include "plan/outline.h"

namespace gradweave::plan {

std::shared_ptr<const Plan> make_plan(const detail::GraphState& graph, const Request& request,
                                      const SessionOptions& options, SessionStore& store,
                                      std::shared_ptr<const Outline> outline) {
  check_feeds(graph, request);
  if (!outline) outline = make_outline(graph, request);
  Program program;
  plan::bind(*outline, request.feeds, options, program);
  if (options.rewrite) rewrite(program, options.precision, store);
  const std::vector<Step*> steps = keep_old_values(program, order(program));

  auto plan = std::make_shared<Plan>(lay_out(graph, request.feeds.size(), steps, options.threads, store));
  for (const size_t place : outline->deciding_feeds) {
    plan->fixed_feeds.emplace_back(place, request.feeds[place].value.clone());
  }
  plan->stage = outline->stage ? &*outline->stage : nullptr;
  plan->outline = std::move(outline);
  return plan;
}

}  // namespace gradweave::plan
