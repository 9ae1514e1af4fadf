// Data sets that are derived from others. Each step wraps the reading of the one before it.
#include <gradweave/data/dataset.h>

#include <cmath>

#include "core/fail.h"

namespace gradweave {
namespace {

using Reader = std::function<Batch(std::span<const int64_t> rows, Random& random)>;

class Step : public DataSource {
 public:
  Step(const Dataset& from, int64_t size, std::vector<std::string> names, Reader reader)
      : size_(size), ahead_(from.default_prefetch()), names_(std::move(names)), reader_(std::move(reader)) {}

  int64_t size() const override { return size_; }
  std::vector<std::string> names() const override { return names_; }
  Batch read(std::span<const int64_t> rows, Random& random) const override { return reader_(rows, random); }
  int default_prefetch() const override { return ahead_; }

 private:
  int64_t size_;
  int ahead_;
  std::vector<std::string> names_;
  Reader reader_;
};

Dataset derive(const Dataset& from, int64_t size, std::vector<std::string> names, Reader reader) {
  return Dataset(std::make_shared<Step>(from, size, std::move(names), std::move(reader)));
}

/// Row r of the result is row `original(r)` of `data`.
template <class Original>
Dataset pick_rows(const Dataset& data, int64_t size, Original original) {
  return derive(data, size, data.names(), [data, original](std::span<const int64_t> rows, Random& random) {
    std::vector<int64_t> originals(rows.size());
    std::ranges::transform(rows, originals.begin(), std::cref(original));
    return data.read(originals, random);
  });
}

Dataset pick_in_order(const Dataset& data, std::vector<int64_t> rows) {
  std::ranges::sort(rows);
  return pick_rows(data, std::ssize(rows), [rows](int64_t row) { return rows[row]; });
}

Dataset convert_column(const Dataset& data, size_t column,
                       const std::function<Tensor(const Tensor&)>& convert) {
  return derive(data, data.size(), data.names(), [=](std::span<const int64_t> rows, Random& random) {
    Batch batch = data.read(rows, random);
    try {
      batch[column] = convert(batch[column]);
    } catch (const Error& error) {
      fail("column '{}': {}", data.names()[column], error.reason());
    }
    return batch;
  });
}

template <class T>
Tensor scale_elements(const Tensor& values, float factor) {
  Tensor scaled = Tensor::uninitialized(DType::float32, values.shape());
  const T* from = values.values<T>().data();
  float* to = scaled.values<float>().data();
  const int64_t count = values.size();
  // Left to itself at -O2, GCC does not vectorise this, and it then takes as long as a small model's step.
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) to[index] = static_cast<float>(from[index]) * factor;
  return scaled;
}

Tensor encode_one_hot(const Tensor& labels, int64_t classes) {
  std::vector<int64_t> dims = labels.shape().dims();
  dims.push_back(classes);
  Tensor encoded(DType::float32, Shape(std::move(dims)));
  float* row = encoded.values<float>().data();
  for (const double label : labels.to_vector<double>()) {
    if (!(label >= 0 && label < static_cast<double>(classes)) || label != std::floor(label)) {
      fail("the label {} is not a whole number from 0 to {}", label, classes - 1);
    }
    row[static_cast<int64_t>(label)] = 1;
    row += classes;
  }
  return encoded;
}

}  // namespace

Dataset Dataset::rows(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > size()) {
    fail("a data set of {} rows has no rows {} to {}", size(), begin, end);
  }
  return pick_rows(*this, end - begin, [begin](int64_t row) { return begin + row; });
}

DataSplit Dataset::split(double fraction, uint64_t seed) const {
  if (!(fraction > 0 && fraction < 1))
    fail("the fraction to hold out must be between 0 and 1, not {}", fraction);
  const int64_t count = std::llround(fraction * static_cast<double>(size()));
  if (count == 0 || count == size())
    fail("holding out {} of {} rows leaves one part empty", fraction, size());
  const std::vector<int64_t> order = Random(seed).permutation(size());
  return {pick_in_order(*this, {order.begin() + count, order.end()}),
          pick_in_order(*this, {order.begin(), order.begin() + count})};
}

Dataset Dataset::select(const std::vector<std::string>& names) const {
  std::vector<size_t> columns;
  for (const std::string& name : names) columns.push_back(index_of(name));
  return derive(*this, size(), names, [data = *this, columns](std::span<const int64_t> rows, Random& random) {
    const Batch all = data.read(rows, random);
    Batch chosen;
    for (const size_t column : columns) chosen.push_back(all[column]);
    return chosen;
  });
}

Dataset Dataset::scale(std::string_view column, double factor) const {
  return convert_column(*this, index_of(column), [factor = static_cast<float>(factor)](const Tensor& values) {
    return values.dtype() == DType::uint8 ? scale_elements<uint8_t>(values, factor)
                                          : scale_elements<float>(values.cast(DType::float32), factor);
  });
}

Dataset Dataset::one_hot(std::string_view column, int64_t classes) const {
  if (classes < 1) fail("one-hot labels need at least one class, not {}", classes);
  return convert_column(*this, index_of(column),
                        [classes](const Tensor& labels) { return encode_one_hot(labels, classes); });
}

Dataset Dataset::reshape(std::string_view column, const Shape& row_shape) const {
  if (!row_shape.has_rank()) fail("cannot reshape the column '{}' to {}", column, row_shape);
  return convert_column(*this, index_of(column), [row_shape](const Tensor& values) {
    std::vector<int64_t> dims{values.shape()[0]};
    dims.insert(dims.end(), row_shape.dims().begin(), row_shape.dims().end());
    return values.reshape(Shape(std::move(dims)));
  });
}

Dataset Dataset::map(Transform transform, const std::vector<std::string>& names) const {
  if (!transform) fail("map() needs a function");
  return derive(
      *this, size(), names.empty() ? this->names() : names,
      [data = *this, transform = std::move(transform)](std::span<const int64_t> rows, Random& random) {
        Batch batch = data.read(rows, random);
        for (Tensor& values : batch) values = values.clone();
        transform(batch, random);
        return batch;
      });
}

}  // namespace gradweave
