#include <cmath>

#include "compare.h"

namespace {

using Outputs = std::vector<gw::Output>;
constexpr gw::Precision bfloat16 = gw::Precision::bfloat16;

gw::Tensor rounded(const gw::Tensor& x) { return x.cast(gw::DType::bfloat16).cast(gw::DType::float32); }

Outputs product(const Outputs& in) { return {gw::matmul(in[0], in[1])}; }

/// The first use of bfloat16 in this program, so it sees the only warning.
bool has_bfloat16() {
  static const bool has = [] {
    const CapturedWarnings warnings;
    Dice dice(0);
    const std::vector inputs{dice.tensor({20, 20}), dice.tensor({20, 20})};
    const std::string kernels = kernels_of(product, inputs, {.options = {.precision = bfloat16}});
    const gw::Tensor again = evaluate(product, inputs, {.options = {.precision = bfloat16}})[0];
    const bool is_used = kernels.find("Bf16") != std::string::npos;
    CHECK(warnings.messages.size() == (is_used ? 0 : 1));
    CHECK(have_same_bits(again, evaluate(product, inputs, {})[0]) != is_used);
    if (!is_used) CHECK_THAT(warnings.messages.at(0), says("stay in float32"));
    return is_used;
  }();
  return has;
}

/// The result and its gradients for the incoming one that is the last input. Each is one product of inputs,
/// so where those are bfloat16 numbers, nothing is rounded.
std::string check_rounded(const std::function<gw::Output(const Outputs&)>& layer,
                          const std::vector<gw::Shape>& shapes, Dice& dice) {
  std::vector<gw::Tensor> inputs;
  for (const gw::Shape& shape : shapes) inputs.push_back(rounded(dice.tensor(shape)));
  const gw::Shape result =
      evaluate([&](const Outputs& in) { return Outputs{layer(in)}; }, inputs, {})[0].shape();
  inputs.push_back(rounded(dice.tensor(result)));
  return check_tuned(
      [&](const Outputs& in) {
        Outputs results = gw::gradients(layer(in) * in.back(), Outputs{in[0], in[1]});
        results.push_back(gw::relu(layer(in) + in.back()));
        return results;
      },
      inputs, bfloat16);
}

}  // namespace

TEST_CASE("bfloat16 rounds both operands to the nearest, or says once that it cannot") {
  CHECK((has_bfloat16() || !gw::instruction_set().starts_with("emulated")));
  if (!has_bfloat16()) return;
  Dice dice(1);
  const std::vector inputs{dice.tensor({40, 71}), dice.tensor({71, 50})};
  const gw::Tensor found = evaluate(product, inputs, {.options = {.precision = bfloat16}})[0];
  CHECK(relative_error(found, evaluate(product, {rounded(inputs[0]), rounded(inputs[1])}, {})[0]) < 1e-6);
  CHECK(relative_error(found, evaluate(product, inputs, {})[0]) > 1e-4);
  CHECK_THAT(kernels_of(product, inputs), !says("Bf16"));

  for (const float stray : {NAN, INFINITY}) {
    gw::Tensor a = inputs[0].clone();
    a.values<float>()[70] = stray;
    const auto sums =
        evaluate(product, {a, inputs[1]}, {.options = {.precision = bfloat16}})[0].to_vector<float>();
    CHECK(std::ranges::count_if(sums, [](float sum) { return !std::isfinite(sum); }) == 50);
  }
}

TEST_CASE("products in bfloat16 are right, with the same bits on any team") {
  if (!has_bfloat16()) return;
  const std::vector<std::array<int64_t, 3>> large{
      {400, 300, 20}, {30, 70, 1601}, {13, 5, 9001}, {1100, 40, 33}};
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice(seed);
    const auto [rows, columns, depth] =
        seed < large.size() ? large[seed]
                            : std::array{dice.between(1, 70), dice.between(1, 140), dice.between(1, 70)};
    const gw::MatMulOptions flips{dice.one_in(2), dice.one_in(2)};
    CAPTURE(seed, rows, columns, depth);
    check_rounded([&](const Outputs& in) { return gw::matmul(in[0], in[1], flips) + in[2]; },
                  {flips.transpose_a ? gw::Shape{depth, rows} : gw::Shape{rows, depth},
                   flips.transpose_b ? gw::Shape{columns, depth} : gw::Shape{depth, columns},
                   {columns}},
                  dice);
  }
}

TEST_CASE("convolutions in bfloat16 are right, with the same bits on any team") {
  if (!has_bfloat16()) return;
  std::string kernels;
  for (uint64_t seed = 0; seed < 24; ++seed) {
    Dice dice(seed);
    const int64_t groups = dice.one_in(4) ? 2 : 1, channels = dice.one_of({7, 16, 17, 35}),
                  filters = dice.one_of({16, 19, 40});
    const bool is_dilated = dice.one_in(4);
    const gw::ConvOptions options{is_dilated ? 1 : dice.between(1, 2),
                                  dice.one_in(3) ? gw::Padding::valid : gw::Padding::same, is_dilated ? 2 : 1,
                                  groups};
    CAPTURE(seed);
    kernels +=
        check_rounded([&](const Outputs& in) { return gw::conv2d(in[0], in[1], options) + in[2]; },
                      {{dice.between(1, 3), dice.between(5, 12), dice.between(7, 13), groups * channels},
                       {dice.between(1, 3), dice.between(3, 4), channels, groups * filters},
                       {groups * filters}},
                      dice);
  }
  CHECK_THAT(kernels, says("Bf16DirectConv+Bias") && says("Bf16DirectConvGradients"));
}

TEST_CASE("attention in bfloat16 is within its rounding") {
  if (!has_bfloat16()) return;
  Dice dice(2);
  for (const int64_t length : {7, 61}) {
    const gw::Shape shape{2, length, 37};
    const Model model = [](const Outputs& in) {
      return with_gradients({gw::attention(in[0], in[1], in[2], {.causal = true})}, in);
    };
    CHECK_THAT(
        check_tuned(model, {dice.tensor(shape), dice.tensor(shape), dice.tensor(shape)}, bfloat16, 0x1p-6),
        says("Bf16Attention ") && says("Bf16AttentionGradients"));
  }
}
