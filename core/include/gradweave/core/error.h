#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

namespace gradweave {

/// Thrown for bad input, at the call that made the mistake. Graphs and sessions stay usable after it.
/// If the program has debug information, the library's `what()` ends with the line to look at: "model.cc:42".
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// The message without that line, for those who use your program.
  const char* reason() const noexcept { return std::runtime_error::what(); }
};

using WarningSink = std::function<void(std::string_view message)>;

/// Sends the library's warnings to `sink` and returns the sink that it replaces. An empty sink stands for
/// standard error. A sink may be called from any thread, but never from two at once.
WarningSink set_warning_sink(WarningSink sink);

/// Reports a problem that does not stop the work.
void warn(std::string_view message);

}  // namespace gradweave
