#include <cmath>

#include "compare.h"

namespace {

using gw::DType;

/// Builds a quantised model of random bytes, and runs it on the integer kernels and as it is written.
class Trial {
 public:
  explicit Trial(uint64_t seed) : dice(seed) {}

  DType any_byte() { return dice.one_in(2) ? DType::uint8 : DType::int8; }
  double any_level(DType byte) {
    return static_cast<double>(dice.between(0, 255) - (byte == DType::int8 ? 128 : 0));
  }
  gw::Tensor levels(const gw::Shape& shape, DType byte) {
    gw::Tensor values(DType::float32, shape);
    for (float& value : values.values<float>()) value = static_cast<float>(any_level(byte));
    return values.cast(byte);
  }
  gw::Output feed(const gw::Tensor& value) {
    return feeds_
        .emplace_back(
            gw::placeholder(graph, "in" + std::to_string(feeds_.size()), value.shape(), value.dtype()), value)
        .tensor;
  }
  gw::Output data(const gw::Shape& shape) {
    const DType byte = any_byte();
    return (gw::cast(feed(levels(shape, byte)), DType::float32) - any_level(byte)) * 0.01;
  }
  /// With a scale for each entry along `axis`, which counts from the end.
  gw::Output weights(const gw::Shape& shape, int axis) {
    std::vector<int64_t> dims(-axis, 1);
    dims[0] = shape[axis];
    const DType byte = any_byte();
    const gw::Output reals = gw::cast(gw::constant(graph, levels(shape, byte)), DType::float32);
    const gw::Output scales = (gw::constant(graph, dice.tensor(gw::Shape(dims))) + 2) *
                              (0.003 / std::sqrt(shape.size() / shape[axis]));
    if (dice.one_in(3)) return (reals - any_level(byte)) * scales;
    return (byte == DType::int8 ? reals : reals - 128) * scales;
  }
  gw::Output quantized(const gw::Output& x) {
    const DType byte = any_byte();
    return gw::cast(gw::round(x / 0.0231) + any_level(byte), byte);
  }
  /// Any of a bias, an addend, a clamp and the way back to bytes.
  gw::Output finished(gw::Output y) {
    if (dice.one_in(2)) y = y + gw::constant(graph, dice.tensor({y.shape()[-1]}));
    if (dice.one_in(3)) y = y * gw::constant(graph, dice.tensor({y.shape()[-1]})) - 0.25;
    if (dice.one_in(2)) y = y + (dice.one_in(2) ? data(y.shape()) : feed(dice.tensor(y.shape())));
    if (dice.one_in(2)) y = dice.one_in(2) ? gw::relu(y) : gw::clip_by_value(y, -0.5, 0.75);
    return dice.one_in(3) ? y : quantized(y);
  }

  /// Returns the kernels' names.
  std::string check(const gw::Output& y) {
    gw::Profile profile;
    const gw::Tensor expected = gw::Session(graph, {.threads = 1, .rewrite = false}).run(feeds_, y);
    const gw::Tensor found = gw::Session(graph, {.threads = 1}).run(feeds_, y, gw::RunOptions{&profile});
    CAPTURE(profile.table());
    REQUIRE(have_same_bits(found, gw::Session(graph, {.threads = 5}).run(feeds_, y)));
    if (gw::is_floating(y.dtype())) {
      REQUIRE(relative_error(found, expected) < 1e-4);
    } else {
      // A number that lies halfway may go either way.
      int64_t moved = 0, furthest = 0;
      const auto others = expected.to_vector<int64_t>();
      for (auto other = others.begin(); const int64_t level : found.to_vector<int64_t>()) {
        moved += level != *other;
        furthest = std::max(furthest, std::abs(level - *other++));
      }
      REQUIRE(furthest <= 1);
      REQUIRE(moved <= 1 + found.size() / 500);
    }
    std::string kernels;
    for (const gw::ProfileEntry& entry : profile.entries()) kernels += entry.kernel + " ";
    return kernels;
  }

  Dice dice;
  gw::Graph graph;

 private:
  gw::Feeds feeds_;
};

}  // namespace

TEST_CASE("quantised products run on integers") {
  const std::vector<std::array<int64_t, 3>> large{{2100, 20, 130}, {30, 530, 200}, {14, 70, 4201}};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Trial trial(seed);
    Dice& dice = trial.dice;
    const auto [rows, columns, depth] =
        seed < large.size() ? large[seed]
                            : std::array{dice.between(1, 40), dice.between(2, 140), dice.between(1, 150)};
    CAPTURE(seed, rows, columns, depth);
    const bool flips = dice.one_in(2);
    const gw::Output x = trial.data({rows, depth}),
                     w = flips ? trial.weights({columns, depth}, -2) : trial.weights({depth, columns}, -1);
    CHECK_THAT(trial.check(trial.finished(gw::matmul(x, w, {.transpose_b = flips}))), says("IntegerProduct"));
  }
}

