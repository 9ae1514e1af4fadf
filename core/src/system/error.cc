#include <gradweave/core/error.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "core/fail.h"
#include "system/source_lines.h"

// Clang spells the symbol behind fmt::format_to differently from GCC, so a libfmt 9 that GCC built lacks it.
#if defined(__clang__) && FMT_VERSION / 10000 == 9
#include <fmt/format.h>
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif

namespace gradweave {
namespace {

struct Warnings {
  std::recursive_mutex mutex;
  WarningSink sink;
};

Warnings& warnings() {
  static Warnings instance;
  return instance;
}

}  // namespace

WarningSink set_warning_sink(WarningSink sink) {
  const std::lock_guard lock(warnings().mutex);
  return std::exchange(warnings().sink, std::move(sink));
}

void warn(std::string_view message) {
  const std::lock_guard lock(warnings().mutex);
  if (warnings().sink) {
    warnings().sink(message);
  } else {
    std::fputs(fmt::format("gradweave: warning: {}\n", message).c_str(), stderr);
  }
}

struct LocatedError::Lines {
  std::string appended_to(const char* reason) const {
    const std::string called = call.line(), built = node.line();
    if (called.empty() && built.empty()) return reason;
    const std::string_view stop = std::string_view(reason).ends_with('?') ? "" : ".";
    if (called.empty() || built.empty() || called == built)
      return fmt::format("{}{} At {}", reason, stop, built.empty() ? called : built);
    return fmt::format("{}{} Called at {}, built at {}", reason, stop, called, built);
  }

  Origin call;
  Origin node;
  std::mutex mutex;
  std::string message;
};

LocatedError::LocatedError(const std::string& reason, Origin node)
    : Error(reason), lines_(std::make_shared<Lines>()) {
  lines_->call = Origin::here();
  lines_->node = std::move(node);
}

const char* LocatedError::what() const noexcept try {
  std::unique_lock lock(lines_->mutex);
  if (lines_->message.empty()) lines_->message = lines_->appended_to(reason());
  lock.unlock();
  static std::atomic_flag has_advised;
  if (lines_->message == reason() && !has_advised.test_and_set())
    warn(fmt::format("for errors to name the line of your program, {}", how_to_get_lines()));
  return lines_->message.c_str();
} catch (...) {
  return reason();
}

Origin origin_of(const Error& error, const Origin& fallback) {
  const auto* located = dynamic_cast<const LocatedError*>(&error);
  return located && located->lines_->node ? located->lines_->node : fallback;
}

void throw_formatted(fmt::string_view format, fmt::format_args arguments) {
  throw LocatedError(fmt::vformat(format, arguments));
}

std::string list_text(const std::vector<int64_t>& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

void rethrow_at_node(std::string_view type, std::string_view name, const Origin& node) {
  try {
    throw;
  } catch (const Error& error) {
    fail_at(origin_of(error, node), "{} '{}': {}", type, name, error.reason());
  } catch (const std::bad_alloc&) {
    fail_at(node, "{} '{}': out of memory", type, name);
  }
}

}  // namespace gradweave
