#pragma once

#include "core/control.h"
#include "plan/plan.h"

namespace gradweave {

/// One run that takes several plans: its stages, and those of the bodies of its loops and branches.
class StagedRun {
 public:
  using Planner = std::function<std::shared_ptr<const plan::Plan>(const plan::Request&)>;
  using Runner = std::function<void(const plan::Plan&, std::span<const Feed>, std::span<Tensor> results)>;

  StagedRun(const detail::GraphState& graph, Planner planner, Runner runner)
      : graph_(graph), planner_(std::move(planner)), runner_(std::move(runner)) {}

  /// The values of the request's fetches.
  std::vector<Tensor> run(plan::Request request);

 private:
  /// The feeds of a body.
  struct Body {
    void feed(detail::Edge edge, Tensor value);
    std::vector<detail::Edge> fed;
    Feeds feeds;
  };

  /// Goes on from the request's first plan.
  std::vector<Tensor> run_from(std::shared_ptr<const plan::Plan> plan, plan::Request request);
  std::vector<Tensor> call(const detail::NodeRecord& node, std::vector<Tensor> inputs,
                           std::span<const int> wanted);
  std::vector<Tensor> loop(const detail::NodeRecord& node, const ControlLayout& layout,
                           std::vector<Tensor> inputs, Body body, std::span<const int> wanted);

  const detail::GraphState& graph_;
  Planner planner_;
  Runner runner_;
  int depth_ = 0;
  int64_t loop_steps_ = 0;
};

}  // namespace gradweave
