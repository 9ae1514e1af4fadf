#pragma once

#include <gradweave/core/session.h>
#include <gradweave/summary/writer.h>

namespace gradweave {

struct WatchOptions {
  /// It looks at the first step, the tenth, and each whose number is a multiple of this.
  int64_t every = 500;
  /// The number of the first step that it is given, for a run that resumes.
  int64_t first_step = 1;
};

/// Watches the training steps that it is passed to, and changes no bit of them:
///
///     gw::Watch watch(writer);
///     session.run(feeds, train, gw::RunOptions{.watch = &watch});
///
/// It warns of a layer that gets no gradient, dies, saturates or explodes, and of steps that overshoot. With
/// a writer it logs each layer's weights, gradients and activations, its update against its weights, and its
/// share of dead or saturated units. For one graph, and one thread at a time.
///
/// A look is a second forward and backward pass, so in a data-parallel training all ranks must watch.
class Watch : public detail::RunObserver {
 public:
  explicit Watch(std::optional<summary::Writer> writer = {}, WatchOptions options = {});

 private:
  void observe(Session& session, const detail::RunCall& call, const std::function<void()>& execute) override;

  std::shared_ptr<detail::RunObserver> watcher_;
};

}  // namespace gradweave
