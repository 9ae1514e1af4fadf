// Matrix products, alone and with what is fused into them.
#include "cases.h"

namespace cases {
namespace {

Input matrix(Dims dims, bool transposed) {
  if (transposed) std::swap(dims.end()[-1], dims.end()[-2]);
  return real(dims, -1, 1);
}

void add_matmul(Table& table, const std::string& name, const std::vector<std::pair<Dims, Dims>>& shapes,
                Needs needs) {
  for (const gw::MatMulOptions options : {gw::MatMulOptions{}, {true, false}, {false, true}, {true, true}}) {
    std::vector<Sample> samples;
    for (const auto& [a, b] : shapes)
      samples.push_back({matrix(a, options.transpose_a), matrix(b, options.transpose_b)});
    table.add({name + (options.transpose_a ? " a'" : " a") + (options.transpose_b ? " b'" : " b"),
               [=](Tensors x) { return gw::matmul(x[0], x[1], options); },
               [=](Arrays x) { return product(x[0], x[1], options.transpose_a, options.transpose_b); },
               samples, 3, needs});
  }
}

Array rectified(const Array& x) {
  return map(x, [](double value) { return std::max(value, 0.0); });
}

}  // namespace

void add_products(Table& table) {
  add_matmul(table, "matmul",
             {{{2, 3}, {3, 4}},
              {{1, 1}, {1, 1}},
              {{1, 70}, {70, 33}},
              {{33, 70}, {70, 1}},
              {{7, 1}, {1, 17}},
              {{0, 3}, {3, 2}},
              {{2, 0}, {0, 3}},
              {{2, 3}, {3, 0}},
              {{13, 17}, {17, 10}},
              {{6, 16}, {16, 64}},
              {{67, 131}, {131, 97}},
              {{15, 1100}, {1100, 35}}},
             Needs::nothing);
  add_matmul(table, "batched matmul",
             {{{2, 3, 4}, {2, 4, 5}},
              {{3, 1, 2, 4}, {5, 4, 3}},
              {{2, 3, 4}, {4, 5}},
              {{3, 4}, {2, 4, 5}},
              {{1, 3, 4}, {2, 4, 1}},
              {{0, 3, 4}, {1, 4, 2}},
              {{2, 3, 0}, {2, 0, 2}},
              {{3, 4, 33, 32}, {3, 4, 32, 33}}},
             Needs::nothing);

  const std::vector<Sample> layers{{real({5, 7}), real({7, 3}), real({3})},
                                   {real({1, 40}), real({40, 65}), real({65})},
                                   {real({0, 4}), real({4, 2}), real({2})},
                                   {real({2, 5, 7}), real({7, 3}), real({3})},
                                   {real({100, 84}, -1, 1), real({84, 50}, -1, 1), real({50})}};
  table.add({"dense layer", [](Tensors x) { return gw::relu(gw::bias_add(gw::matmul(x[0], x[1]), x[2])); },
             [](Arrays x) { return rectified(product(x[0], x[1]) + x[2]); }, layers, 2});
  table.add({"dense layer with +", [](Tensors x) { return gw::relu(x[2] + gw::matmul(x[0], x[1])); },
             [](Arrays x) { return rectified(product(x[0], x[1]) + x[2]); }, layers, 2});
  table.add({"two dense layers that share their weights",
             [](Tensors x) {
               return gw::matmul(gw::relu(gw::matmul(x[0], x[1]) + x[2]), x[1], {.transpose_b = true});
             },
             [](Arrays x) { return product(rectified(product(x[0], x[1]) + x[2]), x[1], false, true); },
             layers, 2});
  table.add({"matmul plus what is no bias",
             [](Tensors x) { return gw::matmul(x[0], x[1]) + x[2]; },
             [](Arrays x) { return product(x[0], x[1]) + x[2]; },
             {{real({3, 4}), real({4, 3}), real({3, 1})},
              {real({3, 4}), real({4, 3}), real({})},
              {real({3, 4}), real({4, 1}), real({5})},
              {real({3, 4}), real({4, 3}), real({3, 3})},
              {real({3, 4}), real({4, 3}), real({2, 1, 3})}},
             1});
}

}  // namespace cases
