// Exact values for the inputs on which frameworks are known to go wrong.
#include <gradweave/ops.h>

#include <cmath>

#include "testing.h"

using gw::DType;
using gw::Output;
using gw::Tensor;
using Floats = std::vector<float>;

namespace {

/// Fed values, so that nothing is folded, and results that must not depend on the rewrites.
class Bench {
 public:
  Output feed(const gw::Shape& shape, const Floats& values, DType dtype = DType::float32) {
    const Output fed = gw::placeholder(graph, "x", gw::Shape::of_rank(shape.rank()), dtype);
    return feeds.emplace_back(fed, Tensor::of(shape, values).cast(dtype)).tensor;
  }
  Floats operator()(const Output& y) const {
    const Floats literal = gw::Session(graph, {.rewrite = false}).run(feeds, y).to_vector<float>();
    Floats rewritten = gw::Session(graph).run(feeds, y).to_vector<float>();
    CHECK(rewritten == literal);
    return rewritten;
  }

  gw::Graph graph;
  gw::Feeds feeds;
};

}  // namespace

TEST_CASE("the tutorials' cross-entropy stays finite") {
  Bench value;
  const Output z = value.feed({1, 2}, {0, 200});
  const auto cost = [&](const Floats& y) {
    return -gw::reduce_sum(value.feed({1, 2}, y) * gw::log(gw::softmax(z)));
  };
  CHECK(value(cost({0, 1})) == Floats{0});
  CHECK(value(cost({1, 0})) == Floats{200});
  CHECK(value(gw::gradient(cost({1, 0}), z)) == Floats{-1, 1});
}

TEST_CASE("ties get the gradient as they do in TensorFlow") {
  Bench value;
  const Output x = value.feed({1, 2, 2, 1}, {1, 2, 2, 2});
  const Output block =
      gw::relu(gw::bias_add(gw::conv2d(x, value.feed({1, 1, 1, 1}, {1})), value.feed({1}, {0})));
  CHECK(value(gw::gradient(gw::max_pool(x), x)) == Floats{0, 1, 0, 0});
  CHECK(value(gw::gradient(gw::max_pool(block), x)) == Floats{0, 1, 0, 0});
  CHECK(value(gw::gradient(gw::reduce_max(x), x)) == Floats{0, 1.0F / 3, 1.0F / 3, 1.0F / 3});
  CHECK(value(gw::gradient(gw::maximum(x, 2), x)) == Floats{0, 1, 1, 1});
  CHECK(value(gw::gradient(gw::maximum(2, x), x)) == Floats{0, 0, 0, 0});
  CHECK(value(gw::gradient(gw::relu(x - 2) + gw::abs(x - 2), x)) == Floats{-1, 0, 0, 0});
}

TEST_CASE("gradients are right where a naive formula divides by zero") {
  Bench value;
  const Output x = value.feed({3}, {2, 0, 3});
  const Output exponent = value.feed({}, {2});
  CHECK(value(gw::gradient(gw::reduce_prod(x), x)) == Floats{0, 6, 0});
  CHECK(value(gw::gradient(gw::pow(x, exponent), x)) == Floats{4, 0, 6});
  CHECK(value(gw::gradient(gw::pow(x * 0, exponent), exponent)) == Floats{0});
  CHECK(value(gw::gradient(gw::divide_no_nan(36, x), x)) == Floats{-9, 0, -4});
  CHECK(value(gw::gradient(gw::sigmoid_cross_entropy(x - gw::stop_gradient(x), gw::ones_like(x)), x)) ==
        Floats(3, -0.5));
}

TEST_CASE("odd SAME padding goes last") {
  Bench value;
  const Output filter = value.feed({3, 3, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8});
  CHECK(value(gw::conv2d(value.feed({1, 2, 2, 1}, {1, 1, 1, 1}), filter, {.strides = 2})) == Floats{8});
}

TEST_CASE("a gradient has its operand's shape when an unknown dimension is fed as 1") {
  Bench value;
  const Output a = value.feed({4, 1}, {1, 2, 3, 4});
  const Output b = value.feed({1, 4}, {1, 1, 1, 2});
  const auto [for_a, for_b] =
      gw::Session(value.graph).run(value.feeds, gw::gradient(a * b, a), gw::gradient(a * b, b));
  CHECK(for_a.shape() == gw::Shape{4, 1});
  CHECK(for_a.to_vector<float>() == Floats(4, 5));
  CHECK(for_b.shape() == gw::Shape{1, 4});
  CHECK(for_b.to_vector<float>() == Floats(4, 10));
}

