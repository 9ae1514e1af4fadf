// A data set's own state, and the source that holds tensors in memory. steps.cc derives data sets.
#include <gradweave/data/dataset.h>

#include <atomic>
#include <numeric>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "text/text.h"

namespace gradweave {
namespace {

bool are_consecutive(std::span<const int64_t> rows) {
  return std::ranges::adjacent_find(rows, [](int64_t a, int64_t b) { return b != a + 1; }) == rows.end();
}

Tensor gather_rows(const Tensor& column, std::span<const int64_t> rows) {
  std::vector<int64_t> dims = column.shape().dims();
  const int64_t row_size = column.size() / dims[0];
  const auto row_bytes = static_cast<int64_t>(row_size * size_of(column.dtype()));
  dims[0] = std::ssize(rows);
  Tensor batch = Tensor::uninitialized(column.dtype(), Shape(std::move(dims)));
  const auto* from = static_cast<const char*>(column.data());
  auto* to = static_cast<char*>(batch.data());
  // Shuffled rows miss the cache, and are too short for the processor to notice where they go on.
  constexpr size_t rows_ahead = 2;
  constexpr int64_t line_bytes = 64, bytes_ahead = 1024;
  for (size_t index = 0; index < rows.size(); ++index, to += row_bytes) {
    const char* coming = from + rows[std::min(index + rows_ahead, rows.size() - 1)] * row_bytes;
    for (int64_t at = 0; at < std::min(row_bytes, bytes_ahead); at += line_bytes)
      __builtin_prefetch(coming + at);
    copy_elements(column.dtype(), from + rows[index] * row_bytes, to, row_size);
  }
  return batch;
}

class MemorySource : public DataSource {
 public:
  explicit MemorySource(std::vector<Column> columns) : columns_(std::move(columns)) {
    for (const auto& [name, values] : columns_) {
      if (!values || values.shape().rank() == 0)
        fail("the column '{}' needs a tensor with an axis of rows", name);
      if (values.shape()[0] != columns_[0].values.shape()[0]) {
        fail("the column '{}' has {} rows, but '{}' has {}", name, values.shape()[0], columns_[0].name,
             columns_[0].values.shape()[0]);
      }
    }
  }

  int64_t size() const override { return columns_.empty() ? 0 : columns_[0].values.shape()[0]; }

  std::vector<std::string> names() const override {
    std::vector<std::string> names;
    for (const Column& column : columns_) names.push_back(column.name);
    return names;
  }

  Batch read(std::span<const int64_t> rows, Random&) const override {
    const bool consecutive = are_consecutive(rows);
    const int64_t first = rows.empty() ? 0 : rows[0];
    Batch batch;
    batch.reserve(columns_.size());
    for (const Column& column : columns_) {
      batch.push_back(consecutive ? column.values.rows(first, first + std::ssize(rows))
                                  : gather_rows(column.values, rows));
    }
    return batch;
  }

 private:
  std::vector<Column> columns_;
};

}  // namespace

struct Dataset::State {
  std::shared_ptr<const DataSource> source;
  int64_t size = 0;
  std::vector<std::string> names;
  std::atomic<int64_t> shuffled_passes = 0;
  /// Apart, so that a look at the data on one rank does not change its order alone.
  std::atomic<int64_t> sharded_passes = 0;
};

Dataset::Dataset() : Dataset(std::vector<Column>()) {}

Dataset::Dataset(std::vector<Column> columns) : Dataset(std::make_shared<MemorySource>(std::move(columns))) {}

Dataset::Dataset(std::shared_ptr<const DataSource> source) : state_(std::make_shared<State>()) {
  if (!source) fail("a data set needs a source, not a null pointer");
  state_->size = source->size();
  if (state_->size < 0) fail("a data source cannot have {} rows", state_->size);
  state_->names = source->names();
  state_->source = std::move(source);
}

int64_t Dataset::size() const { return state_->size; }
const std::vector<std::string>& Dataset::names() const { return state_->names; }
int Dataset::default_prefetch() const { return state_->source->default_prefetch(); }
int64_t Dataset::count_shuffled_pass(bool is_sharded) const {
  return (is_sharded ? state_->sharded_passes : state_->shuffled_passes)++;
}

size_t Dataset::index_of(std::string_view column) const {
  const auto found = std::ranges::find(names(), column);
  if (found == names().end()) fail("the data set has no column '{}'; it has {}", column, excerpts(names()));
  return found - names().begin();
}

Tensor Dataset::column(std::string_view name) const {
  const size_t index = index_of(name);
  std::vector<int64_t> all(size());
  std::iota(all.begin(), all.end(), 0);
  Random random(0);
  return read(all, random)[index];
}

Batch Dataset::read(std::span<const int64_t> rows, Random& random) const {
  for (const int64_t row : rows) {
    if (row < 0 || row >= size()) fail("a data set of {} rows has no row {}", size(), row);
  }
  Batch batch = state_->source->read(rows, random);
  if (batch.size() != names().size()) {
    fail("a batch has {} tensors, but the data set's columns are {}", batch.size(), excerpts(names()));
  }
  for (size_t index = 0; index < batch.size(); ++index) {
    const Tensor& values = batch[index];
    if (!values || values.shape().rank() == 0 || values.shape()[0] != std::ssize(rows)) {
      fail("{} rows were asked for, but the column '{}' came {}", rows.size(), names()[index],
           values ? "with the shape " + to_string(values.shape()) : "without a value");
    }
  }
  return batch;
}

}  // namespace gradweave
