#include <cmath>

#include "compare.h"

namespace {

gw::Output heads_first(const gw::Output& x) { return gw::transpose(x, {0, 2, 1, 3}); }

}  // namespace

TEST_CASE("random attention agrees with the general kernels and with float64") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const int64_t batch = dice.between(1, 2), heads = dice.between(1, 3),
                  shared_heads = dice.one_in(4) ? 1 : heads;
    const int64_t queries = dice.one_of({2, 7, 49, 101}),
                  keys = dice.one_in(2) ? queries : dice.between(2, 90);
    const int64_t key_width = dice.one_of({3, 16, 40}), value_width = dice.one_of({2, 32, 70});
    const std::vector inputs{dice.tensor({batch, queries, heads, key_width}),
                             dice.tensor({batch, keys, shared_heads, key_width}),
                             dice.tensor({batch, keys, shared_heads, value_width})};
    const gw::Tensor noise = dice.tensor({batch, 1, dice.one_in(2) ? 1 : queries, keys});
    const int64_t spelling = seed % 4;
    const int64_t wanted = dice.one_in(2) ? 7 : dice.between(0, 7);
    CAPTURE(seed, inputs[0].shape(), inputs[2].shape());
    const std::string kernels = check_tuned(
        [&](const std::vector<gw::Output>& in) {
          const gw::Output q = heads_first(in[0]), k = heads_first(in[1]), v = heads_first(in[2]);
          const gw::Output bias = gw::constant(q.graph(), noise.cast(q.dtype()));
          // The last is PyTorch's, which transposes the keys once more.
          const gw::Output mixed =
              spelling == 0 ? gw::attention(q, k, v, {.causal = true})
              : spelling == 1
                  ? gw::attention(q, k, v, {.causal = seed % 8 == 1, .mask = gw::greater(bias, -0.5)})
              : spelling == 2
                  ? gw::matmul(gw::softmax(gw::matmul(0.5 * q, k, {.transpose_b = true})), v)
                  : gw::matmul(gw::softmax(gw::matmul(q, gw::transpose(in[1], {0, 2, 3, 1})) / 3 + bias), v);
          std::vector<gw::Output> sources;
          for (int input = 0; input < 3; ++input) {
            if (wanted >> input & 1) sources.push_back(in[input]);
          }
          return with_gradients({heads_first(mixed)}, sources);
        },
        inputs);
    CHECK_THAT(kernels, says("Attention ") && !says("Softmax") && !says("Product"));
    if (wanted != 0) CHECK_THAT(kernels, says("AttentionGradients"));
  }
}

TEST_CASE("attention never holds all scores, nor the whole of a causal mask") {
  constexpr int64_t length = 700;
  Dice dice(1);
  const std::vector inputs{dice.tensor({2, length, 4}), dice.tensor({2, length, 4}),
                           dice.tensor({2, length, 4})};
  const Model model = [](const auto& in) {
    return with_gradients({gw::attention(in[0], in[1], in[2], {.causal = true})}, in);
  };
  check_tuned(model, inputs);
  gw::Profile profile;
  evaluate(model, inputs, {.profile = &profile});
  for (const gw::ProfileEntry& entry : profile.entries()) CHECK(entry.output_bytes < length * length);
}

TEST_CASE("attention is left to the general kernels where its weights are wanted too") {
  Dice dice(2);
  const std::string kernels = check_tuned(
      [](const auto& in) {
        const gw::Output weights = gw::softmax(gw::matmul(in[0], in[1], {.transpose_b = true}) + in[2]);
        return with_gradients({gw::matmul(weights, in[1])}, in);
      },
      {dice.tensor({2, 9, 4}), dice.tensor({2, 11, 4}), dice.tensor({9, 11})});
  CHECK_THAT(kernels, says("Softmax"));
}

TEST_CASE("a mask of minus infinity hides keys, and a NaN that a query sees reaches its result") {
  Dice dice(3);
  std::vector inputs{dice.tensor({1, 3, 4}), dice.tensor({1, 20, 4}), gw::Tensor(gw::DType::float32, {20})};
  std::ranges::fill(inputs[2].values<float>().subspan(5), -INFINITY);
  const Model model = [](const auto& in) {
    return std::vector{
        gw::matmul(gw::softmax(gw::matmul(in[0], in[1], {.transpose_b = true}) + in[2]), gw::sin(in[1]))};
  };
  CHECK_THAT(check_tuned(model, inputs), says("Attention"));
  inputs[0].values<float>()[4] = NAN;
  const std::vector<float> result = evaluate(model, inputs, {})[0].to_vector<float>();
  for (size_t place = 0; place < result.size(); ++place) CHECK(std::isnan(result[place]) == (place / 4 == 1));
}

TEST_CASE("attention is found with PyTorch's guard against a query that sees no key") {
  const bool hides_all = GENERATE(false, true);
  const Model model = [=](const std::vector<gw::Output>& in) {
    const gw::Graph g = in[0].graph();
    const gw::Output sees =
        gw::less(gw::range(g, 0, 9), gw::expand_dims(gw::range(g, 0, 7), 1) + (hides_all ? 0 : 1));
    const gw::Output scores = gw::matmul(in[0] * 0.5, gw::transpose(in[1], {0, 2, 1}) * 0.5);
    const gw::Output p = gw::softmax(scores + gw::select(sees, gw::Operand(0).like(scores), -INFINITY));
    const gw::Output mixed = gw::matmul(gw::select(gw::not_equal(p, p), 0, p), in[2]);
    return hides_all ? std::vector{mixed} : with_gradients({mixed}, in);
  };
  Dice dice(5);
  const std::string kernels =
      check_tuned(model, {dice.tensor({2, 7, 8}), dice.tensor({2, 9, 8}), dice.tensor({2, 9, 5})});
  CHECK_THAT(kernels, says(hides_all ? "Attention " : "AttentionGradients") && !says("Softmax"));
}

TEST_CASE("weights may mix values of any width in the other direction too") {
  const Model model = [](const std::vector<gw::Output>& in) {
    const gw::Output p = gw::softmax(gw::matmul(in[0], in[1], {.transpose_b = true}));
    return std::vector{gw::matmul(p, in[2]), gw::matmul(p, in[3], {.transpose_a = true})};
  };
  Dice dice(6);
  check_tuned(model, {dice.tensor({2, 9, 4}), dice.tensor({2, 11, 4}), dice.tensor({2, 11, 8}),
                      dice.tensor({2, 9, GENERATE(3, 8, 13)})});
}
