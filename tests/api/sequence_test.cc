// Both models read some symbols and a mark, and must then say the symbols again.
#include <random>

#include "api.h"

namespace {

constexpr int symbols = 6;
constexpr int mark = symbols;
constexpr int length = 4;
constexpr int places = 2 * length;
constexpr int width = 32;

gw::Tensor examples(int count, std::mt19937& random) {
  std::vector<int> tokens;
  for (int row = 0; row < count; ++row) {
    std::vector<int> word(length);
    for (int& symbol : word) symbol = static_cast<int>(random() % symbols);
    tokens.insert(tokens.end(), word.begin(), word.end());
    tokens.push_back(mark);
    tokens.insert(tokens.end(), word.begin(), word.end());
  }
  return gw::Tensor::of({count, places + 1}, tokens);
}

/// Trains `model`, from [batch, places, width] to the same, to predict each next token. Returns the share of
/// new words that it then copies without a fault.
double share_copied(const std::function<gw::Output(const gw::Output&)>& model, int steps,
                    double learning_rate) {
  const gw::Graph g;
  const gw::Output tokens = gw::placeholder(g, "tokens", {gw::any, places + 1}, gw::DType::int32);
  const gw::Variable table = gw::variable(g, "embedding", {symbols + 1, width}, gw::init::normal(0.5));
  const gw::Output states = model(gw::embedding_lookup(table, gw::strided_slice(tokens, {{}, {.end = -1}})));
  const gw::Output logits =
      Linear(g, "head", width, symbols)(gw::strided_slice(states, {{}, {.begin = length}}));
  const gw::Output wanted = gw::strided_slice(tokens, {{}, {.begin = length + 1}});
  const gw::Node train = gw::Adam({.learning_rate = learning_rate})
                             .minimize(gw::reduce_mean(gw::sparse_softmax_cross_entropy(logits, wanted)));
  const gw::Output is_right =
      gw::reduce_all(gw::equal(gw::cast(gw::argmax(logits), gw::DType::int32), wanted), 1);
  const gw::Output share = gw::reduce_mean(gw::cast(is_right, gw::DType::float32));

  gw::Session session(g);
  std::mt19937 random(1);
  REQUIRE(session.run({{tokens, examples(200, random)}}, share).item<double>() < 0.05);
  for (int step = 0; step < steps; ++step) session.run({{tokens, examples(32, random)}}, train);
  return session.run({{tokens, examples(500, random)}}, share).item<double>();
}

gw::Output normalise(const gw::Output& x, std::string_view name) {
  const gw::Graph g = x.graph();
  const gw::Scope scope = g.scope(name);
  return gw::layer_norm(x, gw::variable(g, "scale", {width}, gw::init::ones()),
                        gw::variable(g, "offset", {width}, gw::init::zeros()));
}

gw::Output transformer_block(gw::Output x, std::string_view name) {
  constexpr int heads = 2;
  const gw::Graph g = x.graph();
  const gw::Scope scope = g.scope(name);
  const gw::Output projected = Linear(g, "qkv", width, 3 * width)(normalise(x, "norm1"));
  const std::vector<gw::Output> qkv = gw::unstack(
      gw::transpose(gw::reshape(projected, {-1, places, 3, heads, width / heads}), {2, 0, 3, 1, 4}));
  const gw::Output attended = gw::attention(qkv[0], qkv[1], qkv[2], {.causal = true});
  x = x +
      Linear(g, "mix", width, width)(gw::reshape(gw::transpose(attended, {0, 2, 1, 3}), {-1, places, width}));
  const gw::Output expanded = gw::gelu(Linear(g, "up", width, 2 * width)(normalise(x, "norm2")));
  return x + Linear(g, "down", 2 * width, width)(expanded);
}

gw::Output transformer(const gw::Output& embedded) {
  const gw::Output x =
      embedded + gw::variable(embedded.graph(), "positions", {places, width}, gw::init::normal(0.5));
  return transformer_block(transformer_block(x, "block1"), "block2");
}

gw::Output lstm(const gw::Output& embedded) {
  const gw::Graph g = embedded.graph();
  const Linear gates(g, "gates", 2 * width, 4 * width);
  gw::Output cell = gw::fill(g, {gw::dim(embedded, 0), width}, 0);
  gw::Output hidden = cell;
  std::vector<gw::Output> states;
  for (const gw::Output& input : gw::unstack(embedded, 1)) {
    const std::vector<gw::Output> gate = gw::split(gates(gw::concat({input, hidden}, 1)), 4, 1);
    cell = gw::sigmoid(gate[0] + 1) * cell + gw::sigmoid(gate[1]) * gw::tanh(gate[2]);
    hidden = gw::sigmoid(gate[3]) * gw::tanh(cell);
    states.push_back(hidden);
  }
  return gw::stack(states, 1);
}

}  // namespace

TEST_CASE("a two-layer transformer learns to copy a sequence") {
  CHECK(share_copied(transformer, 300, 3e-3) >= 0.98);
}
TEST_CASE("an LSTM learns to copy a sequence") { CHECK(share_copied(lstm, 1200, 1e-2) >= 0.98); }
