// A small GPT that learns the bytes of a text, and goes on from a prompt with a cache of keys and values.
//
//   gpt TEXT [SEED [STEPS]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

constexpr int64_t places = 64, width = 64, heads = 4, batch_size = 32;

struct Block {
  gw::RMSNorm norm;
  gw::MultiHeadAttention attention{heads, width / heads, {.causal = true, .rotary = true}};
  gw::Chain mlp{{gw::RMSNorm(), gw::Dense(4 * width, {.activation = gw::gelu}), gw::Dense(width)}, "mlp"};
};

struct Gpt {
  /// The logits of the byte after each. With a cache for each block, `bytes` are those from place `first` on.
  gw::Output operator()(const gw::Output& bytes, std::span<gw::Output> caches = {},
                        const gw::Operand& first = 0) const {
    gw::Output x = embedding(bytes);
    for (size_t index = 0; index < blocks.size(); ++index) {
      const gw::Scope scope = x.graph().scope("block" + std::to_string(index));
      const Block& block = blocks[index];
      if (caches.empty()) {
        x = x + block.attention(block.norm(x));
      } else {
        const auto [attended, cache] = block.attention.attend_cached(block.norm(x), caches[index], first);
        x = x + attended;
        caches[index] = cache;
      }
      x = x + block.mlp(x);
    }
    return head(x);
  }

  gw::Embedding embedding{256, width};
  std::array<Block, 2> blocks;
  gw::Chain head{{gw::RMSNorm(), gw::Dense(256)}, "head"};
};

static gw::Tensor as_rows(std::string_view text, int64_t length) {
  return gw::Tensor::of<uint8_t>({std::ssize(text) / length, length}, {text.begin(), text.end()});
}

/// One run reads the prompt, and then loops over single bytes until the caches are full.
static std::string go_on(const gw::Model& model, const Gpt& gpt, const std::string& prompt) {
  const gw::Graph graph = model.graph();
  // A state is the caches, and then the bytes that they have not seen.
  const auto advance = [&](std::vector<gw::Output> state, const gw::Operand& first) {
    const gw::Output logits = gw::strided_slice(gpt(state.back(), state, first), {{}, {.at = -1}});
    state.back() = gw::cast(gw::random_categorical(logits / 0.7), gw::DType::int32);
    return state;
  };
  std::vector<gw::Output> start;
  for (const Block& block : gpt.blocks) start.push_back(block.attention.empty_cache(graph, 1, places));
  start.push_back(gw::constant(graph, as_rows(prompt, std::ssize(prompt)).cast(gw::DType::int32)));
  const gw::ScanResult drawn = gw::scan(
      [&](const auto& state, const auto& place) {
        return gw::ScanStep{advance(state, place[0]), {state.back()}};
      },
      advance(start, 0), {gw::range(graph, prompt.size(), places)});
  const std::vector<uint8_t> bytes = model.session().run(drawn.stacked[0]).to_vector<uint8_t>();
  return prompt + std::string(bytes.begin(), bytes.end());
}

int main(int argc, char** argv) try {
  if (argc < 2) throw gw::Error("usage: gpt TEXT [SEED [STEPS]]");
  const std::string text = gw::read_text(argv[1]);
  if (text.size() <= 20 * places) throw gw::Error("the text is too short to learn from");
  const int64_t rows = (std::ssize(text) - 1) / places, cut = rows - rows / 20;
  const gw::Dataset all{{"bytes", as_rows(text.substr(0, rows * places), places)},
                        {"next", as_rows(text.substr(1, rows * places), places)}};

  const Gpt gpt;
  gw::Model model({places}, gpt,
                  {.seed = argc > 2 ? std::stoull(argv[2]) : 0, .input_dtype = gw::DType::int32});
  const int64_t steps = argc > 3 ? std::stoi(argv[3]) : 600;
  const gw::Output rate = gw::cosine_decay(
      model.global_step(), {.rate = 1e-2, .steps = steps - steps / 10, .warm_up_steps = steps / 10});
  model.compile(gw::Adam({.learning_rate = rate}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  model.fit(all.rows(0, cut), {.epochs = INT64_MAX, .batch_size = batch_size, .steps = steps});
  for (int sample = 0; sample < 3; ++sample) std::cout << go_on(model, gpt, "the ") << '\n';
  std::cout << "Accuracy: " << model.evaluate(all.rows(cut, rows)).at("accuracy") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
