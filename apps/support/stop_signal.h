#pragma once

#include <gradweave/optim/world.h>

#include <filesystem>

namespace gradweave::apps {

/// Ends a demo whose training a signal has stopped. `run_demo` catches it.
struct Stopped {
  int signal;
};

/// While it lives, Ctrl-C and SIGTERM only leave a note, so that training can save before it ends.
class StopSignal {
 public:
  explicit StopSignal(const World& world);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  /// At any rank, so all have to ask. The same goes for `leave_if_arrived`.
  bool has_arrived() const;
  /// Call after saving. If a signal has arrived, says how to go on and throws Stopped.
  void leave_if_arrived(const std::filesystem::path& logdir) const;

 private:
  World world_;
  void (*outer_interrupt_)(int);
  void (*outer_terminate_)(int);
};

}  // namespace gradweave::apps
