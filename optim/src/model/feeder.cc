#include "model/feeder.h"

#include <numeric>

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

template <class T>
void check_targets(std::span<const T> targets, TargetKind kind) {
  const bool is_binary = kind == TargetKind::binary;
  const auto is_wrong = [&](T target) { return target < 0 || (is_binary && target > 1); };
  const auto wrong = std::ranges::find_if(targets, is_wrong);
  if (wrong == targets.end()) return;
  fail("it holds {}, but the loss takes targets from 0 {}", *wrong,
       is_binary ? "to 1; number the two classes 0 and 1" : "up");
}

/// The first free column that has the placeholder's name, with or without its scopes; else the count of
/// columns.
size_t namesake(const Output& placeholder, const std::vector<std::string>& columns,
                const std::vector<size_t>& taken) {
  const std::string& name = placeholder.node().name();
  for (const std::string& wanted : {name, name.substr(name.rfind('/') + 1)}) {
    for (size_t place = 0; place < columns.size(); ++place) {
      if (columns[place] == wanted && std::ranges::count(taken, place) == 0) return place;
    }
  }
  return columns.size();
}

/// Columns by place, since two may share a name.
class Reordered : public DataSource {
 public:
  Reordered(Dataset data, std::vector<size_t> places) : data_(std::move(data)), places_(std::move(places)) {}

  int64_t size() const override { return data_.size(); }
  std::vector<std::string> names() const override { return pick(data_.names()); }
  Batch read(std::span<const int64_t> rows, Random& random) const override {
    return pick(data_.read(rows, random));
  }

 private:
  template <class T>
  std::vector<T> pick(const std::vector<T>& all) const {
    std::vector<T> picked;
    for (const size_t place : places_) picked.push_back(all[place]);
    return picked;
  }

  Dataset data_;
  std::vector<size_t> places_;
};

}  // namespace

Feeder::Feeder(const std::vector<Output>& inputs, const Dataset& data, const Output& target, TargetKind kind)
    : kind_(kind) {
  const std::vector<std::string>& columns = data.names();
  std::vector<size_t> places;
  std::string wanted;
  for (const Output& input : inputs) {
    feeds_.emplace_back(input, Tensor());
    places.push_back(namesake(input, columns, places));
    wanted += fmt::format("{}'{}'", wanted.empty() ? "" : ", ", input.node().name());
  }
  if (target) feeds_.emplace_back(target, Tensor());
  if (columns.size() != feeds_.size() && columns.size() != inputs.size() + 1) {
    fail("the model needs a column for each of {}{}, but the data set has {}; select() picks columns", wanted,
         target ? ", 'target'" : "", columns.size());
  }

  if (std::ranges::count(places, columns.size()) > 0) {
    const size_t target_place = std::ranges::find(columns, "target") - columns.begin();
    for (size_t input = 0; input < inputs.size(); ++input) {
      const bool is_crossed =
          (std::ranges::count(places, input) > 0 && places[input] != input) || input == target_place;
      if (is_crossed && doubt_.empty() && std::ranges::count(columns, columns[input]) == 1) {
        doubt_ = fmt::format(
            "the columns go by place, so '{}' is fed to the input '{}'. Name a column after each of {}, or "
            "order them with select()",
            columns[input], inputs[input].node().name(), wanted);
      }
    }
    std::iota(places.begin(), places.end(), 0);
  }
  for (size_t place = 0; places.size() < feeds_.size(); ++place) {
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  }
  const bool is_in_order = places.size() == columns.size() && std::ranges::is_sorted(places);
  data_ = is_in_order ? data : Dataset(std::make_shared<Reordered>(data, places));
}

const Feeds& Feeder::operator()(Batch batch) {
  for (size_t index = 0; index < feeds_.size(); ++index) {
    auto& [placeholder, values] = feeds_[index];
    values = std::move(batch[index]);
    try {
      if (values.dtype() != placeholder.dtype()) values = convert(values, placeholder.dtype());
      if (!values.shape().is_compatible_with(placeholder.shape()))
        values = fit_axes(values, placeholder.shape());
      if (kind_ == TargetKind::any || index + 1 < feeds_.size()) continue;
      if (values.dtype() == DType::float32) check_targets<float>(values.values<float>(), kind_);
      if (values.dtype() == DType::float64) check_targets<double>(values.values<double>(), kind_);
    } catch (const Error& error) {
      fail("column '{}', for '{}': {}", data_.names()[index], placeholder.node().name(), error.what());
    }
  }
  return feeds_;
}

}  // namespace gradweave
