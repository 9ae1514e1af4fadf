// Ops along axes.
#include <numeric>

#include "cases.h"

namespace cases {
namespace {

using Reduction = Output (*)(const Output&, const gw::Axes&, gw::ReduceOptions, std::string_view);

Dims all_axes(const Array& x) {
  Dims axes(x.dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

double largest(const Doubles& values) {
  double most = -INFINITY;
  for (const double value : values) most = std::isnan(value) || value > most ? value : most;
  return most;
}

double smallest(Doubles values) {
  for (double& value : values) value = -value;
  return -largest(values);
}

double multiplied(const Doubles& values) {
  return std::accumulate(values.begin(), values.end(), 1.0, std::multiplies());
}

/// `like` gives the dtype and the range; `more` are further samples of rank 3.
void add_reduction(Table& table, const std::string& name, Reduction op,
                   const std::function<double(const Doubles&)>& reference, const Input& like,
                   const std::vector<Sample>& more, Needs needs = Needs::nothing) {
  const auto shaped = [&](const Dims& dims) { return Sample{{dims, like.dtype, like.low, like.high}}; };
  std::vector<Sample> samples{shaped({3, 4, 5}), shaped({2, 1, 19}), shaped({2, 0, 3})};
  samples.insert(samples.end(), more.begin(), more.end());
  for (const Dims& axes : std::vector<Dims>{{0}, {1}, {-1}, {2, 0}, {0, 1}, {-2, -1}, {}}) {
    const bool keep_dims = axes.size() == 1 && axes[0] != 0;
    table.add({name + " along " + std::to_string(axes.size()) + " from " +
                   std::to_string(axes.empty() ? 0 : axes[0]),
               [=](Tensors x) { return op(x[0], axes, {keep_dims}, {}); },
               [=](Arrays x) { return reduce(x[0], axes, keep_dims, reference); }, samples, 2, needs});
  }
  samples.insert(samples.end(), {shaped({}), shaped({2, 1, 2, 3, 2})});
  table.add({name, [=](Tensors x) { return op(x[0], {}, {}, {}); },
             [=](Arrays x) { return reduce(x[0], all_axes(x[0]), false, reference); }, samples, 3, needs});
  table.add({name + " along alternate axes",
             [=](Tensors x) {
               return op(x[0], {0, 2, 4}, {}, {});
             },
             [=](Arrays x) {
               return reduce(x[0], {0, 2, 4}, false, reference);
             },
             {shaped({2, 3, 2, 3, 2})},
             1,
             needs});
}

void add_searches(Table& table) {
  const std::vector<Sample> samples{{real({3, 4, 37})},
                                    {real({1, 1})},
                                    {ints({5, 40}, 0, 3)},
                                    {real({300, 170})},
                                    {given({2, 2}, {-INFINITY, -INFINITY, INFINITY, INFINITY})}};
  for (const int axis : {0, 1, -1}) {
    table.add({"argmax and argmin along " + std::to_string(axis),
               [=](Tensors x) {
                 return std::vector{gw::argmax(x[0], axis), gw::argmin(x[0], axis)};
               },
               [=](Arrays x) {
                 return std::vector{
                     reduce(x[0], {axis}, false,
                            [](const Doubles& row) { return std::ranges::max_element(row) - row.begin(); }),
                     reduce(x[0], {axis}, false,
                            [](const Doubles& row) { return std::ranges::min_element(row) - row.begin(); })};
               },
               samples, 0});
  }
  for (const int k : {0, 1, 3}) {
    table.add({"top_k " + std::to_string(k),
               [=](Tensors x) {
                 const gw::TopK top = gw::top_k(x[0], k);
                 return std::vector{top.values, top.indices};
               },
               [=](Arrays x) {
                 const int64_t last = x[0].rank() - 1;
                 const Array places = generate(with(x[0].dims, last, k), [&](const Index& i) {
                   const Doubles row = line(x[0], i, last);
                   Index order(row.size());
                   std::iota(order.begin(), order.end(), 0);
                   std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return row[a] > row[b]; });
                   return order[i[last]];
                 });
                 return std::vector{
                     generate(places.dims,
                              [&](const Index& i) { return x[0][with(i, last, std::lround(places[i]))]; }),
                     places};
               },
               {{real({2, 3, 7})}, {real({3})}, {real({0, 4})}, {ints({4, 30}, 0, 4)}},
               2});
  }
}

void add_cumsum(Table& table, int axis, gw::CumsumOptions options) {
  table.add({"cumsum along " + std::to_string(axis) + (options.exclusive ? ", exclusive" : "") +
                 (options.reverse ? ", reverse" : ""),
             [=](Tensors x) { return gw::cumsum(x[0], axis, options); },
             [=](Arrays x) {
               return generate(x[0].dims, [&](const Index& i) {
                 const Doubles row = line(x[0], i, axis);
                 const auto own = row.begin() + i[x[0].axis(axis)];
                 return sum(options.reverse ? Doubles(own + 1, row.end()) : Doubles(row.begin(), own)) +
                        (options.exclusive ? 0 : *own);
               });
             },
             {{real({3, 4, 5})}, {real({2, 0})}, {ints({4, 3})}, {given({2, 2}, {1, INFINITY, 2, 3})}}});
}

}  // namespace

void add_reductions(Table& table) {
  const Sample large{real({37, 29, 41}, -1, 2)};
  const Sample special{given({2, 2, 2}, {1, NAN, INFINITY, 2, -INFINITY, -INFINITY, 3, 4})};
  const Sample whole{ints({3, 2, 2}, -3, 4)};
  add_reduction(table, "reduce_sum", gw::reduce_sum, sum, real({}),
                {large, special, whole, {ints({2, 3, 4}, 0, 9, DType::int64)}});
  add_reduction(table, "reduce_mean", gw::reduce_mean, mean, real({}), {large, special});
  add_reduction(table, "reduce_prod", gw::reduce_prod, multiplied, real({}, 0.7, 1.3), {special, whole},
                Needs::rank);
  add_reduction(table, "reduce_max", gw::reduce_max, largest, real({}), {large, special, whole});
  add_reduction(table, "reduce_min", gw::reduce_min, smallest, real({}), {special, whole});
  add_reduction(table, "reduce_all", gw::reduce_all, multiplied, bools({}), {});
  add_reduction(table, "reduce_any", gw::reduce_any, [](const Doubles& values) { return sum(values) > 0; },
                bools({}), {});
  table.add({"L2Loss",
             [](Tensors x) { return x[0].graph().add(gw::builtin_op("L2Loss"), {x[0]}).output(); },
             [](Arrays x) {
               return reduce(x[0], {0, 1, 2}, false, [](const Doubles& all) {
                 return std::inner_product(all.begin(), all.end(), all.begin(), 0.0) / 2;
               });
             },
             {{real({2, 3, 4})}, {real({2, 0, 4})}, large, special}});
  table.add({"reduce_mean of integers",
             [](Tensors x) { return gw::reduce_mean(x[0], 1); },
             [](Arrays x) {
               return reduce(x[0], {1}, false, [](const Doubles& row) { return std::trunc(mean(row)); });
             },
             {{ints({9, 4})}}});
  table.add({"moments",
             [](Tensors x) {
               const gw::Moments moments = gw::moments(x[0], {0, -1});
               return std::vector{moments.mean, moments.variance};
             },
             [](Arrays x) {
               return std::vector{reduce(x[0], {0, -1}, false, mean), reduce(x[0], {0, -1}, false, variance)};
             },
             {{real({3, 4, 5})}, {real({9, 2, 9}, 100, 101)}}});
  add_searches(table);
  add_cumsum(table, 0, {});
  add_cumsum(table, 1, {.exclusive = true});
  add_cumsum(table, -1, {.reverse = true});
  add_cumsum(table, -2, {.exclusive = true, .reverse = true});
}

}  // namespace cases
