// Ops that make tensors or change their shape.
#include "cases.h"

namespace cases {
namespace {

Array vector_of(const Dims& numbers) { return {{std::ssize(numbers)}, {numbers.begin(), numbers.end()}}; }
Dims dims_in(const Array& x) { return {x.values.begin(), x.values.end()}; }

void add_sources(Table& table) {
  table.add(
      {"shape_of, dim and element_count",
       [](Tensors x) {
         return std::vector{gw::shape_of(x[0]), gw::dim(x[0], 0), gw::dim(x[0], -1), gw::element_count(x[0])};
       },
       [](Arrays x) {
         return std::vector{vector_of(x[0].dims), scalar(x[0].dim(0)), scalar(x[0].dim(-1)),
                            scalar(x[0].values.size())};
       },
       {{real({2, 3, 4})}, {bools({0})}},
       1});
  table.add({"fill",
             [](Tensors x) { return gw::fill(x[0].graph(), x[0], x[1]); },
             [](Arrays x) { return generate(dims_in(x[0]), [&](const Index&) { return x[1].values[0]; }); },
             {{given_ints({2, 3}), real({})},
              {ints({0}), real({})},
              {given_ints({0, 2}), real({})},
              {given_ints({5}), bools({})},
              {given_ints({300, 301}), ints({})}}});
  table.add({"zeros_like and ones_like",
             [](Tensors x) {
               return std::vector{gw::zeros_like(x[0]), gw::ones_like(x[0])};
             },
             [](Arrays x) {
               return std::vector{map(x[0], [](double) { return 0; }), map(x[0], [](double) { return 1; })};
             },
             {{real({2, 3})}, {ints({})}, {bools({4})}, {given({2}, {NAN, INFINITY})}},
             1});
  const auto bounds = [](double start, double limit, double step, DType dtype) {
    return Sample{given({}, {start}, dtype), given({}, {limit}, dtype), given({}, {step}, dtype)};
  };
  table.add({"range",
             [](Tensors x) { return gw::range(x[0].graph(), x[0], x[1], x[2]); },
             [](Arrays x) {
               const int64_t count = std::lround(std::ceil(((x[1] - x[0]) / x[2]).values[0]));
               return generate({count},
                               [&](const Index& i) { return x[0].values[0] + i[0] * x[2].values[0]; });
             },
             {bounds(0, 5, 1, DType::int32), bounds(7, -2, -3, DType::int64), bounds(3, 3, 2, DType::int32),
              bounds(0.5, 2, 0.25, DType::float32), bounds(-2e9, 2e9, 1.5e9, DType::int32)}});
  table.add({"one_hot",
             [](Tensors x) { return gw::one_hot(x[0], 4); },
             [](Arrays x) {
               return generate(inserted(x[0].dims, x[0].rank(), 4),
                               [&](const Index& i) { return x[0][erased(i, x[0].rank())] == i.back(); });
             },
             {{ints({3, 5}, -1, 6)},
              {ints({}, 0, 4, DType::int64)},
              {ints({7}, 0, 4, DType::uint8)},
              {ints({0})}}});
  table.add({"placeholder_with_default",
             [](Tensors x) { return gw::placeholder_with_default(x[0], "optional"); },
             [](Arrays x) { return x[0]; },
             {{real({3})}}});
}

void add_views(Table& table) {
  const auto view = [&](const char* name, const Build& build, const Dims& from, const Dims& to) {
    table.add({name, build, [=](Arrays x) { return Array{to, x[0].values}; }, {{real(from)}, {ints(from)}}});
  };
  view("reshape", [](Tensors x) { return gw::reshape(x[0], {4, -1}); }, {2, 3, 2}, {4, 3});
  view("reshape to a scalar", [](Tensors x) { return gw::reshape(x[0], gw::Shape{}); }, {1, 1}, {});
  view("reshape of nothing", [](Tensors x) { return gw::reshape(x[0], {-1, 6}); }, {0, 2, 3}, {0, 6});
  view("reshape by a dimension",
       [](Tensors x) {
         return gw::reshape(x[0], {gw::dim(x[0], 0), -1});
       },
       {2, 3, 2}, {2, 6});
  view("expand_dims", [](Tensors x) { return gw::expand_dims(gw::expand_dims(x[0], -1), 1); }, {2, 3},
       {2, 1, 3, 1});
  view("expand_dims of a scalar", [](Tensors x) { return gw::expand_dims(x[0], 0); }, {}, {1});
  view("squeeze", [](Tensors x) { return gw::squeeze(x[0]); }, {1, 2, 1, 3}, {2, 3});
  view("squeeze of named axes", [](Tensors x) { return gw::squeeze(x[0], {-2}); }, {1, 2, 1, 3}, {1, 2, 3});
}

void add_transpose(Table& table, const Dims& order, const std::vector<Sample>& samples) {
  table.add({"transpose " + to_string(gw::Shape(order)),
             [=](Tensors x) { return gw::transpose(x[0], order); },
             [=](Arrays x) {
               Dims dims;
               for (const int64_t axis : order) dims.push_back(x[0].dims[axis]);
               Index source(order.size());
               return generate(dims, [&](const Index& i) {
                 for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = i[axis];
                 return x[0][source];
               });
             },
             samples});
}

void add_copies(Table& table) {
  add_transpose(table, {}, {{real({})}});
  add_transpose(table, {1, 0},
                {{real({3, 5})}, {real({1, 4})}, {real({0, 2})}, {bools({9, 7})}, {real({203, 190})}});
  add_transpose(table, {2, 0, 1}, {{real({2, 3, 4})}, {ints({2, 1, 4}, 0, 99, DType::int64)}});
  add_transpose(table, {0, 2, 1, 3}, {{real({2, 3, 4, 5})}, {real({9, 17, 8, 33})}});
  add_transpose(table, {5, 3, 1, 0, 2, 4}, {{real({2, 3, 2, 2, 3, 2})}});
  table.add({"broadcast_to",
             [](Tensors x) { return gw::broadcast_to(x[0], x[1]); },
             [](Arrays x) { return generate(dims_in(x[1]), [&](const Index& i) { return x[0][i]; }); },
             {{real({3, 1}), given_ints({2, 3, 4})},
              {real({}), given_ints({5})},
              {real({2}), given_ints({2})},
              {real({1, 2}), given_ints({0, 2})},
              {bools({2}), given_ints({3, 2})}}});
  table.add({"tile",
             [](Tensors x) { return gw::tile(x[0], x[1]); },
             [](Arrays x) {
               return generate(dims_in(vector_of(x[0].dims) * x[1]), [&](Index i) {
                 for (size_t axis = 0; axis < i.size(); ++axis) i[axis] %= x[0].dims[axis];
                 return x[0][i];
               });
             },
             {{real({2, 3}), given_ints({2, 3})},
              {real({2, 1, 2}), given_ints({1, 4, 1})},
              {real({2, 3}), given_ints({0, 2})},
              {real({0}), given_ints({2})},
              {real({}), ints({0})},
              {ints({3}), given_ints({2})}}});
  table.add({"reverse",
             [](Tensors x) {
               return gw::reverse(x[0], {0, -1});
             },
             [](Arrays x) {
               return generate(x[0].dims, [&](Index i) {
                 i[0] = x[0].dim(0) - 1 - i[0];
                 i.back() = x[0].dim(-1) - 1 - i.back();
                 return x[0][i];
               });
             },
             {{real({2, 3, 4})}, {real({0, 2})}, {ints({3, 2})}}});
  table.add(
      {"pad",
       [](Tensors x) {
         return gw::pad(x[0], {{1, 0}, {0, 0}, {2, 3}});
       },
       [](Arrays x) {
         return generate({x[0].dim(0) + 1, x[0].dim(1), x[0].dim(2) + 5}, [&](const Index& i) {
           return i[0] < 1 || i[2] < 2 || i[2] >= 2 + x[0].dim(2) ? 0 : x[0][{i[0] - 1, i[1], i[2] - 2}];
         });
       },
       {{real({2, 3, 4})}, {real({0, 2, 1})}, {ints({1, 2, 2})}}});
}

}  // namespace

void add_shapes(Table& table) {
  add_sources(table);
  add_views(table);
  add_copies(table);
}

}  // namespace cases