TEST_CASE("quantised convolutions run on integers") {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Trial trial(seed);
    Dice& dice = trial.dice;
    CAPTURE(seed);
    const int64_t channels = dice.one_of({2, 3, 16, 21, 70}), height = dice.between(1, 3),
                  width = dice.between(1, 3);
    const bool is_dilated = dice.one_in(4), is_depthwise = dice.one_in(3);
    const gw::ConvOptions options{is_dilated ? 1 : dice.between(1, 2),
                                  dice.one_in(3) ? gw::Padding::valid : gw::Padding::same,
                                  is_dilated ? 2 : 1};
    const gw::Output x =
        trial.data({dice.between(1, 3), seed < 4 ? 160 : dice.between(5, 12), dice.between(5, 17), channels});
    // ONNX has its filters the other way round.
    const gw::Output w =
        is_depthwise
            ? trial.weights({height, width, channels, 1}, -2)
            : gw::transpose(trial.weights({dice.between(2, 80), channels, height, width}, -4), {2, 3, 1, 0});
    const gw::Output y = is_depthwise ? gw::depthwise_conv2d(x, w, options) : gw::conv2d(x, w, options);
    CHECK_THAT(trial.check(trial.finished(y)), says(is_depthwise ? "IntegerDepthwiseConv" : "IntegerConv"));
  }
}

TEST_CASE("sums, pools and concatenations of quantised images stay on bytes") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Trial trial(seed);
    CAPTURE(seed);
    const gw::Shape shape{2, 9, 7, trial.dice.between(1, 40)};
    const gw::Output a = trial.data(shape), b = trial.data(shape), c = trial.data(shape);
    const gw::Output pooled = gw::max_pool(gw::concat({gw::relu(a + b), c}, 3), {.window = 3, .strides = 2});
    CHECK_THAT(trial.check(trial.quantized(pooled)),
               says("IntegerMaxPool") && says("Dequantize+Add+Quantize") && !says("Cast"));
  }
}

TEST_CASE("quantising rounds ties to even, saturates, and makes zero of NaN") {
  const gw::Tensor x =
      gw::Tensor::of<float>({9}, {0.25, 0.75, -0.25, -0.75, 1.3, 1e9, -INFINITY, INFINITY, NAN});
  for (const auto& [byte, expected] :
       {std::pair(DType::uint8, std::vector{3, 5, 3, 1, 6, 255, 0, 255, 0}),
        std::pair(DType::int8, std::vector{3, 5, 3, 1, 6, 127, -128, 127, 0})}) {
    for (const bool rewrites : {false, true}) {
      const gw::Graph graph;
      const gw::Output reals = gw::placeholder(graph, "x", {9});
      gw::Profile profile;
      CHECK(gw::Session(graph, {.rewrite = rewrites})
                .run({{reals, x}}, gw::cast(gw::round(reals / 0.5) + 3, byte), gw::RunOptions{&profile})
                .to_vector<int>() == expected);
      CHECK((profile.entries().at(0).kernel == "Quantize") == rewrites);
    }
  }
}

TEST_CASE("integer sums never saturate") {
  constexpr int64_t depth = 32 * 1024;
  for (const double weight : {-128, 127, -255}) {
    Trial trial(0);
    const auto filled = [](const gw::Shape& shape, double level, DType byte) {
      return gw::Tensor::of(shape, std::vector<double>(shape.size(), level)).cast(byte);
    };
    const gw::Output x = gw::cast(trial.feed(filled({2, depth}, 255, DType::uint8)), DType::float32);
    const gw::Output w = gw::cast(
        gw::constant(trial.graph, filled({depth, 3}, std::max(weight, -128.0), DType::int8)), DType::float32);
    CHECK_THAT(trial.check(gw::matmul(x, weight < -128 ? w - 127 : w)), says("IntegerProduct"));
  }
}

TEST_CASE("what only looks quantised stays in reals") {
  Trial trial(1);
  const gw::Output bytes = gw::cast(trial.feed(trial.levels({4, 20}, DType::uint8)), DType::float32),
                   w = trial.weights({20, 20}, -1);
  CHECK_THAT(trial.check(gw::matmul((bytes - 127.5) * 0.1, w)), !says("Integer"));
  CHECK_THAT(trial.check(gw::matmul((bytes - 300) * 0.1, w)), !says("Integer"));
  CHECK_THAT(trial.check(gw::matmul(bytes * gw::constant(trial.graph, trial.dice.tensor({20})), w)),
             !says("Integer"));
  CHECK_THAT(trial.check(gw::matmul(bytes, trial.weights({20, 20}, -2))), !says("Integer"));
  // A negative scale turns the order round, and a cast without Round truncates.
  CHECK_THAT(trial.check(gw::cast(gw::round(gw::max_pool(trial.data({1, 4, 4, 8})) / -0.0231), DType::int8)),
             !says("Integer"));
  CHECK_THAT(trial.check(gw::cast(gw::matmul(bytes, w), DType::int8)),
             says("IntegerProduct ") && says("Cast"));
}
