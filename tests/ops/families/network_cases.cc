// Softmax, losses, norms and attention.
#include "cases.h"

namespace cases {
namespace {

Array mean_of_all(const Array& x) { return scalar(mean(x.values)); }

Array normalised(const Array& x, const Array& centre, const Array& spread) {
  return (x - centre) / map(spread, [](double value) { return std::sqrt(value + 0.125); });
}

Dims all_but_last(const Array& x) {
  Dims axes;
  for (int64_t axis = 0; axis + 1 < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

void add_softmax(Table& table) {
  const std::vector<Sample> logits{{real({3, 10})},
                                   {real({2, 3, 37})},
                                   {real({5})},
                                   {real({4, 1})},
                                   {real({0, 3})},
                                   {real({300, 131}, -9, 9)},
                                   {given({3, 3}, {0, 200, -200, 1e30, 1e30, 0, -INFINITY, 1, 2})},
                                   {given({2, 2}, {NAN, 1, 1, 2})}};
  table.add({"softmax", [](Tensors x) { return gw::softmax(x[0]); }, [](Arrays x) { return softmax(x[0]); },
             logits});
  table.add({"log_softmax", [](Tensors x) { return gw::log_softmax(x[0]); },
             [](Arrays x) { return log_softmax(x[0]); }, logits});
  table.add({"bias_add",
             [](Tensors x) { return gw::bias_add(x[0], x[1]); },
             [](Arrays x) { return x[0] + x[1]; },
             {{real({3, 5}), real({5})},
              {real({2, 3, 4, 17}), real({17})},
              {real({0, 2}), real({2})},
              {real({900, 50}), real({50})}}});
}

void add_losses(Table& table) {
  // Labels are made a distribution in the graph, so that they stay one under central differences.
  table.add(
      {"softmax_cross_entropy",
       [](Tensors x) { return gw::softmax_cross_entropy(x[0], gw::softmax(x[1])); },
       [](Arrays x) { return reduce(scalar(-1) * softmax(x[1]) * log_softmax(x[0]), {-1}, false, sum); },
       {Sample(2, real({3, 10})),
        Sample(2, real({2, 3, 19})),
        Sample(2, real({4})),
        Sample(2, real({0, 3})),
        Sample(2, real({500, 70})),
        {given({1, 2}, {0, 1e4}), given({1, 2}, {0, 0})}},
       2});
  table.add({"sparse_softmax_cross_entropy",
             [](Tensors x) { return gw::sparse_softmax_cross_entropy(x[0], x[1]); },
             [](Arrays x) {
               const Array logs = log_softmax(x[0]);
               return generate(x[1].dims, [&](const Index& i) {
                 return -logs[inserted(i, x[1].rank(), std::lround(x[1][i]))];
               });
             },
             {{real({3, 10}), ints({3}, 0, 10)},
              {real({2, 3, 19}), ints({2, 3}, 0, 19, DType::int64)},
              {real({5, 3}), ints({5}, 0, 3, DType::uint8)},
              {real({0, 3}), ints({0})},
              {real({500, 70}), ints({500}, 0, 70)},
              {given({2, 2}, {0, 1e4, -INFINITY, 3}), given_ints({0, 1})}},
             2});

  const std::vector<Sample> pairs{{real({3, 7}, -4, 4), real({3, 7}, 0, 1)},
                                  Sample(2, real({})),
                                  {given({3}, {-1e4, 0, 1e4}), given({3}, {1, 1, 0})}};
  table.add({"sigmoid_cross_entropy", [](Tensors x) { return gw::sigmoid_cross_entropy(x[0], x[1]); },
             [](Arrays x) {
               return map(x[0], x[1], [](double z, double y) {
                 return std::max(z, 0.0) - z * y + std::log1p(std::exp(-std::abs(z)));
               });
             },
             pairs});
  table.add({"mean_squared_error", [](Tensors x) { return gw::mean_squared_error(x[0], x[1]); },
             [](Arrays x) { return mean_of_all((x[0] - x[1]) * (x[0] - x[1])); }, pairs});
  table.add({"huber_loss", [](Tensors x) { return gw::huber_loss(x[0], x[1], 1.5); },
             [](Arrays x) {
               return mean_of_all(map(x[0] - x[1], [](double error) {
                 return std::abs(error) <= 1.5 ? error * error / 2 : 1.5 * (std::abs(error) - 0.75);
               }));
             },
             pairs});
}

void add_norms(Table& table) {
  std::vector<Sample> samples;
  for (const Dims& dims : std::vector<Dims>{{2, 3, 2, 5}, {7, 19}, {3, 4, 2}, {9, 16, 16, 17}}) {
    samples.push_back({real(dims, 1, 5), real({dims.back()}), real({dims.back()})});
  }
  const gw::NormOptions options{.epsilon = 0.125};
  const auto batch_norm = [=](Tensors x) { return gw::batch_norm(x[0], x[1], x[2], options); };
  table.add({"batch_norm", [=](Tensors x) { return batch_norm(x).output; },
             [](Arrays x) {
               return normalised(x[0], reduce(x[0], all_but_last(x[0]), true, mean),
                                 reduce(x[0], all_but_last(x[0]), true, variance)) *
                          x[1] +
                      x[2];
             },
             samples, 1, Needs::rank});
  table.add({"batch_norm's statistics",
             [=](Tensors x) {
               return std::vector{batch_norm(x).mean, batch_norm(x).variance};
             },
             [](Arrays x) {
               const auto corrected = [](const Doubles& values) {
                 return variance(values) * values.size() / (values.size() - 1);
               };
               return std::vector{reduce(x[0], all_but_last(x[0]), false, mean),
                                  reduce(x[0], all_but_last(x[0]), false, corrected)};
             },
             samples, 0, Needs::rank});
  table.add({"layer_norm", [=](Tensors x) { return gw::layer_norm(x[0], x[1], x[2], options); },
             [](Arrays x) {
               return normalised(x[0], reduce(x[0], {-1}, true, mean), reduce(x[0], {-1}, true, variance)) *
                          x[1] +
                      x[2];
             },
             samples, 2});
  for (Sample& sample : samples)
    sample.insert(sample.end(), {real(sample[1].dims), positive(sample[1].dims)});
  table.add({"batch_norm_with",
             [=](Tensors x) { return gw::batch_norm_with(x[0], x[1], x[2], x[3], x[4], options); },
             [](Arrays x) { return normalised(x[0], x[3], x[4]) * x[1] + x[2]; }, samples, 1, Needs::rank});
}

/// A fourth input is the mask.
Array attended(Arrays x, bool causal) {
  const Array scores = product(x[0], x[1], false, true) / scalar(std::sqrt(x[0].dim(-1)));
  return product(softmax(generate(scores.dims,
                                  [&](const Index& i) {
                                    const bool hidden =
                                        (causal && i.back() > i.end()[-2]) || (x.size() > 3 && x[3][i] == 0);
                                    return hidden ? -INFINITY : scores[i];
                                  })),
                 x[2]);
}

void add_attention(Table& table) {
  for (const bool causal : {false, true}) {
    table.add({causal ? "causal attention" : "attention",
               [=](Tensors x) {
                 return gw::attention(x[0], x[1], x[2], {causal, x.size() > 3 ? x[3] : Output()});
               },
               [=](Arrays x) { return attended(x, causal); },
               {{real({2, 3, 4}), real({2, 5, 4}), real({2, 5, 3})},
                Sample(3, real({4, 2})),
                Sample(3, real({2, 3, 33, 16}, -1, 1)),
                {real({2, 3, 4}), real({2, 3, 4}), real({2, 3, 2}),
                 given({2, 1, 3}, {1, 0, 1, 1, 1, 0}, DType::boolean)}},
               2});
  }
}

}  // namespace

void add_networks(Table& table) {
  add_softmax(table);
  add_losses(table);
  add_norms(table);
  add_attention(table);
}

}  // namespace cases
