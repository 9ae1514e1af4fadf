#include "model/bad_row.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"

namespace gradweave {
namespace {

std::vector<int64_t> row_numbers(int64_t size, const BatchOptions& batching) {
  Tensor numbers(DType::int64, {size});
  std::iota(numbers.values<int64_t>().begin(), numbers.values<int64_t>().end(), 0);
  return BatchStream(Dataset{{"row", numbers}}, batching).next_batch()[0].to_vector<int64_t>();
}

/// A value that is not finite, or whose square is not in float32.
std::optional<double> wild_value(const Tensor& values) {
  if (!is_floating(values.dtype())) return {};
  for (const double value : values.to_vector<double>()) {
    if (!(std::abs(value) < 1e19)) return value;
  }
  return {};
}

template <class Action>
std::string message_of(const Action& action) {
  try {
    action();
    return "";
  } catch (const Error& error) {
    return error.reason();
  }
}

}  // namespace

std::string explain_by_row(Session& session, Feeder feed, BatchOptions batching, const Output& fetch,
                           std::string_view failure) {
  const Dataset& data = feed.data();
  batching.prefetch = 0;
  const std::vector<int64_t> numbers = row_numbers(data.size(), batching);
  // As it was augmented, if it can be read at all.
  Batch whole;
  message_of([&] { whole = BatchStream(data, batching).next_batch(); });

  // What also fails on zeros, such as a shape, is not the fault of a row.
  Batch zeros;
  for (const Tensor& column : whole) {
    std::vector<int64_t> dims = column.shape().dims();
    dims[0] = 1;
    zeros.emplace_back(column.dtype(), Shape(dims));
  }
  if (!zeros.empty() && !message_of([&] { session.run(feed(zeros), fetch); }).empty()) return "";

  for (int64_t place = 0; place < std::ssize(numbers); ++place) {
    const std::string where = fmt::format("row {} of the data set (counted from 0)", numbers[place]);
    Batch row = whole;
    Tensor result;
    const std::string problem = message_of([&] {
      Random random(0);
      for (Tensor& column : row) column = column.rows(place, place + 1);
      if (whole.empty()) row = data.read({&numbers[place], 1}, random);
      result = session.run(feed(row), fetch);
    });
    if (!problem.empty()) return fmt::format("{}: {}", where, problem);
    for (size_t column = 0; column < row.size(); ++column) {
      // A loss may pass over the targets that are NaN.
      const std::optional<double> wild = wild_value(row[column]);
      if (wild && (std::isfinite(*wild) || wild_value(result)))
        return fmt::format("{} holds {:g} in column '{}': {}", where, *wild, data.names()[column], failure);
    }
  }
  return "";
}

}  // namespace gradweave
