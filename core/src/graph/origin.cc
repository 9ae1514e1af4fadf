#include "core/origin.h"

#include <algorithm>
#include <array>
#include <mutex>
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
  const std::span<const uintptr_t> found(addresses.data(), count);
  const Calls* outer = scope ? scope->origin_.calls_.get() : nullptr;

  // Most nodes come from a loop or a layer that has made others, whose record they can share.
  struct Recent {
    std::mutex mutex;
    std::array<Origin, 1021> origins;
  };
  // Never destroyed, since a static's destructor may still throw.
  static Recent& recent = *new Recent;
  auto hash = reinterpret_cast<uintptr_t>(outer);
  for (const uintptr_t address : found) hash = 31 * hash + address;
  const std::lock_guard lock(recent.mutex);
  Origin& origin = recent.origins[hash % recent.origins.size()];
  if (!origin || origin.calls_->outer.calls_.get() != outer ||
      !std::ranges::equal(origin.calls_->addresses, found))
    origin.calls_ =
        std::make_shared<Calls>(Calls{{found.begin(), found.end()}, scope ? scope->origin_ : Origin()});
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
