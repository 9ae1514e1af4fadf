#include "graph/tensorflow/control/lists.h"

#include <utility>

#include "core/structural_ops.h"

namespace gradweave::tf {
namespace {

Output as_int32(const Output& x) { return cast(x, DType::int32); }
Output without_first(const Output& sizes) { return strided_slice(sizes, {{.begin = 1}}); }

/// -1 stands for a size that is not known, and as a scalar for a rank that is not.
Shape declared_by(const Output& sizes) {
  const TensorInfo& info = info_of(sizes);
  const Tensor& entries = info.value ? info.value : info.partial_value;
  if (!entries || sizes.shape().rank() != 1) return Shape::unknown();
  Dims dims = entries.to_vector<int64_t>();
  for (int64_t& size : dims) size = size < 0 ? any : size;
  return Shape(dims);
}

/// One node of a list op. TensorArray's ops take a handle first, and last a flow, which is the list.
struct ListCall {
  Output operator[](size_t input) const {
    if (input >= inputs.size()) fail("input {} is missing", input);
    return inputs[input].as_tensor();
  }
  bool is_array() const { return type.starts_with("TensorArray"); }
  TensorList list() const {
    const std::optional<TensorList>& given = (is_array() ? inputs.back() : inputs[0]).list;
    if (!given) fail("it takes a list that the graph itself makes");
    return *given;
  }
  TensorList new_list(const Output& size, const Output& element_sizes) const {
    return {as_int32(size), attrs.get<DType>("element_dtype"), declared_by(element_sizes), element_sizes};
  }

