// Ops that cut, join and index tensors.
#include "cases.h"

namespace cases {
namespace {

/// The elements at these places along one axis.
Array take(const Array& x, int64_t axis, const Index& places) {
  axis = x.axis(axis);
  return generate(with(x.dims, axis, std::ssize(places)),
                  [&](const Index& i) { return x[with(i, axis, places[i[axis]])]; });
}

Array take_one(const Array& x, int64_t axis, int64_t place) {
  return {erased(x.dims, x.axis(axis)), take(x, axis, {place}).values};
}

Array joined(Arrays parts, int64_t axis) {
  axis = parts[0].axis(axis);
  int64_t length = 0;
  for (const Array& part : parts) length += part.dims[axis];
  return generate(with(parts[0].dims, axis, length), [&](Index i) {
    const Array* part = parts.data();
    for (; i[axis] >= part->dims[axis]; ++part) i[axis] -= part->dims[axis];
    return (*part)[i];
  });
}

void add_cuts(Table& table) {
  const std::vector<Sample> blocks{{real({3, 4, 6})}, {ints({3, 4, 6})}, {bools({3, 4, 6})}};
  const auto cut = [&](const char* name, const Build& build, const Reference& reference,
                       Needs needs = Needs::nothing) {
    table.add({name, build, reference, blocks, 3, needs});
  };
  cut(
      "slice",
      [](Tensors x) {
        return gw::slice(x[0], {1, 0, 2}, {-1, 4, 3});
      },
      [](Arrays x) {
        return take(take(x[0], 0, {1, 2}), 2, {2, 3, 4});
      });
  table.add(
      {"slice at a fed place",
       [](Tensors x) {
         return std::vector{gw::slice(x[0], x[1], {1, 2}), gw::slice(x[0], x[1], {-1, 2})};
       },
       [](Arrays x) {
         return std::vector{take(take(x[0], 0, {1}), 1, {2, 3}), take(take(x[0], 0, {1, 2}), 1, {2, 3})};
       },
       {{real({3, 4}), given_ints({1, 2})}}});
  cut(
      "slice of nothing",
      [](Tensors x) {
        return gw::slice(x[0], {3, 0, 0}, {0, -1, -1});
      },
      [](Arrays x) { return take(x[0], 0, {}); });
  cut(
      "x[:, -1, ::2]",
      [](Tensors x) {
        return gw::strided_slice(x[0], {{}, {.at = -1}, {.stride = 2}});
      },
      [](Arrays x) {
        return take_one(take(x[0], 2, {0, 2, 4}), 1, 3);
      });
  cut(
      "x[::-1, 3:0:-2]",
      [](Tensors x) {
        return gw::strided_slice(x[0], {{.stride = -1}, {3, 0, -2}});
      },
      [](Arrays x) {
        return take(take(x[0], 0, {2, 1, 0}), 1, {3, 1});
      });
  cut(
      "x[-99:99, 99:-99:-3, -2:]",
      [](Tensors x) {
        return gw::strided_slice(x[0], {{-99, 99}, {99, -99, -3}, {.begin = -2}});
      },
      [](Arrays x) {
        return take(take(x[0], 1, {3, 0}), 2, {4, 5});
      });
  cut(
      "x[1:huge, ::huge]",
      [](Tensors x) {
        return gw::strided_slice(x[0], {{1, INT64_MAX}, {.stride = INT64_MAX}});
      },
      [](Arrays x) {
        return take(take(x[0], 0, {1, 2}), 1, {0});
      });
  cut(
      "x[2:1]",
      [](Tensors x) {
        return gw::strided_slice(x[0], {{2, 1}});
      },
      [](Arrays x) { return take(x[0], 0, {}); });
  cut(
      "x[-2**31:1]",
      [](Tensors x) {
        return raw("StridedSlice", {x[0], list(x[0], {INT32_MIN}), list(x[0], {1}), list(x[0], {1})});
      },
      [](Arrays x) { return take(x[0], 0, {0}); });
  cut(
      "x[None, ..., 1]",
      [](Tensors x) {
        return raw(
            "StridedSlice", {x[0], list(x[0], {0, 0, 1}), list(x[0], {0, 0, 2}), list(x[0], {1, 1, 1})},
            {{"new_axis_mask", int64_t{1}}, {"ellipsis_mask", int64_t{2}}, {"shrink_axis_mask", int64_t{4}}});
      },
      [](Arrays x) {
        return Array{{1, 3, 4}, take(x[0], 2, {1}).values};
      });
  cut(
      "split", [](Tensors x) { return gw::split(x[0], 2, -1); },
      [](Arrays x) {
        return std::vector{take(x[0], 2, {0, 1, 2}), take(x[0], 2, {3, 4, 5})};
      });
  cut(
      "split, with one part used", [](Tensors x) { return gw::split(x[0], 3, 0)[1]; },
      [](Arrays x) { return take(x[0], 0, {1}); });
  cut(
      "split_sizes",
      [](Tensors x) {
        return gw::split_sizes(x[0], {1, 0, -1}, 1);
      },
      [](Arrays x) {
        return std::vector{take(x[0], 1, {0}), take(x[0], 1, {}), take(x[0], 1, {1, 2, 3})};
      });
  cut(
      "unstack", [](Tensors x) { return gw::unstack(x[0], -3); },
      [](Arrays x) {
        return std::vector{take_one(x[0], 0, 0), take_one(x[0], 0, 1), take_one(x[0], 0, 2)};
      },
      Needs::dims);
  cut(
      "unstack, with one part used", [](Tensors x) { return gw::unstack(x[0], 1)[2]; },
      [](Arrays x) { return take_one(x[0], 1, 2); }, Needs::dims);
}

void add_joins(Table& table) {
  const auto concat = [&](int axis, const std::vector<Sample>& samples) {
    table.add({"concat along " + std::to_string(axis), [=](Tensors x) { return gw::concat(x, axis); },
               [=](Arrays x) { return joined(x, axis); }, samples});
  };
  concat(0, {{real({2, 3}), real({0, 3}), real({1, 3})}, {real({4})}, {ints({2}), ints({3})}});
  concat(
      -1,
      {{real({2, 3, 1}), real({2, 3, 4})}, {real({0, 1}), real({0, 2})}, {real({400, 70}), real({400, 33})}});
  for (const int axis : {0, -1}) {
    table.add({"stack along " + std::to_string(axis),
               [=](Tensors x) { return gw::stack(x, axis); },
               [=](std::vector<Array> x) {
                 for (Array& part : x) part.dims = inserted(part.dims, axis < 0 ? part.rank() : 0, 1);
                 return joined(x, axis);
               },
               {Sample(3, real({2, 4})), Sample(2, real({})), Sample(1, real({3})), Sample(2, real({0})),
                Sample(2, ints({}))}});
  }
}

void add_indexing(Table& table) {
  const auto gathered = [](Arrays x, int64_t axis) {
    axis = x[0].axis(axis);
    Dims dims = erased(x[0].dims, axis);
    dims.insert(dims.begin() + axis, x[1].dims.begin(), x[1].dims.end());
    return Array{dims, take(x[0], axis, {x[1].values.begin(), x[1].values.end()}).values};
  };
  const std::vector<Sample> lookups{{real({3, 4, 5}), ints({2, 4}, 0, 3)},
                                    {real({3, 3}), ints({}, 0, 3, DType::int64)},
                                    {real({3, 3}), ints({0})},
                                    {ints({3, 3}), ints({5}, 0, 3)},
                                    {real({50, 70}), ints({900}, 0, 50)}};
  for (const int axis : {0, 1, -1}) {
    table.add(
        {"gather along " + std::to_string(axis), [=](Tensors x) { return gw::gather(x[0], x[1], axis); },
         [=](Arrays x) { return gathered(x, axis); }, lookups, 3, axis == 0 ? Needs::nothing : Needs::rank});
  }
  table.add(
      {"embedding_lookup, twice and beside the table",
       [](Tensors x) {
         return std::vector{gw::embedding_lookup(x[0], x[1]), gw::embedding_lookup(x[0], x[1] * 0), x[0] * 2};
       },
       [=](Arrays x) {
         return std::vector{gathered(x, 0), gathered({x[0], x[1] * scalar(0)}, 0), x[0] * scalar(2)};
       },
       lookups});
  table.add({"segment_sum",
             [](Tensors x) { return gw::segment_sum(x[0], x[1], 4); },
             [](Arrays x) {
               Dims dims(x[0].dims.begin() + x[1].rank(), x[0].dims.end());
               return generate(inserted(dims, 0, 4), [&](const Index& i) {
                 return sum(generate(x[1].dims, [&](Index row) {
                              const bool belongs = x[1][row] == i[0];
                              row.insert(row.end(), i.begin() + 1, i.end());
                              return belongs ? x[0][row] : 0;
                            }).values);
               });
             },
             {{real({9, 3}), ints({9}, -1, 4)},
              {real({2, 5}), ints({2, 5}, 0, 3, DType::int64)},
              {real({0, 2}), ints({0})},
              {real({3}), ints({}, 0, 4)},
              {ints({6}), ints({6}, 0, 4)},
              {real({700, 67}), ints({700}, 0, 4)}}});
}

}  // namespace

void add_slices(Table& table) {
  add_cuts(table);
  add_joins(table);
  add_indexing(table);
}

}  // namespace cases
