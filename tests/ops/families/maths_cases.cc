// Element-wise maths, comparisons and activations.
#include <numbers>

#include "cases.h"

namespace cases {
namespace {

using Unary = Output (*)(const Output&, std::string_view);
using Binary = Output (*)(const gw::Operand&, const gw::Operand&, std::string_view);

const Doubles edges{0,   -0.0, 1,   -1,  0.5,  -0.5, 1.5, 2.5,   6,        1e-20,     20,
                    -20, 88,   -88, 100, -200, 1e4,  3e9, -1e30, INFINITY, -INFINITY, NAN};

/// Empty, scalar, with a vector remainder, and large enough to be shared among threads.
std::vector<Sample> unary_samples(double low, double high, const Doubles& special) {
  return {{real({3, 7}, low, high)},
          {real({}, low, high)},
          {real({0, 2})},
          {real({40'003}, low, high)},
          {given({std::ssize(special)}, special)}};
}

void add_unary(Table& table, const char* name, Unary op, double (*reference)(double), double low = -3,
               bool has_integers = false) {
  std::vector<Sample> samples = unary_samples(low, 7, edges);
  if (has_integers) samples.insert(samples.end(), {{ints({19})}, {ints({19}, -9, 9, DType::int64)}});
  table.add({name, [=](Tensors x) { return op(x[0], {}); }, [=](Arrays x) { return map(x[0], reference); },
             samples});
}

const std::vector<std::pair<Dims, Dims>> broadcasts{
    {{4, 1}, {1, 4}}, {{37}, {37}},    {{}, {}},          {{}, {19}},
    {{2, 9}, {}},     {{3, 17}, {17}}, {{3, 1}, {3, 17}}, {{2, 1, 3, 1}, {4, 1, 5}},
    {{1, 3}, {4, 3}}, {{1}, {1, 1}},   {{0, 3}, {1, 3}},  {{2, 1}, {0}}};

std::vector<Sample> pairs_like(const Input& a, const Input& b) {
  std::vector<Sample> samples;
  for (const auto& dims : broadcasts) {
    samples.push_back({{dims.first, a.dtype, a.low, a.high}, {dims.second, b.dtype, b.low, b.high}});
  }
  return samples;
}

struct BinaryOptions {
  Input a = real({});
  Input b = real({});
  bool has_integers = true;
  Doubles special = {0, 1, -1, 2.5, -3, 1e30, INFINITY, -INFINITY, NAN};
};

void add_binary(Table& table, const char* name, Binary op, double (*reference)(double, double),
                const BinaryOptions& options = {}) {
  std::vector<Sample> samples = pairs_like(options.a, options.b);
  const int64_t count = std::ssize(options.special);
  samples.push_back({given({count, 1}, options.special), given({count}, options.special)});
  samples.push_back(
      {real({301, 131}, options.a.low, options.a.high), real({131}, options.b.low, options.b.high)});
  if (options.has_integers) {
    samples.push_back({ints({5, 9}), ints({9}, 1, 5)});
    samples.push_back({ints({5, 9}, -9, 9, DType::int64), ints({5, 1}, -4, 0, DType::int64)});
  }
  table.add({name, [=](Tensors x) { return op(x[0], x[1], {}); },
             [=](Arrays x) { return map(x[0], x[1], reference); }, samples});
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }
double smaller(double a, double b) { return std::isnan(a) || a < b ? a : b; }

void add_functions(Table& table) {
  add_unary(
      table, "negative", gw::negative, [](double x) { return -x; }, -3, true);
  add_unary(
      table, "abs", gw::abs, [](double x) { return std::abs(x); }, -3, true);
  add_unary(
      table, "sign", gw::sign, [](double x) { return x > 0   ? 1
                                                     : x < 0 ? -1
                                                             : x; }, -3, true);
  add_unary(
      table, "square", gw::square, [](double x) { return x * x; }, -3, true);
  add_unary(table, "floor", gw::floor, [](double x) { return std::floor(x); });
  add_unary(table, "ceil", gw::ceil, [](double x) { return std::ceil(x); });
  add_unary(table, "round", gw::round, [](double x) { return std::nearbyint(x); });
  add_unary(
      table, "sqrt", gw::sqrt, [](double x) { return std::sqrt(x); }, 0.3);
  add_unary(
      table, "rsqrt", gw::rsqrt, [](double x) { return 1 / std::sqrt(x); }, 0.3);
  add_unary(
      table, "reciprocal", gw::reciprocal, [](double x) { return 1 / x; }, 0.3);
  add_unary(table, "exp", gw::exp, [](double x) { return std::exp(x); });
  add_unary(
      table, "log", gw::log, [](double x) { return std::log(x); }, 0.3);
  add_unary(
      table, "log1p", gw::log1p, [](double x) { return std::log1p(x); }, -0.7);
  add_unary(table, "sin", gw::sin, [](double x) { return std::sin(x); });
  add_unary(table, "cos", gw::cos, [](double x) { return std::cos(x); });
  add_unary(table, "erf", gw::erf, [](double x) { return std::erf(x); });
  add_unary(table, "is_finite", gw::is_finite, [](double x) -> double { return std::isfinite(x); });
  add_unary(
      table, "identity", gw::identity, [](double x) { return x; }, -3, true);
}

void add_activations(Table& table) {
  add_unary(table, "relu", gw::relu, [](double x) { return larger(x, 0); });
  add_unary(table, "relu6", gw::relu6, [](double x) { return smaller(larger(x, 0), 6); });
  add_unary(
      table, "leaky_relu", [](const Output& x, std::string_view) { return gw::leaky_relu(x, 0.25); },
      [](double x) { return x > 0 ? x : 0.25 * x; });
  add_unary(
      table, "leaky_relu, steep", [](const Output& x, std::string_view) { return gw::leaky_relu(x, 2); },
      [](double x) { return x > 0 ? x : 2 * x; });
  add_unary(table, "elu", gw::elu, [](double x) { return x > 0 ? x : std::expm1(x); });
  add_unary(table, "gelu", gw::gelu,
            [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; });
  add_unary(table, "silu", gw::silu, [](double x) { return x * logistic(x); });
  add_unary(table, "tanh", gw::tanh, [](double x) { return std::tanh(x); });
  add_unary(table, "sigmoid", gw::sigmoid, logistic);
  add_unary(table, "softplus", gw::softplus,
            [](double x) { return larger(x, 0) + std::log1p(std::exp(-std::abs(x))); });
}

void add_arithmetic(Table& table) {
  const BinaryOptions quotient{.b = positive({}), .has_integers = false};
  const BinaryOptions whole_quotient{.b = positive({}), .special = {1, -1, 2.5, -3, 7, 0.5}};
  add_binary(table, "add", gw::add, [](double a, double b) { return a + b; });
  add_binary(table, "subtract", gw::subtract, [](double a, double b) { return a - b; });
  add_binary(table, "multiply", gw::multiply, [](double a, double b) { return a * b; });
  add_binary(
      table, "divide", gw::divide, [](double a, double b) { return a / b; }, quotient);
  add_binary(
      table, "divide_no_nan", gw::divide_no_nan, [](double a, double b) { return b == 0 ? 0 : a / b; },
      quotient);
  add_binary(
      table, "floor_divide", gw::floor_divide, [](double a, double b) { return std::floor(a / b); },
      whole_quotient);
  add_binary(
      table, "floor_mod", gw::floor_mod, [](double a, double b) { return a - b * std::floor(a / b); },
      whole_quotient);
  add_binary(table, "pow", gw::pow, [](double a, double b) { return std::pow(a, b); },
             {.a = positive({}), .has_integers = false});
  add_binary(table, "maximum", gw::maximum, larger);
  add_binary(table, "minimum", gw::minimum, smaller);
  add_binary(table, "squared_difference", gw::squared_difference,
             [](double a, double b) { return (a - b) * (a - b); });

  for (const double exponent : {0.0, 1.0, 2.0, 3.0, -1.0, 0.5}) {
    table.add({"pow to " + std::to_string(exponent),
               [=](Tensors x) { return gw::pow(x[0], exponent); },
               [=](Arrays x) { return map(x[0], [=](double base) { return std::pow(base, exponent); }); },
               {{positive({9})}, {given({4}, {0, -2, 1e20, NAN})}}});
  }
  table.add({"add_n",
             [](Tensors x) {
               return gw::add_n({x[0], x[1], x[0], x[2]});
             },
             [](Arrays x) { return x[0] + x[1] + x[0] + x[2]; },
             {Sample(3, real({2, 9})), Sample(3, real({})), Sample(3, real({0})), Sample(3, ints({5}))}});
  table.add({"the quotient that overflows",
             [](Tensors x) {
               return std::vector{gw::floor_divide(x[0], x[1]), gw::floor_mod(x[0], x[1]), raw("Div", x)[0]};
             },
             [](Arrays x) {
               return std::vector{x[0], x[0] * scalar(0), x[0]};
             },
             {{given_ints({INT32_MIN}), given_ints({-1})}}});
  table.add({"a chain too long for one kernel",
             [](Tensors x) {
               Output end = x[0];
               for (int link = 1; link <= 90; ++link) end = gw::sin(end) + x[1] / link;
               return end;
             },
             [](Arrays x) {
               Array end = x[0];
               for (int link = 1; link <= 90; ++link)
                 end = map(end, [](double value) { return std::sin(value); }) + x[1] / scalar(link);
               return end;
             },
             {{real({2, 5}), real({5})}},
             1});
  table.add(
      {"add_n of one", [](Tensors x) { return gw::add_n(x); }, [](Arrays x) { return x[0]; }, {{real({3})}}});
  table.add({"clip_by_value",
             [](Tensors x) { return gw::clip_by_value(x[0], x[1], 1); },
             [](Arrays x) {
               return map(x[0], x[1],
                          [](double value, double low) { return larger(smaller(value, 1), low); });
             },
             {{real({3, 9}), real({9}, -1, 0)}, {ints({9}), ints({}, -4, 0)}}});
  table.add({"a chain with plain numbers",
             [](Tensors x) { return gw::tanh(1 - x[0] * x[1]) * (x[0] + 0) / 2 - (-x[1]) * 1; },
             [](Arrays x) {
               return map(x[0], x[1], [](double a, double b) { return std::tanh(1 - a * b) * a / 2 + b; });
             },
             pairs_like(real({}), real({}))});
  table.add({"a chain whose links are fetched too",
             [](Tensors x) {
               const Output inner = x[0] * x[1];
               return std::vector{gw::square(inner) + inner, inner};
             },
             [](Arrays x) {
               return std::vector{x[0] * x[1] * x[0] * x[1] + x[0] * x[1], x[0] * x[1]};
             },
             {{real({3, 5}), real({5})}, {real({700, 67}), real({700, 1})}}});
}

void add_logic(Table& table) {
  add_binary(table, "equal", gw::equal, [](double a, double b) -> double { return a == b; });
  add_binary(table, "not_equal", gw::not_equal, [](double a, double b) -> double { return a != b; });
  add_binary(table, "less", gw::less, [](double a, double b) -> double { return a < b; });
  add_binary(table, "less_equal", gw::less_equal, [](double a, double b) -> double { return a <= b; });
  add_binary(table, "greater", gw::greater, [](double a, double b) -> double { return a > b; });
  add_binary(table, "greater_equal", gw::greater_equal, [](double a, double b) -> double { return a >= b; });
  table.add({"logic",
             [](Tensors x) {
               return std::vector{gw::logical_and(x[0], x[1]), gw::logical_or(x[0], x[1]),
                                  gw::logical_not(x[0]), gw::equal(x[0], x[1])};
             },
             [](Arrays x) {
               return std::vector{x[0] * x[1], map(x[0], x[1], larger), scalar(1) - x[0],
                                  map(x[0], x[1], std::equal_to())};
             },
             pairs_like(bools({}), bools({}))});
  table.add({"select",
             [](Tensors x) { return gw::select(x[0], x[1], x[2]); },
             [](Arrays x) {
               return generate((x[0] + x[1] + x[2]).dims,
                               [&](const Index& i) { return x[0][i] != 0 ? x[1][i] : x[2][i]; });
             },
             {{bools({3, 1}), real({9}), real({2, 1, 1})},
              {bools({}), real({5}), real({5})},
              {bools({35}), real({}), real({35})},
              {bools({0}), real({}), real({})},
              {bools({9}), ints({9}), ints({})},
              {bools({9}), bools({9}), bools({9})},
              {given({2}, {1, 0}, DType::boolean), given({2}, {1, NAN}), given({2}, {INFINITY, 2})}}});

  for (const DType to :
       {DType::float32, DType::float64, DType::int32, DType::int64, DType::uint8, DType::boolean}) {
    const auto convert = [=](double x) {
      return to == DType::boolean ? x != 0 : is_floating(to) ? x : std::trunc(x);
    };
    table.add({"cast to " + to_string(to),
               [=](Tensors x) { return gw::cast(x[0], to); },
               [=](Arrays x) { return map(x[0], convert); },
               {{real({37}, 0, 200)},
                {ints({37}, 0, 256)},
                {ints({37}, 0, 256, DType::uint8)},
                {ints({3}, 0, 3, DType::int64)},
                {bools({37})}},
               to == DType::float32 ? 0 : 1});
  }
  table.add({"stop_gradient",
             [](Tensors x) { return gw::stop_gradient(x[0]); },
             [](Arrays x) { return x[0]; },
             {{real({3})}},
             0});
  table.add({"check_numerics",
             [](Tensors x) { return gw::check_numerics(x[0], "watched"); },
             [](Arrays x) { return x[0]; },
             {{real({3})}, {real({0})}}});
}

}  // namespace

void add_maths(Table& table) {
  add_functions(table);
  add_activations(table);
  add_arithmetic(table);
  add_logic(table);
}

}  // namespace cases
