#pragma once

#include <gradweave/data/batches.h>
#include <gradweave/data/random.h>

#include <functional>
#include <string_view>

namespace gradweave {

/// Where a data set's rows come from. Derive from it for data that is larger than memory, or made on demand.
class DataSource {
 public:
  virtual ~DataSource() = default;

  /// The number of rows and the names of the columns. Each is asked once.
  virtual int64_t size() const = 0;
  virtual std::vector<std::string> names() const = 0;
  /// These rows, in this order. For runs to repeat, the result must depend on the arguments alone. With
  /// prefetching it is called from another thread, and so possibly from two at once.
  virtual Batch read(std::span<const int64_t> rows, Random& random) const = 0;
  /// How many batches are worth reading ahead where nobody asks for any. A slow source overrides this.
  virtual int default_prefetch() const { return 0; }
};

struct Column {
  std::string name;
  /// The rows are along the first axis.
  Tensor values;
};

struct DataSplit;

/// Rows with any number of named columns. It is a cheap handle: what is derived from it shares its data, and
/// does its work batch by batch.
class Dataset {
 public:
  /// No rows and no columns.
  Dataset();
  /// Tensors in memory, which are not copied: `Dataset({{"x", features}, {"y", labels}})`.
  Dataset(std::initializer_list<Column> columns) : Dataset(std::vector<Column>(columns)) {}
  explicit Dataset(std::vector<Column> columns);
  explicit Dataset(std::shared_ptr<const DataSource> source);

  int64_t size() const;
  const std::vector<std::string>& names() const;
  /// That of its source, or of the data set that it is derived from.
  int default_prefetch() const;
  /// Reads all of one column.
  Tensor column(std::string_view name) const;
  /// Reads the given rows.
  Batch read(std::span<const int64_t> rows, Random& random) const;

  /// `for (auto [images, labels] : train.batches({.size = 100}))` goes through one epoch. A data set with
  /// three columns has `batches<3>`.
  template <size_t Columns = 2>
  Batches<Columns> batches(const BatchOptions& options = {}) const {
    return Batches<Columns>(*this, options);
  }

  /// Rows `begin` up to `end`.
  Dataset rows(int64_t begin, int64_t end) const;
  /// Holds a random `fraction` of the rows out. Both parts keep the order of the rows.
  DataSplit split(double fraction, uint64_t seed = 0) const;
  /// These columns, in this order. One may be named twice, as for an autoencoder.
  Dataset select(const std::vector<std::string>& names) const;

  /// A column as float32, times `factor`. Pixels take a quarter of the memory if they stay bytes until here.
  Dataset scale(std::string_view column, double factor) const;
  /// A column of class numbers as float32 rows of `classes` zeros and ones.
  Dataset one_hot(std::string_view column, int64_t classes) const;
  /// A column with each row in another shape. One dimension may be `any`.
  Dataset reshape(std::string_view column, const Shape& row_shape) const;

  /// Changes a copy of each batch, in place or by replacing its tensors. Take random numbers from `random`
  /// alone, and a run repeats and resumes exactly.
  using Transform = std::function<void(Batch& batch, Random& random)>;
  /// If the transform adds or removes columns, `names` are those of its result.
  Dataset map(Transform transform, const std::vector<std::string>& names = {}) const;

 private:
  friend class BatchStream;
  struct State;

  size_t index_of(std::string_view column) const;
  int64_t count_shuffled_pass(bool is_sharded) const;

  std::shared_ptr<State> state_;
};

struct DataSplit {
  Dataset kept;
  Dataset held_out;
};

}  // namespace gradweave
