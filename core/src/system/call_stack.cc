// The system's unwinder takes several times as long as adding a node does. But on x86-64 a return address
// lies right above its frame, whose size is the same whenever a call is made from one place. So the unwinder
// is asked once for each place, and later walks just hop from frame to frame.
#include "system/call_stack.h"

#include <pthread.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <optional>

namespace gradweave {
namespace {

#if defined(__x86_64__) && defined(__linux__)
constexpr bool can_hop = true;
#else
constexpr bool can_hop = false;
#endif

/// A call under way: where it returns to, and the caller's stack pointer.
struct StackFrame {
  uintptr_t address = 0;
  uintptr_t pointer = 0;
};

/// By return address, the words in the caller's frame. Each entry is one word, so threads need no lock.
class FrameSizes {
 public:
  static constexpr uint64_t outermost = 0;
  /// Also for a frame whose size varies, as with alloca.
  static constexpr uint64_t unknown = 0xFFFF;

  uint64_t find(uintptr_t address) {
    const uint64_t entry = slot(address).load(std::memory_order_relaxed);
    return entry != 0 && entry >> 16 == address ? entry & unknown : unknown;
  }

  void learn(uintptr_t address, uint64_t words) {
    std::atomic<uint64_t>& place = slot(address);
    const uint64_t entry = place.load(std::memory_order_relaxed);
    const bool varies = entry >> 16 == address && (entry & unknown) != words;
    place.store(address << 16 | (varies || words > unknown ? unknown : words), std::memory_order_relaxed);
  }

 private:
  std::atomic<uint64_t>& slot(uintptr_t address) {
    constexpr size_t most_probes = 8;
    for (size_t probe = 1, place = address * 0x9E3779B97F4A7C15 >> 40;; ++probe, ++place) {
      std::atomic<uint64_t>& candidate = entries_[place % entries_.size()];
      const uint64_t entry = candidate.load(std::memory_order_relaxed);
      if (entry == 0 || entry >> 16 == address || probe == most_probes) return candidate;
    }
  }

  std::array<std::atomic<uint64_t>, 8192> entries_{};
};

constinit FrameSizes frame_sizes;

struct StackBounds {
  uintptr_t low = 0;
  uintptr_t high = 0;
};

StackBounds bounds_of_own_stack() {
  void* low = nullptr;
  size_t size = 0;
#ifdef __linux__
  if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
  }
#endif
  return {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + size};
}

/// Gives up at a frame of unknown size. After a wrong hop, that is what it finds next.
[[gnu::no_sanitize_address]] std::optional<size_t> hop_frames(StackFrame frame,
                                                              std::span<uintptr_t> addresses,
                                                              uintptr_t boundary) {
  thread_local const StackBounds stack = bounds_of_own_stack();
  if (frame.pointer < stack.low) return {};
  size_t count = 0;
  while (count < addresses.size()) {
    addresses[count++] = frame.address;
    const uint64_t words = frame_sizes.find(frame.address);
    if (words == FrameSizes::outermost) break;
    frame.pointer += words * sizeof(uintptr_t);
    if (words == FrameSizes::unknown || frame.pointer > stack.high) return {};
    if (frame.pointer > boundary) break;
    frame.address =
        reinterpret_cast<const uintptr_t*>(frame.pointer)[-1];  // NOLINT(performance-no-int-to-ptr)
  }
  return count;
}

struct Unwinding {
  uintptr_t first_address;
  std::span<uintptr_t> addresses;
  uintptr_t boundary;
  size_t count = 0;
  StackFrame last = {};
};

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* state) {
  Unwinding& walk = *static_cast<Unwinding*>(state);
  const StackFrame frame{_Unwind_GetIP(context), _Unwind_GetCFA(context)};
  if (frame.address == 0 || (walk.count == 0 && frame.address != walk.first_address)) return _URC_NO_REASON;
  if (can_hop && walk.count > 0)
    frame_sizes.learn(walk.last.address, (frame.pointer - walk.last.pointer) / sizeof(uintptr_t));
  walk.last = frame;
  if (walk.count == walk.addresses.size() || frame.pointer > walk.boundary) {
    walk.last = {};
    return _URC_END_OF_STACK;
  }
  walk.addresses[walk.count++] = frame.address;
  return _URC_NO_REASON;
}

}  // namespace

[[gnu::noinline]] size_t return_addresses(std::span<uintptr_t> addresses, uintptr_t boundary) {
  const auto first = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if constexpr (can_hop) {
    const uintptr_t pointer = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) + 2 * sizeof(uintptr_t);
    if (const std::optional<size_t> count = hop_frames({first, pointer}, addresses, boundary)) return *count;
  }
  Unwinding walk{first, addresses, boundary};
  _Unwind_Backtrace(note_frame, &walk);
  if (can_hop && walk.last.address != 0) frame_sizes.learn(walk.last.address, FrameSizes::outermost);
  return walk.count;
}

}  // namespace gradweave
