#include "core/origin.h"

#include <array>
#include <utility>
#include <vector>

#include "system/call_stack.h"
#include "system/source_lines.h"

namespace gradweave {
namespace {

thread_local const OriginScope* innermost_origin_scope = nullptr;

}  // namespace

struct Origin::Calls {
  std::vector<uintptr_t> addresses;
  /// What stands for the calls further out.
  Origin outer;
};

Origin Origin::here() {
  // Enough to get out of the library, even where nothing is inlined.
  std::array<uintptr_t, 64> addresses;
  const OriginScope* scope = innermost_origin_scope;
  const size_t count = return_addresses(addresses, scope ? scope->stack_pointer_ : UINTPTR_MAX);
  Origin origin;
  origin.calls_ = std::make_shared<Calls>(
      Calls{{addresses.begin(), addresses.begin() + count}, scope ? scope->origin_ : Origin()});
  return origin;
}

std::string Origin::line() const {
  std::string line;
  for (const Calls* calls = calls_.get(); calls && line.empty(); calls = calls->outer.calls_.get())
    line = first_user_line(calls->addresses);
  return line;
}

// Not inlined, so that its frame lies below that of the function that holds the scope.
[[gnu::noinline]] OriginScope::OriginScope(Origin origin)
    : origin_(std::move(origin)),
      stack_pointer_(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())),
      outer_(std::exchange(innermost_origin_scope, this)) {}

OriginScope::~OriginScope() { innermost_origin_scope = outer_; }

}  // namespace gradweave
