#include "model/feeder.h"

#include "core/fail.h"

namespace gradweave {
namespace {

/// Rounding a real is harmless. Changing a label or an id is not.
Tensor convert(const Tensor& values, DType dtype) {
  Tensor converted = values.cast(dtype);
  if (is_floating(dtype) || (values.dtype() == DType::uint8 && size_of(dtype) > 1)) return converted;
  const std::vector<double> before = values.to_vector<double>(), after = converted.to_vector<double>();
  const auto changed = std::ranges::mismatch(before, after).in1;
  if (changed != before.end()) fail("it holds {}, but the model takes {}", *changed, dtype);
  return converted;
}

std::vector<int64_t> without_ones(std::vector<int64_t> dims) {
  dims.erase(std::remove(dims.begin() + 1, dims.end(), 1), dims.end());
  return dims;
}

Tensor fit_axes(const Tensor& values, const Shape& wanted) {
  const std::vector<int64_t> given = without_ones(values.shape().dims());
  if (!Shape(given).is_compatible_with(Shape(without_ones(wanted.dims())))) {
    fail("a batch has the shape {}, but the model takes {}", values.shape(), wanted);
  }
  std::vector<int64_t> dims;
  auto next = given.begin();
  for (const int64_t dim : wanted.dims()) dims.push_back(dim == 1 && !dims.empty() ? 1 : *next++);
  return values.reshape(Shape(std::move(dims)));
}

}  // namespace

Feeder::Feeder(const std::vector<Output>& placeholders, const Dataset& data) : columns_(data.names()) {
  std::string wanted;
  for (const Output& placeholder : placeholders) {
    feeds_.emplace_back(placeholder, Tensor());
    wanted += fmt::format("{}'{}'", wanted.empty() ? "" : ", ", placeholder.node().name());
  }
  if (columns_.size() != feeds_.size()) {
    fail("the model needs a column for each of {}, but the data set has {}; select() picks columns", wanted,
         columns_.size());
  }
}

const Feeds& Feeder::operator()(Batch batch) {
  for (size_t index = 0; index < feeds_.size(); ++index) {
    auto& [placeholder, values] = feeds_[index];
    values = std::move(batch[index]);
    try {
      if (values.dtype() != placeholder.dtype()) values = convert(values, placeholder.dtype());
      if (!values.shape().is_compatible_with(placeholder.shape()))
        values = fit_axes(values, placeholder.shape());
    } catch (const Error& error) {
      fail("column '{}', for '{}': {}", columns_[index], placeholder.node().name(), error.what());
    }
  }
  return feeds_;
}

}  // namespace gradweave
