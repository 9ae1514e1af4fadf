#include <gradweave/data/progress_bar.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/fail.h"

namespace gradweave {
namespace {

constexpr std::string_view erase_line = "\r\x1B[K";

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && !(kind && kind == std::string_view("dumb"));
}

size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<int64_t>(std::clamp(seconds + 0.5, 0.0, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

ProgressBar::ProgressBar(std::string label, int64_t total, ProgressBarOptions options)
    : label_(std::move(label)),
      total_(total),
      options_(std::move(options)),
      on_terminal_(can_redraw()),
      next_drawing_(start_ + interval()) {}

ProgressBar::Clock::duration ProgressBar::interval() const {
  return std::chrono::milliseconds(on_terminal_ ? 100 : 10'000);
}

void ProgressBar::show(int64_t done, std::string_view note) {
  if (!is_due()) return;
  const Clock::time_point now = Clock::now();
  next_drawing_ = now + interval();

  std::string status = fmt::format("{}/{}", done, total_);
  if (done > options_.done) {
    const double rate =
        static_cast<double>(done - options_.done) / std::chrono::duration<double>(now - start_).count();
    status += fmt::format(", {:.{}f} {}/s, {} left", rate, rate < 100 ? 1 : 0, options_.unit,
                          clock_text(static_cast<double>(total_ - done) / rate));
  }
  if (!note.empty()) status += fmt::format(", {}", note);
  if (!on_terminal_) return print(fmt::format("{}: {}\n", label_, status));

  constexpr int width = 16;
  const double share =
      total_ > 0 ? std::clamp(static_cast<double>(done) / static_cast<double>(total_), 0.0, 1.0) : 1;
  const std::string line = fmt::format("{} [{:{}}] {}", label_,
                                       std::string(static_cast<size_t>(share * width), '#'), width, status);
  // A line that wraps could not be erased.
  print(std::string(erase_line) + line.substr(0, terminal_width() - 1));
  visible_ = true;
}

void ProgressBar::clear() {
  if (visible_) print(erase_line);
  visible_ = false;
}

}  // namespace gradweave
