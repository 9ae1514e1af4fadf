#pragma once

#include <gradweave/optim/watch.h>

namespace gradweave {

/// What `Watch` is a handle to. `fit` has it keep quiet on all ranks but one.
class Watcher : public detail::RunObserver {
 public:
  Watcher(std::optional<summary::Writer> writer, WatchOptions options, bool warns);
  ~Watcher() override;

  void observe(Session& session, const detail::RunCall& call, const std::function<void()>& execute) override;

 private:
  class Training;
  Training& training_in(const Graph& graph, const detail::RunCall& call);

  std::optional<summary::Writer> writer_;
  WatchOptions options_;
  bool warns_;
  /// By the place of its note in the graph. A GAN has two.
  std::map<size_t, std::unique_ptr<Training>> trainings_;
  /// By the nodes that a run asks for.
  std::map<std::vector<int>, Training*> by_request_;
  std::vector<int> request_;
};

}  // namespace gradweave
