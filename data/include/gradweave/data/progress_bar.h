#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace gradweave {

struct ProgressBarOptions {
  /// What is counted.
  std::string unit = "steps";
  /// How much was done before, which does not count towards the rate.
  int64_t done = 0;
};

/// Shows on standard error how far a loop is, with its rate and the time left. On a terminal that is one
/// line, which is redrawn and in the end removed. Elsewhere it is a plain line every ten seconds.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total, ProgressBarOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// Whether `show` would draw now. Ask first if the note is costly to make.
  bool is_due() const { return Clock::now() >= next_drawing_; }
  /// Cheap enough to call in every step.
  void show(int64_t done, std::string_view note = {});
  /// Makes room for other output. The next `show` draws the bar again.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  Clock::duration interval() const;

  std::string label_;
  int64_t total_;
  ProgressBarOptions options_;
  bool on_terminal_;
  bool visible_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_;
};

}  // namespace gradweave
