#include <gradweave/core/error.h>

#include <cstdio>
#include <mutex>
#include <utility>

#include "core/fail.h"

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

void throw_formatted(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

std::string list_text(const std::vector<int64_t>& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

void rethrow_at_node(std::string_view type, std::string_view name) {
  try {
    throw;
  } catch (const Error& error) {
    fail("{} '{}': {}", type, name, error.what());
  } catch (const std::bad_alloc&) {
    fail("{} '{}': out of memory", type, name);
  }
}

}  // namespace gradweave