TEST_CASE("the gradients of a repeated index add up") {
  Bench value;
  const Output x = value.feed({3}, {0, 0, 0});
  CHECK(value(gw::gradient(gw::gather(x, value.feed({4}, {2, 0, 2, 2}, DType::int32)), x)) ==
        Floats{1, 0, 3});
}

TEST_CASE("sums of millions of float32 do not drift, along any axis") {
  constexpr int count = 20'000'000;
  const gw::Graph g;
  const Output x = gw::placeholder(g, "x", {count});
  Tensor tenths(DType::float32, {count});
  std::fill_n(static_cast<float*>(tenths.data()), count, 0.1F);
  const Output row_sums = gw::reduce_sum(gw::reshape(x, {2, -1}), 1);
  const Output column_sums = gw::reduce_sum(gw::reshape(x, {-1, 2}), 0);
  const Output outer_sums = gw::reduce_sum(gw::reshape(x, {-1, 2, 2}), {0, 2});
  const Output bias = gw::constant(g, Tensor(DType::float32, {2}));
  const Output pairs = gw::reshape(x, {-1, 2});
  const Output bias_gradient = gw::gradient(gw::bias_add(pairs, bias) * pairs, bias);
  gw::Session session(g);
  for (const Tensor& sums :
       session.run({{x, tenths}}, std::vector{row_sums, column_sums, outer_sums, bias_gradient})) {
    CHECK(sums.to_vector<double>()[1] == Approx(1e6).epsilon(1e-5));
  }
  CHECK(session.run({{x, tenths}}, gw::reduce_mean(x)).item<double>() == Approx(0.1).epsilon(1e-5));
}

TEST_CASE("a reduction sees every place of a long row, and a NaN in it") {
  constexpr int length = 371;
  const auto on_diagonal = [](Bench& value, float number) {
    Floats rows(size_t{length} * length, 1);
    for (size_t place = 0; place < rows.size(); place += length + 1) rows[place] = number;
    return value.feed({length, length}, rows);
  };
  Bench value;
  const Output threes = on_diagonal(value, 3), nans = on_diagonal(value, NAN);
  CHECK(value(gw::reduce_sum(threes, 1)) == Floats(length, length + 2));
  CHECK(value(gw::reduce_prod(threes, 1)) == Floats(length, 3));
  CHECK(value(gw::reduce_max(threes, 1)) == Floats(length, 3));
  CHECK(value(gw::reduce_min(-threes, 1)) == Floats(length, -3));
  for (const Output& extreme : {gw::reduce_max(nans, 1), gw::reduce_min(nans, 1)})
    CHECK(value(gw::cast(gw::equal(extreme, extreme), DType::float32)) == Floats(length, 0));
}

TEST_CASE("small results keep their digits") {
  using Unary = Output (*)(const Output&, std::string_view);
  const auto at = [](Unary op, float x) {
    Bench value;
    return value(op(value.feed({}, {x}), {}))[0];
  };
  for (const Unary op : {gw::log1p, gw::tanh, gw::sin, gw::elu})
    CHECK(at(op, -1e-10F) == Approx(-1e-10).epsilon(1e-5));
  for (const Unary op : {gw::sigmoid, gw::softplus, gw::exp})
    CHECK(at(op, -50) == Approx(std::exp(-50.0)).epsilon(1e-5));
  CHECK(at(gw::erf, 1e-10F) == Approx(std::erf(1e-10)).epsilon(1e-5));
}

