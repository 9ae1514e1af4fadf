#pragma once

#include <functional>

/// While it lives, each write, fsync, rename and remove of this process first calls `before`, and fails for
/// lack of space if that returns false. A write stores only half of its bytes, so each takes several calls.
/// The calls that `before` makes itself go through untouched.
class FaultyDisk {
 public:
  explicit FaultyDisk(std::function<bool()> before);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();
};
