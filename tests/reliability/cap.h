// Running with little memory and time, so that a late refusal fails the test.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "files.h"

/// While it lives, the process cannot map more than `megabytes` anew, and dies after `seconds` more of
/// processor time.
class Cap {
 public:
  Cap(rlim_t megabytes, rlim_t seconds) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    lower(RLIMIT_AS, pages * getpagesize() + (megabytes << 20));
    lower(RLIMIT_CPU, std::clock() / CLOCKS_PER_SEC + 1 + seconds);
  }
  Cap(const Cap&) = delete;
  Cap& operator=(const Cap&) = delete;
  ~Cap() {
    for (const auto& [resource, old] : saved_) setrlimit(resource, &old);
  }

 private:
  void lower(decltype(RLIMIT_AS) resource, rlim_t value) {
    rlimit& old = saved_[resource];
    getrlimit(resource, &old);
    const rlimit lowered{std::min(value, old.rlim_max), old.rlim_max};
    REQUIRE(setrlimit(resource, &lowered) == 0);
  }

  std::map<decltype(RLIMIT_AS), rlimit> saved_;
};

template <class Action>
std::string capped_error(const Action& action) {
  const Cap cap(400, 20);
  return error_of(action);
}

/// A file that begins with `head`, and whose other bytes take no room on the disk.
inline fs::path write_hollow(const TempFolder& folder, const std::string& name, const std::string& head,
                             uint64_t size) {
  fs::resize_file(folder.write(name, head), size);
  return folder / name;
}

inline std::string run_error(const gw::Output& output) {
  return capped_error([&] { gw::Session(output.graph(), {.threads = 1}).run(output.node()); });
}
