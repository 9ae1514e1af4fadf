// What every test file needs, under either version of Catch2.
#pragma once

#if GRADWEAVE_CATCH_VERSION >= 3
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>
using Catch::Approx;
inline auto says(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
#else
#include <catch2/catch.hpp>
inline auto says(const std::string& text) { return Catch::Matchers::Contains(text); }
#endif

#include <gradweave/core.h>

#include <cstdio>
#include <cstdlib>

#include "temp_folder.h"

namespace gw = gradweave;

/// The reason of the gw::Error that `action` throws: `CHECK_THAT(error_of([&] { ... }), says("..."))`.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const gw::Error& error) {
    return error.reason();
  }
  return "(no error)";
}

/// Call before leaving a test that cannot run here. `./run test` prints the reason, and CI fails on it.
inline void skip_because(const std::string& reason) {
  const char* no_skips = std::getenv("GRADWEAVE_NO_SKIPS");
  if (no_skips && no_skips == std::string_view("1")) FAIL("nothing may be skipped here: " << reason);
  std::printf("SKIPPED: %s\n", reason.c_str());
}

/// Sets the library's limits while it lives.
class TemporaryLimits {
 public:
  explicit TemporaryLimits(const gw::Limits& limits) : outer_(gw::set_limits(limits)) {}
  TemporaryLimits(const TemporaryLimits&) = delete;
  TemporaryLimits& operator=(const TemporaryLimits&) = delete;
  ~TemporaryLimits() { gw::set_limits(outer_); }

 private:
  gw::Limits outer_;
};

/// Collects the library's warnings while it lives.
class CapturedWarnings {
 public:
  CapturedWarnings()
      : outer_(gw::set_warning_sink([this](std::string_view text) { messages.emplace_back(text); })) {}
  CapturedWarnings(const CapturedWarnings&) = delete;
  CapturedWarnings& operator=(const CapturedWarnings&) = delete;
  ~CapturedWarnings() { gw::set_warning_sink(outer_); }

  std::vector<std::string> messages;

 private:
  gw::WarningSink outer_;
};
