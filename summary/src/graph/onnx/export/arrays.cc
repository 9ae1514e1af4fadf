// Ops that make, reshape, cut, join and index tensors.
#include "core/structural_ops.h"
#include "graph/onnx/export/writer.h"

namespace gradweave::onnx {
namespace {

constexpr int64_t past_the_end = std::numeric_limits<int64_t>::max();

AllWritten write_same(ModelWriter& w, const Node& node) {
  AllWritten results;
  for (int place = 0; place < node.output_count(); ++place)
    results.push_back(w.as_it_lies(node.input(place)));
  return results;
}

/// ONNX's axes for a list of ours, in our order.
Dims places_in(const Written& x, Dims axes) {
  for (int64_t& axis : axes) axis = x.place_of(axis);
  return axes;
}

std::string written_shape(ModelWriter& w, const Output& tensor) {
  const Written x = w.as_it_lies(tensor);
  const std::string shape = w.add("Shape", {x.name});
  return x.order.empty() ? shape
                         : w.add("Gather", {shape, w.list(places_in(x, count_from(0, std::ssize(x.order))))});
}

AllWritten write_shapes(ModelWriter& w, const Node& node) {
  AllWritten results;
  for (const Output& input : node.inputs()) {
    const std::string result = node.type() == "Size"   ? w.add("Size", {w.as_it_lies(input).name})
                               : node.type() == "Rank" ? w.add("Size", {written_shape(w, input)})
                                                       : written_shape(w, input);
    results.emplace_back(w.converted(result, DType::int64, node.output().dtype()));
  }
  return results;
}

AllWritten write_reshape(ModelWriter& w, const Node& node) {
  const Dims& dims = node.output().shape().dims();
  const bool is_plain = node.output().shape().has_rank() && std::ranges::count(dims, any) <= 1 &&
                        std::ranges::count(dims, 0) == 0;
  const std::string shape = is_plain ? w.list(dims) : w.as_int64(node.input(1));
  return {w.add("Reshape", {w.in_order(node.input(0)), shape}, {{"allowzero", !is_plain}})};
}

/// The new axis goes before the one that follows it in our order.
Written unsqueezed(ModelWriter& w, Written x, int64_t axis) {
  int64_t place = axis;
  if (!x.order.empty()) {
    axis = axis_in(axis, static_cast<int>(x.order.size()) + 1);
    place = axis == std::ssize(x.order) ? axis : x.place_of(axis);
    for (int64_t& other : x.order) other += other >= axis;
    x.order.insert(x.order.begin() + place, axis);
  }
  return {w.add("Unsqueeze", {x.name, w.list({place})}), x.order};
}

Written squeezed(ModelWriter& w, const Written& x, const Dims& places) {
  return places.empty() ? x : Written(w.add("Squeeze", {x.name, w.list(places)}), x.order).without(places);
}

AllWritten write_squeeze(ModelWriter& w, const Node& node) {
  const Dims axes = node.attrs().get("squeeze_dims", Dims());
  if (axes.empty()) return {w.add("Squeeze", {w.in_order(node.input(0))})};
  const Written x = w.as_it_lies(node.input(0));
  return {squeezed(w, x, places_in(x, axes))};
}

AllWritten write_transpose(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  const Dims moves = w.numbers_of(node.input(1));
  Dims order(moves.size());
  for (int64_t axis = 0; const int64_t source : moves)
    order[x.place_of(axis_in(source, static_cast<int>(moves.size())))] = axis++;
  return {{x.name, order}};
}

AllWritten write_like(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  return {{w.add("Expand",
                 {w.number(node.type() == "OnesLike", node.output().dtype()), w.add("Shape", {x.name})}),
           x.order}};
}

AllWritten write_one_hot(ModelWriter& w, const Node& node) {
  const std::string classes =
      w.add("Range", {w.number(0, DType::int64), w.as_int64(node.input(1)), w.number(1, DType::int64)});
  const std::string is_hot =
      w.add("Equal", {w.add("Unsqueeze", {w.as_int64(node.input(0)), w.list({-1})}), classes});
  Written result = w.add("Where", {is_hot, w.in_order(node.input(2)), w.in_order(node.input(3))});
  if (const auto axis = node.attrs().get<int64_t>("axis", -1); axis != -1) {
    result.order = count_from(0, rank_of(node.output()));
    const auto hot = result.order.begin() + axis_in(axis, rank_of(node.output()));
    std::rotate(hot, hot + 1, result.order.end());
  }
  return {result};
}

AllWritten write_reverse(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  const Dims axes = places_in(x, w.numbers_of(node.input(1)));
  const std::string backwards = w.list(Dims(axes.size(), -1));
  return {axes.empty() ? x
                       : Written(w.add("Slice", {x.name, backwards, w.list(Dims(axes.size(), -past_the_end)),
                                                 w.list(axes), backwards}),
                                 x.order)};
}

AllWritten write_box(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  const std::string begin = w.as_int64(node.input(1)), size = w.as_int64(node.input(2));
  const std::string end = w.add(
      "Where", {w.add("Less", {size, w.list({0})}), w.list({past_the_end}), w.add("Add", {begin, size})});
  return {{w.add("Slice", {x.name, begin, end, w.list(places_in(x, count_from(0, rank_of(node.output()))))}),
           x.order}};
}

AllWritten write_strided_box(ModelWriter& w, const Node& node) {
  const auto has = [&](const char* mask, int64_t entry) {
    return (node.attrs().get<int64_t>(mask, 0) >> entry & 1) != 0;
  };
  const int64_t count = known_size(node.input(1), 0);
  if (count > 62) fail("it has too many entries");
  Written x = w.as_it_lies(node.input(0));
  Dims axes, dropped, added;
  std::array<Names, 3> bounds;
  // An entry of begin, end or strides: its number if that is known, and a list of one.
  const auto entry_of = [&](int input, int64_t entry) -> std::pair<std::optional<int64_t>, std::string> {
    const Tensor whole = w.value_of(node.input(input)), partial = info_of(node.input(input)).partial_value;
    const int64_t number =
        whole || partial ? (whole ? whole : partial).to_vector<int64_t>()[entry] : unknown_entry;
    if (whole || number != unknown_entry) return {number, w.list({number})};
    return {std::nullopt, w.add("Gather", {w.as_int64(node.input(input)), w.list({entry})})};
  };
  for (int64_t entry = 0, axis = 0, result_axis = 0; entry < count; ++entry) {
    if (has("ellipsis_mask", entry)) {
      int64_t whole = rank_of(node.input(0)) - axis;
      for (int64_t later = entry + 1; later < count; ++later) whole -= !has("new_axis_mask", later);
      axis += whole;
      result_axis += whole;
      continue;
    }
    if (has("new_axis_mask", entry)) {
      added.push_back(result_axis++);
      continue;
    }
    const int64_t place = x.place_of(axis++);
    auto [first, begin] = entry_of(1, entry);
    auto [stride, step] = entry_of(3, entry);
    std::string end = entry_of(2, entry).second;
    if (has("shrink_axis_mask", entry)) {
      dropped.push_back(place);
      end = first ? w.list({*first == -1 ? past_the_end : *first + 1})
                  : w.add("Where", {w.add("Equal", {begin, w.list({-1})}), w.list({past_the_end}),
                                    w.add("Add", {begin, w.list({1})})});
      step = w.list({1});
    } else {
      ++result_axis;
      const bool is_open = has("begin_mask", entry), runs_out = has("end_mask", entry);
      if ((is_open || runs_out) && !stride) fail("its strides must be constant");
      if (is_open && runs_out && stride == 1) continue;
      if (is_open) begin = w.list({stride > 0 ? 0 : -1});
      if (runs_out) end = w.list({stride > 0 ? past_the_end : -past_the_end});
    }
    axes.push_back(place);
    for (size_t which = 0; const std::string& bound : {begin, end, step}) bounds[which++].push_back(bound);
  }
  const auto joined = [&](size_t which) {
    return axes.size() == 1 ? bounds[which][0] : w.add("Concat", bounds[which], {{"axis", int64_t{0}}});
  };
  if (!axes.empty()) x.name = w.add("Slice", {x.name, joined(0), joined(1), w.list(axes), joined(2)});
  x = squeezed(w, x, dropped);
  for (const int64_t axis : added) x = unsqueezed(w, x, axis);
  return {x};
}

AllWritten write_pad(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  const int64_t rank = rank_of(node.output());
  Dims places;
  for (const int64_t side : {0, 1}) {
    for (const int64_t axis : x.order.empty() ? count_from(0, rank) : x.order)
      places.push_back(2 * axis + side);
  }
  std::string pads;
  if (w.value_of(node.input(1))) {
    const Dims given = w.numbers_of(node.input(1));
    for (int64_t& place : places) place = given[place];
    pads = w.list(places);
  } else {
    pads = w.add("Gather", {w.add("Reshape", {w.as_int64(node.input(1)), w.list({-1})}), w.list(places)});
  }
  return {{w.add("Pad", {x.name, pads}), x.order}};
}

AllWritten write_concat(ModelWriter& w, const Node& node) {
  Outputs parts = node.inputs();
  parts.pop_back();
  const auto [names, order] = w.in_one_order(parts, node.output());
  return {
      {w.add("Concat", names, {{"axis", Written({}, order).place_of(w.numbers_of(node.inputs().back())[0])}}),
       order}};
}

AllWritten write_stack(ModelWriter& w, const Node& node) {
  const auto axis = node.attrs().get<int64_t>("axis", 0);
  Names parts;
  for (const Output& input : node.inputs()) parts.push_back(unsqueezed(w, w.in_order(input), axis).name);
  return {w.add("Concat", parts, {{"axis", axis}})};
}

AllWritten write_split(ModelWriter& w, const Node& node) {
  const std::string_view type = node.type();
  const Output whole = node.input(type == "Split" ? 1 : 0);
  const Written x = w.as_it_lies(whole);
  const int64_t axis = type == "Unpack" ? node.attrs().get<int64_t>("axis", 0)
                                        : w.numbers_of(node.input(type == "Split" ? 0 : 2))[0];
  const int64_t place = x.place_of(axis);
  Names inputs{x.name};
  Attrs attrs{{"axis", place}};
  if (type == "SplitV") {
    std::string sizes = w.as_int64(node.input(1));
    if (!w.value_of(node.input(1)) || std::ranges::count(w.numbers_of(node.input(1)), -1) > 0) {
      const std::string length = w.add("Gather", {w.add("Shape", {x.name}), w.list({place})});
      const std::string rest =
          w.add("Sub", {w.add("Sub", {length, w.add("ReduceSum", {sizes})}), w.list({1})});
      sizes = w.add("Where", {w.add("Less", {sizes, w.list({0})}), rest, sizes});
    }
    inputs.push_back(sizes);
  } else {
    attrs.set("num_outputs", int64_t{node.output_count()});
  }
  AllWritten parts;
  for (const std::string& name : w.add_node("Split", inputs, attrs, node.output_count()).output())
    parts.push_back(squeezed(w, {name, x.order}, type == "Unpack" ? Dims{place} : Dims()));
  return parts;
}

AllWritten write_gather(ModelWriter& w, const Node& node) {
  const int rank = node.input(1).shape().rank();
  const Written x = rank == 0 || rank == 1 ? w.as_it_lies(node.input(0)) : w.in_order(node.input(0));
  const int64_t place = x.place_of(w.numbers_of(node.input(2))[0]);
  const Written result(w.add("Gather", {x.name, w.in_order(node.input(1))}, {{"axis", place}}), x.order);
  return {rank == 0 ? result.without({place}) : result};
}

AllWritten write_scatter(ModelWriter& w, const Node& node) {
  const std::string_view type = node.type();
  if (type == "ScatterNd") {
    const std::string zeros =
        w.add("Expand", {w.number(0, node.output().dtype()), w.as_int64(node.input(2))});
    return {w.add("ScatterND", {zeros, w.as_int64(node.input(0)), w.in_order(node.input(1))},
                  {{"reduction", std::string("add")}})};
  }
  const std::string reduction = type.ends_with("Max") ? "max" : type.ends_with("Min") ? "min" : "none";
  return {w.add("ScatterND",
                {w.in_order(node.input(0)), w.as_int64(node.input(1)), w.in_order(node.input(2))},
                {{"reduction", reduction}})};
}

/// Negative segments go to a spare last row.
AllWritten write_segment_sum(ModelWriter& w, const Node& node) {
  const std::string x = w.in_order(node.input(0)),
                    count = w.add("Reshape", {w.as_int64(node.input(2)), w.list({1})});
  const std::string row = w.add("Shape", {x}, {{"start", int64_t{rank_of(node.input(1))}}});
  const std::string shape =
      w.add("Concat", {w.add("Add", {count, w.list({1})}), row}, {{"axis", int64_t{0}}});
  const std::string segments = w.add(
      "Unsqueeze", {w.add("Max", {w.as_int64(node.input(1)), w.number(-1, DType::int64)}), w.list({-1})});
  const std::string sums =
      w.add("ScatterND", {w.add("Expand", {w.number(0, node.output().dtype()), shape}), segments, x},
            {{"reduction", std::string("add")}});
  return {w.add("Slice", {sums, w.list({0}), count})};
}

AllWritten write_unique(ModelWriter& w, const Node& node) {
  const DType dtype = node.output().dtype(), computed = is_floating(dtype) ? dtype : DType::int64;
  const pb::NodeProto& found =
      w.add_node("Unique", {w.converted(w.in_order(node.input(0)), dtype, computed)}, {{"sorted", false}}, 3);
  return {w.converted(found.output(0), computed, dtype),
          w.converted(found.output(2), DType::int64, node.output(1).dtype())};
}

AllWritten write_suppression(ModelWriter& w, const Node& node) {
  const auto listed = [&](const std::string& name, const Dims& axes) {
    return w.add("Unsqueeze", {name, w.list(axes)});
  };
  const auto real = [&](int input) {
    return w.converted(w.in_order(node.input(input)), node.input(input).dtype(), DType::float32);
  };
  const std::string chosen = w.add("NonMaxSuppression", {listed(real(0), {0}), listed(real(1), {0, 1}),
                                                         listed(w.as_int64(node.input(2)), {0}),
                                                         listed(real(3), {0}), listed(real(4), {0})});
  return {w.converted(w.add("Gather", {chosen, w.number(2, DType::int64)}, {{"axis", int64_t{1}}}),
                      DType::int64, DType::int32)};
}

AllWritten write_random(ModelWriter& w, const Node& node) {
  Attrs attrs{{"dtype", number_of(node.output().dtype())}};
  if (node.type() != "Multinomial")
    return {w.add(node.type() == "RandomUniform" ? "RandomUniformLike" : "RandomNormalLike",
                  {w.add("ConstantOfShape", {w.as_int64(node.input(0))})}, attrs)};
  attrs.set("sample_size", w.numbers_of(node.input(1))[0]);
  return {w.add("Multinomial", {w.in_order(node.input(0))}, attrs)};
}

}  // namespace

Spellings array_spellings() {
  return {
      {"Identity", write_same},
      {"IdentityN", write_same},
      {"Snapshot", write_same},
      {"StopGradient", write_same},
      {"PreventGradient", write_same},
      {"CheckNumerics", write_same},
      {"EnsureShape", write_same},
      {"PlaceholderWithDefault", write_same},
      {"Shape", write_shapes},
      {"ShapeN", write_shapes},
      {"Size", write_shapes},
      {"Rank", write_shapes},
      {"Reshape", write_reshape},
      {"ExpandDims",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {unsqueezed(w, w.as_it_lies(n.input(0)), w.numbers_of(n.input(1))[0])};
       }},
      {"Squeeze", write_squeeze},
      {"Transpose", write_transpose},
      {"ZerosLike", write_like},
      {"OnesLike", write_like},
      {"Fill",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("Expand", {w.in_order(n.input(1)), w.as_int64(n.input(0))})};
       }},
      {"BroadcastTo",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("Expand", {w.in_order(n.input(0)), w.as_int64(n.input(1))})};
       }},
      {"Tile",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("Tile", {w.in_order(n.input(0)), w.as_int64(n.input(1))})};
       }},
      {"Range",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("Range", {w.in_order(n.input(0)), w.in_order(n.input(1)), w.in_order(n.input(2))})};
       }},
      {"OneHot", write_one_hot},
      {"ReverseV2", write_reverse},
      {"Slice", write_box},
      {"StridedSlice", write_strided_box},
      {"Pad", write_pad},
      {"ConcatV2", write_concat},
      {"Pack", write_stack},
      {"Split", write_split},
      {"SplitV", write_split},
      {"Unpack", write_split},
      {"GatherV2", write_gather},
      {"GatherNd",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {w.add("GatherND", {w.in_order(n.input(0)), w.as_int64(n.input(1))})};
       }},
      {"ScatterNd", write_scatter},
      {"TensorScatterUpdate", write_scatter},
      {"TensorScatterMax", write_scatter},
      {"TensorScatterMin", write_scatter},
      {"UnsortedSegmentSum", write_segment_sum},
      {"Where",
       [](ModelWriter& w, const Node& n) -> AllWritten {
         return {Written(w.add("NonZero", {w.in_order(n.input(0))}), {1, 0})};
       }},
      {"Unique", write_unique},
      {"NonMaxSuppressionV3", write_suppression},
      {"RandomUniform", write_random},
      {"RandomStandardNormal", write_random},
      {"Multinomial", write_random},
  };
}

}  // namespace gradweave::onnx
