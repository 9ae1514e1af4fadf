// Going through a data set. `Dataset::batches` makes these.
#pragma once

#include <gradweave/core/tensor.h>

#include <array>
#include <iterator>
#include <map>
#include <optional>

namespace gradweave {

class Dataset;

/// Some rows of a data set: one tensor for each column, with the rows along its first axis. Consecutive rows
/// may share the data set's storage, so change values in `Dataset::map` and not in the loop.
using Batch = std::vector<Tensor>;

/// With the batch size, this decides every batch to come, so it is all that a checkpoint has to keep.
struct DataPlace {
  uint64_t seed = 0;
  int64_t epoch = 0;
  /// How many rows of this epoch have been handed out.
  int64_t offset = 0;

  /// To and from the `numbers` of a checkpoint's Progress. Gives nothing if they hold no place.
  std::map<std::string, int64_t> to_numbers() const;
  static std::optional<DataPlace> from_numbers(const std::map<std::string, int64_t>& numbers);
  bool operator==(const DataPlace&) const = default;
};

/// One of `count` nearly equal parts of a batch. Where the rows do not divide evenly, the first parts have
/// one more, so those of a short batch may have none.
struct Shard {
  int index = 0;
  int count = 1;
};

struct BatchOptions {
  int64_t size = 32;
  /// Takes the rows in a new order in each epoch.
  bool shuffle = true;
  /// Decides the order, and the random numbers that `map` draws.
  uint64_t seed = 0;
  /// Leaves out an epoch's last batch if it is short.
  bool drop_remainder = false;
  /// How many batches a thread of its own reads ahead; 0 leaves it to the data set's source. The batches are
  /// the same with and without.
  int prefetch = 0;
  /// Goes on from a saved place, whose seed then counts. Otherwise the nth call of `batches` that shuffles a
  /// data set starts at epoch n, so that a loop which calls it for each epoch gets a new order each time.
  std::optional<DataPlace> from = {};
  /// Reads only this part of each batch. `size` and places still count the rows of whole batches.
  Shard shard = {};
};

/// Endless batches, for code that learns the number of columns at run time. For one thread at a time.
class BatchStream {
 public:
  explicit BatchStream(const Dataset& data, const BatchOptions& options = {});
  BatchStream(BatchStream&&) noexcept;
  BatchStream& operator=(BatchStream&&) noexcept;
  ~BatchStream();

  /// No batch spans two epochs. If reading throws, the place stays where it was.
  Batch next_batch();
  /// Where the next batch begins. After an epoch's last batch, that is offset 0 of the next epoch.
  DataPlace place() const;
  int64_t batches_per_epoch() const;

 protected:
  void check_column_count(size_t count) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The same for a known number of columns, so that `auto [images, labels] = batches.next_batch()` works. A
/// range-based `for` goes through the rest of the current epoch.
template <size_t Columns = 2>
class Batches : public BatchStream {
 public:
  using Tensors = std::array<Tensor, Columns>;

  explicit Batches(const Dataset& data, const BatchOptions& options = {}) : BatchStream(data, options) {
    check_column_count(Columns);
  }

  Tensors next_batch() {
    Batch batch = BatchStream::next_batch();
    Tensors tensors;
    std::move(batch.begin(), batch.end(), tensors.begin());
    return tensors;
  }

  class Iterator {
   public:
    explicit Iterator(Batches& batches) : batches_(&batches), epoch_(batches.place().epoch) { ++*this; }
    const Tensors& operator*() const { return *current_; }
    Iterator& operator++() {
      current_.reset();
      if (batches_->place().epoch == epoch_) current_ = batches_->next_batch();
      return *this;
    }
    bool operator==(std::default_sentinel_t) const { return !current_; }

   private:
    Batches* batches_;
    int64_t epoch_;
    std::optional<Tensors> current_;
  };

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }
};

}  // namespace gradweave