  std::string_view type;
  const ImportedValues& inputs;
  const Attrs& attrs;
};

ImportedValues written(TensorList list, const Output& places, const Output& values) {
  // Each change makes a copy.
  constexpr size_t most_writes = 64;
  if (list.is_joined) fail("it is written to in another way than element by element");
  if (list.writes.size() >= most_writes) list = list.settled();
  if (list.grows) list.size = maximum(list.size, reduce_max(as_int32(places)) + 1);
  list.writes.push_back({as_int32(places), values});
  return {{.list = list}};
}

ImportedValues with_element(TensorList list, const Output& place, const Output& value) {
  if (!list.is_joined) return written(list, reshape(place, {1}), expand_dims(value, 0));
  const Scope after =
      after_asserting(equal(as_int32(place), list.size), "an array that is joined must be written in order");
  list.base = concat({list.base, reshape(value, {-1})}, 0);
  list.size = list.size + 1;
  list.element = value.shape();
  list.element_sizes = shape_of(value);
  return {{.list = list}};
}

ImportedValues new_array(const ListCall& c) {
  TensorList list{as_int32(c[0]), c.attrs.get<DType>("dtype"),
                  c.attrs.get("element_shape", Shape::unknown())};
  list.grows = c.attrs.get("dynamic_size", false);
  if (c.attrs.contains(joined_attr)) {
    list.is_joined = true;
    list.size = zeros_like(list.size);
    list.base = constant(list.size.graph(), Tensor(list.dtype, {0}));
    list.element_sizes = constant(list.size.graph(), Tensor(DType::int32, {1}));
  }
  return {{.list = list}, {.list = list}};
}

ImportedValues joined_elements(const ListCall& c) {
  const TensorList list = c.list();
  if (!list.is_joined) {
    const Output all = list.stacked(), sizes = shape_of(all);
    const Output rows = expand_dims(dim(all, 0) * dim(all, 1), 0);
    return {{reshape(all, concat({rows, without_first(without_first(sizes))}, 0))}, {}};
  }
  Dims dims = list.element.dims();
  if (!dims.empty()) dims[0] = any;
  const Output sizes =
      concat({constant(list.size.graph(), Tensor::of<int>({1}, {-1})), without_first(list.element_sizes)}, 0);
  return {{ensure_shape(reshape(list.base, sizes), dims.empty() ? Shape::unknown() : Shape(dims))}, {}};
}

ImportedValues popped(const ListCall& c) {
  TensorList list = c.list().settled();
  list.size = list.size - 1;
  const Output last = gather(list.base, list.size);
  list.base = part_along(list.base, 0, 0, cast(list.size, DType::int64));
  return {{.list = list}, {last}};
}

using ListLowering = ImportedValues (*)(const ListCall&);

const std::map<std::string_view, ListLowering>& list_lowerings() {
  using C = const ListCall&;
  using Results = ImportedValues;
  constexpr ListLowering look_up = [](C c) -> Results { return {{gather(c.list().stacked(), c[1])}}; };
  constexpr ListLowering length = [](C c) -> Results { return {{c.list().size}}; };
  constexpr ListLowering scatter = [](C c) {
    TensorList list = c.new_list(c.inputs.size() > 3 ? maximum(c[3], 0) : Operand(0).like(c[1]), c[2]);
    list.grows = true;
    return written(list, c[1], c[0]);
  };
  static const std::map<std::string_view, ListLowering> table{
      {"TensorListReserve", [](C c) -> Results { return {{.list = c.new_list(c[1], c[0])}}; }},
      {"EmptyTensorList", [](C c) -> Results { return {{.list = c.new_list(Operand(0).like(c[1]), c[0])}}; }},
      {"TensorListFromTensor", [](C c) -> Results { return {{.list = TensorList::of_rows(c[0])}}; }},
      {"TensorListScatter", scatter},
      {"TensorListScatterV2", scatter},
      {"TensorListScatterIntoExistingList", [](C c) { return written(c.list(), c[2], c[1]); }},
      {"TensorListSetItem",
       [](C c) {
         TensorList list = c.list();
         list.grows = c.attrs.get("resize_if_index_out_of_bounds", false);
         return with_element(list, c[1], c[2]);
       }},
      {"TensorListPushBack",
       [](C c) {
         TensorList list = c.list();
         const Output place = std::exchange(list.size, list.size + 1);
         list.grows = false;
         return with_element(list, place, c[1]);
       }},
      {"TensorListPopBack", popped},
      {"TensorListGetItem", look_up},
      {"TensorListGather", look_up},
      {"TensorListStack", [](C c) -> Results { return {{c.list().stacked()}}; }},
      {"TensorListConcat", joined_elements},
      {"TensorListConcatV2", joined_elements},
      {"TensorListLength", length},
      {"TensorArrayV3", new_array},
      {"TensorArrayWriteV3", [](C c) { return with_element(c.list(), c[1], c[2]); }},
      {"TensorArrayScatterV3", [](C c) { return written(c.list(), c[1], c[2]); }},
      {"TensorArrayReadV3", look_up},
      {"TensorArrayGatherV3", look_up},
      {"TensorArrayConcatV3", joined_elements},
      {"TensorArraySizeV3", length},
  };
  return table;
}

}  // namespace

/// Finds for each place the row that it got last, so that only this one has a gradient.
Output TensorList::stacked() const {
  if (is_joined) fail("an array that is joined cannot also be read");
  if (was_read) *was_read = true;
  const Graph graph = size.graph();
  if (base && writes.empty()) return base;
  const auto zeros = [&](const Output& count, const Output& row) {
    return fill(graph, concat({expand_dims(count, 0), row}, 0), 0, dtype);
  };
  if (writes.empty()) {
    if (element.is_known()) return zeros(size, Integers(element).in(graph));
    if (!element_sizes || element_sizes.shape().rank() != 1 || known(element_sizes))
      fail("it reads a list to which nothing was written, and whose elements' shape is not known");
    return zeros(size, as_int32(element_sizes));
  }
  Output count = Operand(1).like(size), sources = zeros_like(range(graph, 0, size));
  Outputs parts{zeros(count, without_first(shape_of(writes[0].values)))};
  if (base) {
    const Output places = range(graph, 0, size);
    sources = select(less(places, dim(base, 0)), places + 1, 0);
    count = count + dim(parts.emplace_back(base), 0);
  }
  for (const auto& [places, values] : writes) {
    const Output first = std::exchange(count, count + dim(places, 0));
    sources = op("TensorScatterUpdate", {sources, expand_dims(places, 1), range(graph, first, count)});
    parts.push_back(values);
  }
  return gather(concat(parts, 0), sources);
}

TensorList TensorList::settled() const {
  TensorList list = *this;
  list.base = stacked();
  list.writes.clear();
  return list;
}

const Output& Imported::as_tensor() const {
  if (list) fail("it takes a tensor, not a list");
  if (!tensor) fail("it reads a tensor that exists only inside a loop or a branch, or that gradweave lacks");
  return tensor;
}

bool is_list_op(std::string_view type) { return list_lowerings().contains(type); }

ImportedValues lower_list_op(std::string_view type, const ImportedValues& inputs, const Attrs& attrs) {
  if (inputs.empty()) fail("it has no input");
  return list_lowerings().at(type)({type, inputs, attrs});
}

}  // namespace gradweave::tf
