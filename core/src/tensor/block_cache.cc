#include "tensor/block_cache.h"

#include <algorithm>
#include <utility>

#include "tensor/memory.h"

namespace gradweave {
namespace {

thread_local BlockCache* current_cache = nullptr;

}  // namespace

BlockCache::Use::Use(BlockCache& cache) : outer_(std::exchange(current_cache, &cache)) {}

BlockCache::Use::~Use() {
  std::erase_if(current_cache->blocks_, [](const Block& block) { return block.memory.use_count() > 1; });
  current_cache = outer_;
}

std::shared_ptr<void> BlockCache::take(size_t bytes) {
  constexpr size_t least_bytes = 128 << 10;
  if (!current_cache || bytes < least_bytes || checks_addresses) return nullptr;
  // By size.
  std::vector<Block>& blocks = current_cache->blocks_;
  const auto is_free = [](const Block& block) { return block.memory.use_count() == 1; };
  const auto large_enough = std::ranges::lower_bound(blocks, bytes, {}, &Block::bytes);
  if (const auto fit = std::find_if(large_enough, blocks.end(), is_free);
      fit != blocks.end() && fit->bytes <= 4 * bytes) {
    fit->idle = 0;
    return fit->memory;
  }
  // A new block takes the place of a smaller one, so that growing requests leave no trail.
  const auto smaller = std::find_if(std::make_reverse_iterator(large_enough), blocks.rend(), is_free);
  if (smaller != blocks.rend() && 4 * smaller->bytes >= bytes) blocks.erase(std::next(smaller).base());
  Block block{allocate_anew(bytes), bytes};
  return blocks.insert(std::ranges::lower_bound(blocks, bytes, {}, &Block::bytes), std::move(block))->memory;
}

void BlockCache::age(int64_t most_idle) {
  for (Block& block : blocks_) ++block.idle;
  std::erase_if(blocks_, [&](const Block& block) { return block.idle > most_idle; });
}

}  // namespace gradweave
