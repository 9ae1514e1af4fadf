// The program's own definitions go before the C library's, also for calls from other libraries.
#include "faulty_disk.h"

#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>
#include <mutex>
#include <optional>
#include <utility>

namespace {

std::recursive_mutex hook_mutex;
std::function<bool()> hook;

/// Nothing if no hook is listening.
std::optional<bool> ask_hook() {
  const std::lock_guard lock(hook_mutex);
  if (!hook) return std::nullopt;
  std::function<bool()> running = std::exchange(hook, nullptr);
  const bool succeeds = running();
  hook = std::move(running);
  errno = ENOSPC;
  return succeeds;
}

template <class Result, class... Arguments>
Result call_system(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

template <class... Arguments>
int call_unless_failing(const char* name, Arguments... arguments) {
  return ask_hook().value_or(true) ? call_system<int>(name, arguments...) : -1;
}

}  // namespace

FaultyDisk::FaultyDisk(std::function<bool()> before) {
  const std::lock_guard lock(hook_mutex);
  hook = std::move(before);
}

FaultyDisk::~FaultyDisk() {
  const std::lock_guard lock(hook_mutex);
  hook = nullptr;
}

extern "C" {

ssize_t write(int file, const void* bytes, size_t count) {
  constexpr int first_own_file = 3;
  constexpr size_t shortest_cut = 64;
  const std::optional<bool> succeeds = file < first_own_file ? std::nullopt : ask_hook();
  if (succeeds == false) return -1;
  return call_system<ssize_t>("write", file, bytes, succeeds && count > shortest_cut ? count / 2 : count);
}

int fsync(int file) { return call_unless_failing("fsync", file); }
int rename(const char* from, const char* to) noexcept { return call_unless_failing("rename", from, to); }
int remove(const char* path) noexcept { return call_unless_failing("remove", path); }
}
