#pragma once

#include <cstddef>
#include <memory>

#ifdef __SANITIZE_ADDRESS__
#define GRADWEAVE_CHECKS_ADDRESSES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GRADWEAVE_CHECKS_ADDRESSES
#endif
#endif

#ifdef GRADWEAVE_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#endif

namespace gradweave {

/// A cache line, and the widest vector.
inline constexpr size_t memory_alignment = 64;

/// Uninitialised, aligned memory. Throws Error if there is not enough.
std::shared_ptr<void> allocate(size_t bytes);
/// The same, but never from a BlockCache.
std::shared_ptr<void> allocate_anew(size_t bytes);

#ifdef GRADWEAVE_CHECKS_ADDRESSES
inline constexpr bool checks_addresses = true;
/// Tells AddressSanitizer, which otherwise knows only whole allocations.
inline void mark_usable(const void* start, size_t bytes, bool usable) {
  (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
}
#else
inline constexpr bool checks_addresses = false;
inline void mark_usable(const void*, size_t, bool) {}
#endif

}  // namespace gradweave
