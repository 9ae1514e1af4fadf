#include <gradweave/data/dataset.h>

#include <condition_variable>
#include <deque>
#include <numeric>
#include <thread>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "text/text.h"

namespace gradweave {
namespace {

/// Turns places into batches. A batch depends on its place alone, which is why prefetching and resuming
/// change nothing.
class BatchReader {
 public:
  BatchReader(Dataset data, const BatchOptions& options) : data_(std::move(data)), options_(options) {}

  const Dataset& data() const { return data_; }
  int64_t batches_per_epoch() const {
    return data_.size() / options_.size + (!options_.drop_remainder && data_.size() % options_.size != 0);
  }

  /// The place itself, or the start of the next epoch if no batch begins there.
  DataPlace settle(const DataPlace& place) const {
    const int64_t left = data_.size() - place.offset;
    return left < (options_.drop_remainder ? options_.size : 1) ? DataPlace{place.seed, place.epoch + 1}
                                                                : place;
  }
  DataPlace after(const DataPlace& place) const {
    return settle({place.seed, place.epoch, place.offset + row_count(place)});
  }

  Batch read(const DataPlace& place) {
    const auto [index, count] = options_.shard;
    const int64_t each = row_count(place) / count, spare = row_count(place) % count;
    const int64_t own_rows = each + (index < spare);
    if (own_rows > 0) return read_rows(place, index * each + std::min<int64_t>(index, spare), own_rows);
    // Sources and transforms need not cope with a request for no rows.
    Batch batch = read_rows(place, 0, 1);
    for (Tensor& column : batch) column = column.rows(0, 0);
    return batch;
  }

 private:
  Batch read_rows(const DataPlace& place, int64_t skipped, int64_t count) {
    const uint64_t epoch_seed = mix_hash(mix_hash(0, place.seed), place.epoch);
    const int64_t first = place.offset + skipped;
    Random random(mix_hash(epoch_seed, first));
    if (!options_.shuffle) {
      order_.resize(count);
      std::iota(order_.begin(), order_.end(), first);
      return data_.read(order_, random);
    }
    if (ordered_epoch_ != place.epoch) {
      order_ = Random(epoch_seed).permutation(data_.size());
      ordered_epoch_ = place.epoch;
    }
    return data_.read(std::span(order_).subspan(first, count), random);
  }

  int64_t row_count(const DataPlace& place) const {
    return std::min(options_.size, data_.size() - place.offset);
  }

  Dataset data_;
  BatchOptions options_;
  std::vector<int64_t> order_;
  int64_t ordered_epoch_ = -1;
};

/// Reads ahead on a thread of its own, up to the first failure, which it hands over in its turn.
class Prefetcher {
 public:
  Prefetcher(BatchReader& reader, DataPlace place, size_t depth)
      : thread_([this, &reader, place, depth] { read_ahead(reader, place, depth); }) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    change([&] { stopping_ = true; });
    thread_.join();
  }

  Batch take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
    if (ready_.empty()) std::rethrow_exception(failure_);
    Batch batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  template <class Change>
  void change(const Change& apply) {
    const std::lock_guard lock(mutex_);
    apply();
    changed_.notify_all();
  }

  bool wait_for_room(size_t depth) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || ready_.size() < depth; });
    return !stopping_;
  }

  void read_ahead(BatchReader& reader, DataPlace place, size_t depth) {
    try {
      for (; wait_for_room(depth); place = reader.after(place)) {
        Batch batch = reader.read(place);
        change([&] { ready_.push_back(std::move(batch)); });
      }
    } catch (...) {
      change([&] { failure_ = std::current_exception(); });
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> ready_;
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

void check(const Dataset& data, const BatchOptions& options) {
  if (options.size < 1) fail("a batch needs at least one row, not {}", options.size);
  if (options.prefetch < 0) fail("cannot prefetch {} batches", options.prefetch);
  if (options.shard.index < 0 || options.shard.index >= options.shard.count)
    fail("there is no shard {} among {}; they count from 0", options.shard.index, options.shard.count);
  if (data.size() == 0) fail("the data set has no rows to make batches of");
  if (options.drop_remainder && options.size > data.size()) {
    fail("the data set's {} rows do not fill one batch of {}", data.size(), options.size);
  }
  const DataPlace from = options.from.value_or(DataPlace{});
  if (from.epoch < 0 || from.epoch == INT64_MAX || from.offset < 0 || from.offset > data.size()) {
    fail("a data set of {} rows has no row {} in epoch {}; was the place saved with other data?", data.size(),
         from.offset, from.epoch);
  }
}

}  // namespace

std::map<std::string, int64_t> DataPlace::to_numbers() const {
  return {{"seed", static_cast<int64_t>(seed)}, {"epoch", epoch}, {"offset", offset}};
}

std::optional<DataPlace> DataPlace::from_numbers(const std::map<std::string, int64_t>& numbers) {
  if (!numbers.contains("seed") || !numbers.contains("epoch") || !numbers.contains("offset")) return {};
  return DataPlace{static_cast<uint64_t>(numbers.at("seed")), numbers.at("epoch"), numbers.at("offset")};
}

struct BatchStream::State {
  BatchReader reader;
  DataPlace place;
  int prefetch_depth;
  /// While it exists, only its thread calls `reader.read`.
  std::unique_ptr<Prefetcher> prefetcher;
};

BatchStream::BatchStream(const Dataset& data, const BatchOptions& options) {
  check(data, options);
  const BatchReader reader(data, options);
  const DataPlace start =
      options.from
          ? *options.from
          : DataPlace{options.seed, options.shuffle ? data.count_shuffled_pass(options.shard.count > 1) : 0};
  const int depth = options.prefetch > 0 ? options.prefetch : data.default_prefetch();
  state_ = std::make_unique<State>(State{reader, reader.settle(start), depth});
}

BatchStream::BatchStream(BatchStream&&) noexcept = default;
BatchStream& BatchStream::operator=(BatchStream&&) noexcept = default;
BatchStream::~BatchStream() = default;

Batch BatchStream::next_batch() {
  State& state = *state_;
  if (state.prefetch_depth > 0 && !state.prefetcher) {
    state.prefetcher = std::make_unique<Prefetcher>(state.reader, state.place, state.prefetch_depth);
  }
  try {
    Batch batch = state.prefetcher ? state.prefetcher->take() : state.reader.read(state.place);
    state.place = state.reader.after(state.place);
    return batch;
  } catch (...) {
    state.prefetcher.reset();
    throw;
  }
}

DataPlace BatchStream::place() const { return state_->place; }
int64_t BatchStream::batches_per_epoch() const { return state_->reader.batches_per_epoch(); }

void BatchStream::check_column_count(size_t count) const {
  const std::vector<std::string>& names = state_->reader.data().names();
  if (names.size() != count) {
    fail("batches of {} columns were asked for, but the data set has {}; call batches<{}>() or select()",
         count, excerpts(names), names.size());
  }
}

}  // namespace gradweave
