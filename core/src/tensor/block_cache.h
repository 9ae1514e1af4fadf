#pragma once

#include <memory>
#include <vector>

namespace gradweave {

/// Keeps the large tensors that pass between the stages of a run for the next run, since the C library would
/// hand them to the system, whose fresh pages cost a tenth of an LSTM's step.
class BlockCache {
 public:
  /// While it lives, this thread's `allocate` draws on the cache. What is then still in use leaves the cache.
  class Use {
   public:
    explicit Use(BlockCache& cache);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    BlockCache* outer_;
  };

  /// Null unless a cache is in use and the block is large.
  static std::shared_ptr<void> take(size_t bytes);
  /// Frees the blocks that this many of its calls in a row have not seen used.
  void age(int64_t most_idle);

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
    int64_t idle = 0;
  };

  std::vector<Block> blocks_;
};

}  // namespace gradweave
