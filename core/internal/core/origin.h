// Which line of the user's program a node or an error comes from.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace gradweave {

class Node;

/// The calls that were under way at some moment. Taking one is cheap; only `line` reads debug information.
class Origin {
 public:
  static Origin here();
  explicit operator bool() const { return calls_ != nullptr; }

  /// "model.cc:42" for the innermost call in the user's code, or "" if that is not known.
  std::string line() const;

 private:
  struct Calls;
  std::shared_ptr<const Calls> calls_;
};

/// While it lives, this thread counts as called from `origin`. User code that it calls still goes first.
class OriginScope {
 public:
  explicit OriginScope(Origin origin);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  friend class Origin;

  Origin origin_;
  uintptr_t stack_pointer_;
  const OriginScope* outer_;
};

const Origin& origin_of(const Node& node);

}  // namespace gradweave
