#include "model/feeder.h"
#include "core/layout_hint.h"

#include <cmath>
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

std::string remedy_for_axes(const Shape& given, const Shape& wanted, bool is_categorical) {
  if (is_categorical && given.rank() + 1 == wanted.rank())
    return "; for class numbers, take sparse_categorical_cross_entropy";
  if (wanted[0] != any && wanted[0] != given[0] && given.rank() == wanted.rank())
    return fmt::format("; give the batch size {}, or export the model with a free first axis", wanted[0]);
  if (given.rank() + 1 == wanted.rank() && given.rank() > 1 && given[-1] == wanted[-1])
    return "; a single example needs a first axis of size 1";
  return std::string(layout_hint(given, wanted));
}

Tensor fit_axes(const Tensor& values, const Shape& wanted, bool is_categorical) {
  const std::vector<int64_t> given = without_ones(values.shape().dims());
  if (!Shape(given).is_compatible_with(Shape(without_ones(wanted.dims())))) {
    fail("a batch has the shape {}, but the model takes {}{}", values.shape(), wanted,
         remedy_for_axes(values.shape(), wanted, is_categorical));
  }
  std::vector<int64_t> dims;
  auto next = given.begin();
  for (const int64_t dim : wanted.dims()) dims.push_back(dim == 1 && !dims.empty() ? 1 : *next++);
  return values.reshape(Shape(std::move(dims)));
}

template <class T>
void check_targets(std::span<const T> targets, const WantedColumn& wanted) {
  const bool is_binary = wanted.kind == TargetKind::binary;
  const auto is_wrong = [&](T target) {
    return (target < 0 || (is_binary && target > 1)) && target != wanted.ignored_label;
  };
  const auto wrong = std::ranges::find_if(targets, is_wrong);
  if (wrong == targets.end()) return;
  fail("it holds {}, but the loss takes targets from 0 {}", *wrong,
       is_binary ? "to 1; number the two classes 0 and 1" : "up");
}

void check_row_weights(const Tensor& weights) {
  for (const double weight : weights.to_vector<double>()) {
    if (!(weight >= 0 && std::isfinite(weight)))
      fail("it holds {}, but a weight is a number from 0 up", weight);
  }
}

/// The first free column that has the name, with or without its scopes; else the count of columns.
size_t namesake(const std::string& name, const std::vector<std::string>& columns,
                const std::vector<size_t>& taken) {
  for (const std::string& wanted : {name, name.substr(name.rfind('/') + 1)}) {
    for (size_t place = 0; place < columns.size(); ++place) {
      if (columns[place] == wanted && std::ranges::count(taken, place) == 0) return place;
    }
  }
  return columns.size();
}

std::string quoted_list(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += fmt::format("{}'{}'", list.empty() ? "" : ", ", name);
  return list;
}

/// Columns by place, since two may share a name.
class Reordered : public DataSource {
 public:
  Reordered(Dataset data, std::vector<size_t> places) : data_(std::move(data)), places_(std::move(places)) {}

