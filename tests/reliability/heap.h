#pragma once

#include <malloc.h>

#include <cstdint>

// The sanitizers' allocators define it.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

/// What is allocated, and under the C library's allocator perhaps the gaps too, which show fragmentation.
inline int64_t heap_bytes(bool with_gaps = true) {
  if (__sanitizer_get_current_allocated_bytes)
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  const auto heap = mallinfo2();
  return static_cast<int64_t>((with_gaps ? heap.arena : heap.uordblks) + heap.hblkhd);
}
