#include "system/source_lines.h"

#ifdef GRADWEAVE_BACKTRACE_HEADER

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <unordered_map>
#include <vector>

#include GRADWEAVE_BACKTRACE_HEADER

namespace gradweave {
namespace {

struct SourceLine {
  std::filesystem::path file;
  int number;
};

class DebugInformation {
 public:
  DebugInformation() : state_(backtrace_create_state(nullptr, 0, pass_over_error, nullptr)) {
    // Only if the library has debug information too. It tells where our sources were when they were compiled.
    const std::vector<SourceLine> own = lines_at(reinterpret_cast<uintptr_t>(&how_to_get_lines));
    if (own.empty()) return;
    const std::filesystem::path root = (own.back().file / "../../../..").lexically_normal();
    for (const char* room : {"core/", "ops/", "data/", "summary/", "optim/"})
      rooms_.push_back((root / room).lexically_normal().string());
  }

  std::string first_user_line(std::span<const uintptr_t> return_addresses) {
    const std::lock_guard lock(mutex_);
    for (const uintptr_t address : return_addresses) {
      const auto [entry, is_new] = user_lines_.try_emplace(address);
      // The call lies just before the place that it returns to.
      if (is_new) entry->second = user_line_at(address - 1);
      if (!entry->second.empty()) return entry->second;
    }
    return "";
  }

 private:
  static void pass_over_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

  /// Innermost first, where functions were inlined.
  std::vector<SourceLine> lines_at(uintptr_t address) const {
    const auto keep = [](void* lines, uintptr_t, const char* file, int number, const char*) {
      if (file && number > 0)
        static_cast<std::vector<SourceLine>*>(lines)->push_back(
            {std::filesystem::path(file).lexically_normal(), number});
      return 0;
    };
    std::vector<SourceLine> lines;
    if (state_) backtrace_pcinfo(state_, address, keep, pass_over_error, &lines);
    return lines;
  }

  bool is_users(const std::string& file) const {
    for (const char* mark : {"include/gradweave/", "/include/c++/", "/usr/include/", "libstdc++-v3/",
                             "sysdeps/", "csu/libc-", "nptl/", "libsanitizer/", "compiler-rt/"}) {
      if (file.find(mark) != std::string::npos) return false;
    }
    return std::ranges::none_of(rooms_, [&](const std::string& room) { return file.starts_with(room); });
  }

  std::string user_line_at(uintptr_t address) const {
    for (const auto& [file, number] : lines_at(address)) {
      if (is_users(file.string())) return file.filename().string() + ':' + std::to_string(number);
    }
    return "";
  }

  backtrace_state* state_;
  std::vector<std::string> rooms_;
  std::mutex mutex_;
  std::unordered_map<uintptr_t, std::string> user_lines_;
};

}  // namespace

std::string first_user_line(std::span<const uintptr_t> return_addresses) {
  // Never destroyed: libbacktrace cannot free its state, and a static's destructor may still ask.
  static DebugInformation& information = *new DebugInformation;
  return information.first_user_line(return_addresses);
}

const char* how_to_get_lines() { return "compile it with -g (or the cheaper -g1), and do not strip it"; }

}  // namespace gradweave

#else

namespace gradweave {

std::string first_user_line(std::span<const uintptr_t> /*return_addresses*/) { return ""; }

const char* how_to_get_lines() {
  return "build gradweave with a compiler that has libbacktrace, as Debian's have, and your program with -g";
}

}  // namespace gradweave

#endif