  int64_t size() const override { return data_.size(); }
  int default_prefetch() const override { return data_.default_prefetch(); }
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

Feeder::Feeder(const std::vector<Output>& inputs, const Dataset& data, const FeederOptions& options)
    : targets_(options.targets), input_count_(inputs.size()) {
  for (const Output& input : inputs) feeds_.emplace_back(input, Tensor());
  for (const WantedColumn& target : targets_) feeds_.emplace_back(target.placeholder, Tensor());

  const std::vector<std::string>& all = data.names();
  std::vector<size_t> weights, others;
  Feeds unfed;
  for (const WantedColumn& wanted : options.weights) {
    if (const size_t place = namesake(wanted.name, all, {}); place < all.size()) {
      feeds_.emplace_back(wanted.placeholder, Tensor());
      weights.push_back(place);
    } else {
      unfed.emplace_back(wanted.placeholder, Tensor());
      missing_weights_.push_back(wanted.name);
    }
  }
  feeds_.insert(feeds_.end(), unfed.begin(), unfed.end());
  std::vector<std::string> columns;
  for (size_t place = 0; place < all.size(); ++place) {
    if (std::ranges::count(weights, place) + std::ranges::count(options.left_out, all[place]) > 0) continue;
    others.push_back(place);
    columns.push_back(all[place]);
  }

  std::vector<size_t> places = place_inputs_and_targets(inputs, columns, options);
  for (size_t& place : places) place = others[place];
  places.insert(places.end(), weights.begin(), weights.end());
  const bool is_in_order = places.size() == all.size() && std::ranges::is_sorted(places);
  data_ = is_in_order ? data : Dataset(std::make_shared<Reordered>(data, places));
}

std::vector<size_t> Feeder::place_inputs_and_targets(const std::vector<Output>& inputs,
                                                     const std::vector<std::string>& columns,
                                                     const FeederOptions& options) {
  std::vector<std::string> wanted;
  for (const Output& input : inputs) wanted.push_back(input.node().name());
  const std::string input_names = quoted_list(wanted);
  for (const WantedColumn& target : targets_) wanted.push_back(target.name);
  std::vector<size_t> named;
  for (const std::string& name : wanted) named.push_back(namesake(name, columns, named));
  const size_t first_unnamed = std::ranges::find(named, columns.size()) - named.begin();
  if (first_unnamed == named.size()) return named;
  if (options.only_by_name) fail("the data has no column '{}'", wanted[first_unnamed]);
  if (columns.size() < wanted.size() ||
      columns.size() > wanted.size() + (targets_.empty() ? options.spare_columns : 0)) {
    fail("the model needs a column for each of {}, but the data set has {}{}; select() picks columns",
         quoted_list(wanted), columns.size(),
         missing_weights_.empty() ? "" : ", and none for the weights " + quoted_list(missing_weights_));
  }

  std::vector<size_t> places(named.begin(), named.begin() + std::ssize(inputs));
  if (first_unnamed < inputs.size()) {
    for (size_t input = 0; input < inputs.size(); ++input) {
      const bool is_crossed =
          (std::ranges::count(named, input) > 0 && named[input] != input) || columns[input] == "target";
      if (is_crossed && doubt_.empty() && std::ranges::count(columns, columns[input]) == 1) {
        doubt_ = fmt::format(
            "the columns go by place, so '{}' is fed to the input '{}'. Name a column after each of {}, or "
            "order them with select()",
            columns[input], wanted[input], input_names);
      }
    }
    std::iota(places.begin(), places.end(), 0);
  }
  // A target that finds its name takes that column, and the others take the rest in order.
  for (const WantedColumn& target : targets_) places.push_back(namesake(target.name, columns, places));
  for (size_t free = 0; size_t & place : places) {
    while (std::ranges::count(places, free) > 0) ++free;
    if (place == columns.size()) place = free;
  }
  return places;
}

const Feeds& Feeder::operator()(Batch batch) {
  for (size_t index = 0; index < feeds_.size(); ++index) {
    auto& [placeholder, values] = feeds_[index];
    if (index >= batch.size()) {
      values = Tensor::of({rows()}, std::vector<float>(rows(), 1)).cast(placeholder.dtype());
      continue;
    }
    values = std::move(batch[index]);
    try {
      if (values.dtype() != placeholder.dtype()) values = convert(values, placeholder.dtype());
      const bool is_target = index >= input_count_ && index < input_count_ + targets_.size();
      if (!values.shape().is_compatible_with(placeholder.shape())) {
        values = fit_axes(values, placeholder.shape(),
                          is_target && targets_[index - input_count_].kind == TargetKind::categorical);
      }
      if (index < input_count_) continue;
      if (!is_target) {
        check_row_weights(values);
        continue;
      }
      const WantedColumn& target = targets_[index - input_count_];
      if (target.kind == TargetKind::any) continue;
      if (values.dtype() == DType::float32) check_targets<float>(values.values<float>(), target);
      if (values.dtype() == DType::float64) check_targets<double>(values.values<double>(), target);
    } catch (const Error& error) {
      fail("column '{}', for '{}': {}", data_.names()[index], placeholder.node().name(), error.reason());
    }
  }
  return feeds_;
}

}  // namespace gradweave
