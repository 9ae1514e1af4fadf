// Ops that write variables or draw random numbers.
#include "cases.h"

namespace cases {
namespace {

/// The values of the first `count` inputs once `write` has run.
std::vector<Output> after(const Output& write, Tensors x, size_t count) {
  const gw::Scope scope = write.graph().control_dependencies({gw::group({write.node()})});
  std::vector<Output> values;
  for (const Output& variable : std::span(x).first(count)) values.push_back(gw::identity(variable));
  return values;
}

Array root(const Array& x) {
  return map(x, [](double value) { return std::sqrt(value); });
}

void add_assignments(Table& table) {
  const auto add = [&](const char* name, const Build& build, const Reference& reference,
                       const std::vector<Sample>& samples) {
    table.add(
        {.name = name, .build = build, .reference = reference, .samples = samples, .order = 0, .writes = 1});
  };
  const std::vector<Sample> pairs{Sample(2, real({2, 19})), Sample(2, real({})), Sample(2, real({0})),
                                  Sample(2, ints({3})), Sample(2, real({70'001}))};
  add(
      "assign",
      [](Tensors x) {
        return std::vector{gw::assign(written(x[0]), x[1]), x[0]};
      },
      [](Arrays x) {
        return std::vector{x[1], x[0]};
      },
      pairs);
  add(
      "assign_add", [](Tensors x) { return gw::assign_add(written(x[0]), x[1]); },
      [](Arrays x) { return x[0] + x[1]; }, pairs);
  add(
      "assign_sub", [](Tensors x) { return gw::assign_sub(written(x[0]), x[1]); },
      [](Arrays x) { return x[0] - x[1]; }, pairs);

  const auto scattered = [](Arrays x) {
    return generate(x[0].dims, [&](const Index& i) {
      return sum(generate(x[1].dims, [&](const Index& row) {
                   return x[1][row] == i[0] ? x[2][inserted(row, x[1].rank(), i[1])] : 0;
                 }).values);
    });
  };
  const std::vector<Sample> rows{{real({4, 3}), ints({2, 5}, 0, 4), real({2, 5, 3})},
                                 {real({4, 3}), ints({}, 0, 4, DType::int64), real({3})},
                                 {ints({4, 1}), ints({0}), ints({0, 1})}};
  add(
      "scatter_add", [](Tensors x) { return gw::scatter_add(written(x[0]), x[1], x[2]); },
      [=](Arrays x) { return x[0] + scattered(x); }, rows);
  add(
      "scatter_sub", [](Tensors x) { return gw::scatter_sub(written(x[0]), x[1], x[2]); },
      [=](Arrays x) { return x[0] - scattered(x); }, rows);
  add(
      "ScatterUpdate",
      [](Tensors x) {
        return raw("ScatterUpdate", {written(x[0]).ref(), x[1], x[2]});
      },
      [=](Arrays x) {
        return x[0] * (scalar(1) - scattered({x[0], x[1], x[2] * scalar(0) + scalar(1)})) + scattered(x);
      },
      {{real({4, 3}), ints({}, 0, 4), real({3})}});
  add(
      "descent on looked-up rows",
      [](Tensors x) {
        const Output slope = gw::gradient(gw::gather(x[0], x[1]) * x[2] + gw::gather(x[0], x[1]), x[0]);
        return raw("ApplyGradientDescent", {written(x[0]).ref(), gw::Operand(0.5).like(x[0]), slope});
      },
      [=](Arrays x) {
        return x[0] - scalar(0.5) * scattered({x[0], x[1], x[2] + scalar(1)});
      },
      {rows[0], rows[1]});
}

/// `inputs` has a letter for each: a variable, the gradient or a scalar.
void add_rule(Table& table, const char* type, std::string_view inputs, const gw::Attrs& attrs,
              const Reference& reference) {
  const auto writes = static_cast<size_t>(std::ranges::count(inputs, 'v'));
  std::vector<Sample> samples;
  for (const Dims& dims : std::vector<Dims>{{3, 7}, {}, {0}, {20'003}}) {
    Sample& sample = samples.emplace_back();
    for (const char letter : inputs)
      sample.push_back(letter == 'v' ? positive(dims) : letter == 'g' ? real(dims) : real({}, 0.1, 0.9));
  }
  const auto build = [=](Tensors x) {
    std::vector<Output> operands = x;
    for (size_t index = 0; index < writes; ++index) operands[index] = written(x[index]).ref();
    return after(raw(type, operands, attrs)[0], x, writes);
  };
  table.add({.name = type,
             .build = build,
             .reference = reference,
             .samples = samples,
             .order = 0,
             .writes = writes});
}

void add_rules(Table& table) {
  const Array one = scalar(1);
  add_rule(table, "ApplyGradientDescent", "vsg", {}, [](Arrays x) { return x[0] - x[1] * x[2]; });
  add_rule(table, "ApplyAdagrad", "vvsg", {}, [](Arrays x) {
    const Array squares = x[1] + x[3] * x[3];
    return std::vector{x[0] - x[2] * x[3] / root(squares), squares};
  });
  add_rule(table, "ApplyRMSProp", "vvvssssg", {}, [=](Arrays x) {
    const Array mean_square = x[4] * x[1] + (one - x[4]) * x[7] * x[7];
    const Array velocity = x[5] * x[2] + x[3] * x[7] / root(mean_square + x[6]);
    return std::vector{x[0] - velocity, mean_square, velocity};
  });
  for (const bool nesterov : {false, true}) {
    add_rule(table, "ApplyMomentum", "vvsgs", {{"use_nesterov", nesterov}}, [=](Arrays x) {
      const Array velocity = x[1] * x[4] + x[3];
      return std::vector{x[0] - x[2] * (nesterov ? x[3] + x[4] * velocity : velocity), velocity};
    });
    add_rule(table, "ApplyAdam", "vvvssssssg", {{"use_nesterov", nesterov}}, [=](Arrays x) {
      const Array m = x[6] * x[1] + (one - x[6]) * x[9];
      const Array v = x[7] * x[2] + (one - x[7]) * x[9] * x[9];
      const Array rate = x[5] * root(one - x[4]) / (one - x[3]);
      return std::vector{x[0] - rate * (nesterov ? x[6] * m + (one - x[6]) * x[9] : m) / (root(v) + x[8]), m,
                         v};
    });
  }
}

/// The statistics are the mean, the variance, the covariance of neighbours, and the share beyond `bound`.
void add_distribution(Table& table, const char* name, const std::function<Output(const Output&)>& draw,
                      double bound, const Doubles& expected) {
  const auto build = [=](Tensors x) {
    const Output values = gw::cast(gw::reshape(draw(x[0]), {-1}), x[0].dtype());
    const gw::Moments moments = gw::moments(values);
    const Output centred = values - moments.mean;
    const Output covariance = gw::reduce_mean(gw::strided_slice(centred, {{.begin = 1}}) *
                                              gw::strided_slice(centred, {{.end = -1}}));
    return gw::stack({moments.mean, moments.variance, covariance,
                      gw::reduce_mean(gw::cast(gw::greater(values, bound), x[0].dtype()))});
  };
  table.add({.name = name,
             .build = build,
             .reference =
                 [=](Arrays) {
                   return Array{{4}, expected};
                 },
             .samples = {{real({100'001}, 1, 1)}},
             .order = 0,
             .sampling_error = 0.015});
}

void add_random(Table& table) {
  add_distribution(table, "random_uniform",
                   [](const Output& x) {
                     return gw::random_uniform(x.graph(), gw::shape_of(x), {-1, 3, x.dtype()});
                   },
                   2, {1, 4.0 / 3, 0, 0.25});
  add_distribution(table, "random_normal",
                   [](const Output& x) {
                     return gw::random_normal(x.graph(), gw::shape_of(x), {2, 0.5, x.dtype()});
                   },
                   2.5, {2, 0.25, 0, 0.1587});
  add_distribution(table, "truncated_normal",
                   [](const Output& x) {
                     return gw::truncated_normal(x.graph(), gw::shape_of(x), {0, 1, x.dtype()});
                   },
                   2, {0, 0.7737, 0, 0});
  add_distribution(table, "dropout", [](const Output& x) { return gw::dropout(x, 0.2); }, 0,
                   {1, 0.25, 0, 0.8});
  add_distribution(table, "random_categorical",
                   [](const Output& x) {
                     return gw::random_categorical(gw::log(gw::stack({x * 2, x * 0, x * 6}, 1)));
                   },
                   1, {1.5, 0.75, 0, 0.75});
}

}  // namespace

void add_state(Table& table) {
  add_assignments(table);
  add_rules(table);
  add_random(table);
}

}  // namespace cases
