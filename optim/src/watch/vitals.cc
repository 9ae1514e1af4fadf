#include "watch/vitals.h"

#include <cmath>
#include <numeric>

#include "ops/identity.h"

namespace gradweave {
namespace {

template <class Visit>
void visit_reals(const Tensor& values, const Visit& visit) {
  if (values.dtype() == DType::float32) return visit(values.values<float>());
  visit(values.values<double>());
}

}  // namespace

Tensor sample_of(const Tensor& values) {
  constexpr int64_t most = 2048;
  const int64_t size = values.size();
  Tensor sample = Tensor::uninitialized(DType::float64, {std::min(size, most)});
  // A stride that shares no factor with the size shares none with the length of a row.
  int64_t stride = std::max<int64_t>((size + most - 1) / most, 1);
  while (size > 0 && std::gcd(stride, size) > 1) ++stride;
  visit_reals(values, [&](auto elements) {
    for (int64_t place = 0; double& taken : sample.values<double>()) {
      taken = elements[place];
      place += place + stride < size ? stride : stride - size;
    }
  });
  return sample;
}

void MeanSquare::add(const Tensor& sample, int64_t count) {
  if (count == 0) return;
  const auto values = sample.values<double>();
  sum_ += std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0) *
          static_cast<double>(count) / static_cast<double>(values.size());
  count_ += static_cast<double>(count);
}

double MeanSquare::root() const { return count_ == 0 ? 0 : std::sqrt(sum_ / count_); }

std::optional<double> DeadUnits::share_after(const Tensor& activations, int unit_axis) {
  constexpr int64_t telling_rows = 16;
  if (activations.shape().rank() < 2 || activations.size() == 0) return {};
  const Shape& shape = activations.shape();
  const int64_t units = shape[unit_axis], rows = shape[0];
  int64_t run = 1;
  for (int axis = shape.rank() - 1; unit_axis >= 0 && axis > unit_axis; --axis) run *= shape[axis];
  idle_rows_.resize(units);
  rows_ += rows;
  // Row by row, and only for the units that have not shown life yet, which are soon few.
  std::vector<int64_t> idle(units);
  std::iota(idle.begin(), idle.end(), 0);
  visit_reals(activations, [&](auto elements) {
    for (size_t first = 0; first < elements.size() && !idle.empty(); first += units * run) {
      std::erase_if(idle, [&](int64_t unit) {
        return std::ranges::any_of(elements.subspan(first + unit * run, run),
                                   [](auto value) { return value != 0; });
      });
    }
  });
  std::vector<int64_t> idle_rows(units);
  for (const int64_t unit : idle) idle_rows[unit] = idle_rows_[unit] + rows;
  idle_rows_ = std::move(idle_rows);
  if (rows_ < telling_rows) return {};
  const auto dead = std::ranges::count_if(idle_rows_, [](int64_t count) { return count >= telling_rows; });
  return static_cast<double>(dead) / static_cast<double>(units);
}

std::optional<double> saturated_share(const Node& function, const Tensor& sample) {
  if (!is_op(function, {"Tanh", "Sigmoid"}) || sample.size() == 0) return {};
  const bool is_tanh = function.type() == "Tanh";
  const auto count = std::ranges::count_if(sample.values<double>(), [&](double value) {
    return std::abs(is_tanh ? value : 2 * value - 1) > 0.99;
  });
  return static_cast<double>(count) / static_cast<double>(sample.size());
}

}  // namespace gradweave
