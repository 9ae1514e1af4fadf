#include "tensor/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "core/fail.h"
#include "core/heap.h"
#include "tensor/block_cache.h"

namespace gradweave {

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::shared_ptr<void> allocate(size_t bytes) {
  std::shared_ptr<void> cached = BlockCache::take(bytes);
  return cached ? cached : allocate_anew(bytes);
}

std::shared_ptr<void> allocate_anew(size_t bytes) {
  constexpr size_t huge_page = size_t{2} << 20;
  const size_t alignment = bytes >= huge_page ? huge_page : memory_alignment;
  size_t space = bytes + alignment;
  // Aligning by hand is several times faster than aligned_alloc for the small results of a run.
  void* start = space > bytes ? std::malloc(space) : nullptr;
  if (!start) fail("out of memory: could not allocate {} bytes", bytes);
  void* data = start;
  std::align(alignment, bytes, data, space);
  mark_usable(start, bytes + alignment, false);
  mark_usable(data, bytes, true);
#ifdef MADV_HUGEPAGE
  // Products walk down the columns of large matrices, which would miss the TLB on every row.
  if (bytes >= huge_page) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return {data, [start](void*) { std::free(start); }};
}

}  // namespace gradweave
