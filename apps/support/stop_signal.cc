#include "support/stop_signal.h"

#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "support/log_folder.h"

namespace gradweave::apps {
namespace {

std::atomic<int> arrived = 0;

void note(int signal) { arrived = signal; }

}  // namespace

StopSignal::StopSignal(const World& world)
    : world_(world),
      outer_interrupt_(std::signal(SIGINT, note)),
      outer_terminate_(std::signal(SIGTERM, note)) {}

StopSignal::~StopSignal() {
  std::signal(SIGINT, outer_interrupt_);
  std::signal(SIGTERM, outer_terminate_);
}

bool StopSignal::has_arrived() const { return world_.sum(arrived != 0) > 0; }

void StopSignal::leave_if_arrived(const std::filesystem::path& logdir) const {
  if (!has_arrived()) return;
  if (world_.rank() == 0)
    fmt::print(stderr, "Stopped and saved. To go on, add: --logdir {} --resume\n", shell_word(logdir));
  throw Stopped{arrived != 0 ? arrived.load() : SIGTERM};
}

}  // namespace gradweave::apps
