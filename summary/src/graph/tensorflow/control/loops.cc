#include "graph/tensorflow/control/loops.h"

namespace gradweave::tf {
namespace {

Output truth_of(const Output& condition) {
  const Output scalar = as_scalar(condition);
  return scalar.dtype() == DType::boolean ? scalar : not_equal(scalar, 0);
}

/// What holds for a state that begins with one shape and is given the other.
Shape relaxed(const Shape& first, const Shape& next) {
  if (!first.has_rank() || !next.has_rank()) return first.has_rank() ? Shape::of_rank(first.rank()) : first;
  if (first.rank() != next.rank()) return Shape::unknown();
  Dims dims = first.dims();
  for (int axis = 0; axis < first.rank(); ++axis) dims[axis] = first[axis] == next[axis] ? first[axis] : any;
  return Shape(dims);
}

/// A tensor is one of our states. A list's size is one too, and its writes are rows; only a list that the
/// body also reads, or joins, is carried whole. What the body does to shapes and lists shows only once it is
/// built, so it may have to be built again.
class LoopBuilder {
 public:
  LoopBuilder(ImportedValues initial, const BodyBuilder& condition, const BodyBuilder& step)
      : initial_(std::move(initial)), condition_(condition), step_(step) {
    for (Imported& value : initial_) {
      is_carried_.push_back(value.list && value.list->is_joined);
      if (value.list && !value.list->writes.empty()) value.list = value.list->settled();
    }
  }

  ImportedValues build() {
    const Output start = truth_of(condition_(initial_).at(0).as_tensor());
    const Output steps = whole(start.graph(), std::numeric_limits<int64_t>::max());
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      Outputs first = flattened(initial_);
      for (size_t place = 0; place < shapes_.size(); ++place) {
        if (first[place].shape() != shapes_[place])
          first[place] = op("PlaceholderWithDefault", {first[place]}, {{"shape", shapes_[place]}});
      }
      try {
        return results_of(scan([&](const Outputs& state, const Outputs&) { return take_step(state); }, first,
                               {}, {.steps = steps, .start = start}, "loop"));
      } catch (const BuildAgain&) {
        continue;
      }
    }
    fail("the shapes of its states do not settle");
  }

 private:
  struct BuildAgain {};
  static constexpr int most_attempts = 5;

  Outputs flattened(const ImportedValues& values) const {
    Outputs tensors;
    for (size_t place = 0; place < values.size(); ++place) {
      const std::optional<TensorList>& list = values[place].list;
      tensors.push_back(list ? list->size : values[place].as_tensor());
      if (list && is_carried_[place]) tensors.push_back(list->is_joined ? list->base : list->stacked());
      if (list && list->is_joined) tensors.push_back(list->element_sizes);
    }
    return tensors;
  }

  ImportedValues unflattened(const Outputs& tensors) const {
    ImportedValues values = initial_;
    auto next = tensors.begin();
    for (size_t place = 0; Imported & value : values) {
      (value.list ? value.list->size : value.tensor) = *next++;
      if (value.list && is_carried_[place]) value.list->base = *next++;
      if (value.list && value.list->is_joined) value.list->element_sizes = *next++;
      ++place;
    }
    return values;
  }

  ScanStep take_step(const Outputs& state) {
    given_ = unflattened(state);
    for (Imported& value : given_) {
      if (value.list) value.list->was_read = std::make_shared<bool>();
    }
    next_ = step_(given_);
    for (size_t place = 0; place < given_.size(); ++place) {
      const std::optional<TensorList>&before = given_[place].list, &after = next_[place].list;
      if (before.has_value() != after.has_value() ||
          (before && after && before->is_joined != after->is_joined))
        fail("state {} changes between a tensor and a list", place);
    }
    ScanStep step{.state = flattened(next_), .keep_going = truth_of(condition_(next_).at(0).as_tensor())};
    bool fits = true;
    for (size_t place = 0; place < given_.size(); ++place) {
      const std::optional<TensorList>&before = given_[place].list, &after = next_[place].list;
      if (!before || !after || is_carried_[place]) continue;
      // A list that was made anew has another `was_read`.
      if (after->base != before->base || after->was_read != before->was_read ||
          (*before->was_read && !after->writes.empty())) {
        is_carried_[place] = true;
        fits = false;
      }
      for (const auto& [places, values] : after->writes) step.rows = step.rows + Outputs{places, values};
    }
    shapes_.clear();
    if (!fits) throw BuildAgain();
    for (size_t place = 0; place < state.size(); ++place)
      fits &= shapes_.emplace_back(relaxed(state[place].shape(), step.state[place].shape())) ==
              state[place].shape();
    if (!fits) throw BuildAgain();
    return step;
  }

  ImportedValues results_of(const ScanResult& done) const {
    ImportedValues results = unflattened(done.state);
    auto rows = done.stacked.begin();
    for (size_t place = 0; place < results.size(); ++place) {
      std::optional<TensorList>& list = results[place].list;
      const std::optional<TensorList>&first = initial_[place].list, &before = given_[place].list,
            &after = next_[place].list;
      if (!list || !first || !before || !after) continue;
      if (after->size == before->size) list->size = first->size;
      list->element = after->element;
      for (size_t write = 0; !is_carried_[place] && write < after->writes.size(); ++write, rows += 2) {
        const Output places = reshape(rows[0], {-1}),
                     element = strided_slice(shape_of(rows[1]), {{.begin = 2}});
        list->writes.push_back({places, reshape(rows[1], concat({shape_of(places), element}, 0))});
      }
    }
    return results;
  }

  ImportedValues initial_;
  const BodyBuilder& condition_;
  const BodyBuilder& step_;
  std::vector<bool> is_carried_;
  /// Of our states, once a body has shown how they change.
  std::vector<Shape> shapes_;
  /// Of the latest body.
  ImportedValues given_;
  ImportedValues next_;
};

}  // namespace

ImportedValues build_loop(const ImportedValues& initial, const BodyBuilder& condition,
                          const BodyBuilder& step) {
  return LoopBuilder(initial, condition, step).build();
}

ImportedValues build_branch(const Output& condition, const BodyBuilder& if_true,
                            const BodyBuilder& if_false) {
  if (const std::optional<double> value = known_number(condition)) {
    const Scope after = condition.graph().control_dependencies(condition.node().control_inputs());
    return (*value != 0 ? if_true : if_false)({});
  }
  ImportedValues results;
  const auto tensors_of = [&](const BodyBuilder& body) {
    const Scope independent = condition.graph().without_control_dependencies();
    Outputs tensors;
    for (const Imported& value : results = body({})) {
      if (value.list && value.list->is_joined) fail("a branch cannot give an array that is joined");
      tensors.push_back(value.list ? value.list->stacked() : value.as_tensor());
    }
    return tensors;
  };
  const Outputs chosen = cond(
      truth_of(condition), [&] { return tensors_of(if_true); }, [&] { return tensors_of(if_false); },
      "branch");
  for (auto tensor = chosen.begin(); Imported & value : results) {
    value = value.list ? Imported{.list = TensorList::of_rows(*tensor)} : Imported{*tensor};
    ++tensor;
  }
  return results;
}

}  // namespace gradweave::tf