TEST_CASE("a chain of 100,000 nodes is differentiated and run", "[planner]") {
  const gw::Graph g;
  const Output x = gw::placeholder(g, "x", {});
  Output end = x;
  for (int link = 0; link < 50'000; ++link) end = -(end + x);
  const auto [value, slope] = gw::Session(g).run({{x, 3}}, end, gw::gradient(end, x));
  CHECK(value.item<float>() == 3);
  CHECK(slope.item<float>() == 1);
}

TEST_CASE("a query that sees no key gives 0, and passes no gradient") {
  Bench value;
  const Output q = value.feed({2, 1}, {1, 1}), v = value.feed({2, 1}, {10, 1000});
  const Output mixed =
      gw::attention(q, q, v, {.causal = true, .mask = value.feed({2, 2}, {0, 0, 0, 1}, DType::boolean)});
  CHECK(value(mixed) == Floats{0, 1000});
  CHECK(value(gw::gradient(mixed, v)) == Floats{0, 1});
  CHECK(value(gw::attention(q, q, v, {.mask = value.feed({2, 1}, {1, 0}, DType::boolean)})) ==
        Floats{505, 0});
  CHECK(value(gw::attention(q, q, v, {.mask = value.feed({}, {0}, DType::boolean)})) == Floats{0, 0});
}

TEST_CASE("integers keep their value at the ends of their range") {
  using Wide = std::vector<int64_t>;
  const gw::Graph g;
  const auto of = [&](const Wide& values, DType dtype) {
    return gw::constant(g, Tensor::of({values.size()}, values).cast(dtype));
  };
  const auto value = [&](const Output& y) { return gw::Session(g).run(y).to_vector<int64_t>(); };
  constexpr int64_t large = int64_t{1} << 60;
  CHECK(value(gw::reduce_mean(of({2'000'000'000, 2'000'000'000}, DType::int32))) == Wide{2'000'000'000});
  CHECK(value(gw::reduce_mean(of({INT64_MAX, INT64_MAX - 2}, DType::int64))) == Wide{INT64_MAX - 1});
  CHECK(value(gw::range(g, large, large + 5, 1, DType::int64)) ==
        Wide{large, large + 1, large + 2, large + 3, large + 4});
  CHECK(value(gw::range(g, large + 3, large, -2, DType::int64)) == Wide{large + 3, large + 1});
  CHECK(value(gw::sign(of({INT32_MIN, 0, 5}, DType::int32))) == Wide{-1, 0, 1});
  CHECK(value(gw::sign(of({INT64_MIN}, DType::int64))) == Wide{-1});

  Bench real;
  const Output rows = real.feed({3, 3}, {NAN, 1, 2, 2, NAN, 1, NAN, NAN, NAN});
  CHECK(real(gw::argmax(rows)) == Floats{2, 0, 0});
  CHECK(real(gw::argmin(rows)) == Floats{1, 2, 0});
}

TEST_CASE("Winograd's errors follow the size of the inputs in a tile, as docs/performance.md says") {
  const gw::Graph g;
  const auto uniform = [&](const gw::Shape& shape, double low, double high) {
    return gw::variable(g, "v" + std::to_string(g.node_count()), shape, gw::init::uniform(low, high));
  };
  const int64_t side = GENERATE(3, 5);
  const Output x = uniform({8, 16, 16, 32}, 289, 291), filter = uniform({side, side, 32, 32}, -1, 1),
               dy = uniform({8, 16, 16, 32}, -1, 1);
  const auto results = [&](DType dtype, const auto& prepare) {
    const Output w = prepare(gw::cast(filter, dtype)), y = gw::conv2d(prepare(gw::cast(x, dtype)), w);
    return std::vector{y, gw::gradient(y * prepare(gw::cast(dy, dtype)), w)};
  };
  const auto same = [](const Output& value) { return gw::identity(value); };
  const auto sizes = [](const Output& value) { return gw::abs(value); };
  gw::Profile profile;
  const auto [tuned, exact, terms] =
      gw::Session(g).run(results(DType::float32, same), results(DType::float64, same),
                         results(DType::float64, sizes), gw::RunOptions{&profile});
  CHECK_THAT(profile.table(), says("Winograd"));
  for (size_t index = 0; index < 2; ++index) {
    const std::vector<double> ours = tuned[index].to_vector<double>(),
                              right = exact[index].to_vector<double>();
    double error = 0;
    for (size_t place = 0; place < ours.size(); ++place)
      error = std::max(error, std::abs(ours[place] - right[place]));
    CHECK(error < 1e-4 * std::ranges::max(terms[index].to_vector<double>()));
  }
}
