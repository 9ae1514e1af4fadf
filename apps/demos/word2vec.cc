// Word vectors by skip-gram with negative sampling. TensorBoard's projector shows those of every epoch.
#include <fmt/core.h>

#include <cmath>

#include "support/corpus.h"
#include "support/demo.h"

namespace gw = gradweave;

constexpr const char* default_text = "/usr/share/wordnet/data.noun";
constexpr int64_t dimensions = 64, window = 5, noise_words = 5, pairs_per_word = 4;

/// A data set that is made as it is read. Each row is a word and its candidates: first a word that stands
/// near it in the text, then some noise.
class SkipGrams : public gw::DataSource {
 public:
  SkipGrams(const gw::apps::Corpus& corpus, gw::Random random) {
    // Words like "the" say little, so most of their occurrences are dropped.
    const double frequent = std::max(100.0, 1e-4 * static_cast<double>(corpus.text.size()));
    for (const int32_t word : corpus.text) {
      if (random.uniform() < std::sqrt(frequent / static_cast<double>(corpus.counts[word])))
        text_.push_back(word);
    }
    for (int32_t word = 0; word < std::ssize(corpus.words); ++word) {
      noise_.insert(noise_.end(), std::lround(std::pow(corpus.counts[word], 0.75)), word);
    }
  }

  int64_t size() const override { return std::ssize(text_) * pairs_per_word; }
  std::vector<std::string> names() const override { return {"words", "candidates"}; }

  gw::Batch read(std::span<const int64_t> rows, gw::Random& random) const override {
    std::vector<int32_t> words, candidates;
    for (const int64_t row : rows) {
      const int64_t place = row / pairs_per_word, reach = 1 + random.below(window);
      const int64_t first = std::max<int64_t>(place - reach, 0),
                    last = std::min(place + reach, std::ssize(text_) - 1);
      const int64_t other = first + random.below(last - first);
      words.push_back(text_[place]);
      candidates.push_back(text_[other + (other >= place)]);
      for (int count = 0; count < noise_words; ++count)
        candidates.push_back(noise_[random.below(std::ssize(noise_))]);
    }
    return {gw::Tensor::of({rows.size(), 1}, words),
            gw::Tensor::of({rows.size(), 1 + noise_words}, candidates)};
  }

 private:
  std::vector<int32_t> text_;
  std::vector<int32_t> noise_;
};

static void print_neighbours(gw::Session& session, const gw::Output& table,
                             const std::vector<std::string>& words) {
  std::vector<int32_t> asked;
  for (const char* word : {"three", "red", "france", "king", "dog", "music", "water", "disease"}) {
    if (const auto found = std::ranges::find(words, word); found != words.end())
      asked.push_back(found - words.begin());
  }
  for (int32_t word = 0; asked.size() < std::min<size_t>(8, words.size()); ++word) {
    if (std::ranges::count(asked, word) == 0) asked.push_back(word);
  }

  auto unit = table * gw::rsqrt(gw::reduce_sum(gw::square(table), 1, {.keep_dims = true}));
  auto chosen = gw::gather(unit, gw::constant(table.graph(), gw::Tensor::of({asked.size()}, asked)));
  const int64_t count = std::min<int64_t>(9, std::ssize(words));
  const gw::Tensor nearest =
      session.run(gw::top_k(gw::matmul(chosen, unit, {.transpose_b = true}), count).indices);
  for (int64_t row = 0; row < std::ssize(asked); ++row) {
    fmt::print("Nearest to {}:", words[asked[row]]);
    for (const int32_t word : nearest.rows(row, row + 1).to_vector<int32_t>()) {
      if (word != asked[row]) fmt::print(" {}", words[word]);
    }
    fmt::print("\n");
  }
}

static void train(const gw::apps::Flags& flags) {
  if (flags.text == default_text && !std::filesystem::exists(default_text)) {
    throw gw::Error("name a text with --text FILE, or install Debian's wordnet-base for the default one");
  }
  const gw::apps::Corpus corpus = gw::apps::read_corpus(flags.text, 10'000);
  const gw::Dataset pairs(std::make_shared<SkipGrams>(corpus, gw::Random(flags.seed)));
  const gw::Shape table_shape{corpus.words.size(), dimensions};

  const gw::Graph g({.seed = flags.seed});
  auto words = gw::placeholder(g, "words", {gw::any, 1}, gw::DType::int32);
  auto candidates = gw::placeholder(g, "candidates", {gw::any, 1 + noise_words}, gw::DType::int32);
  gw::Variable table;
  auto vectors = g.scoped("token_embedding", [&] {
    table = gw::variable(g, "W", table_shape, gw::init::uniform(-0.5 / dimensions, 0.5 / dimensions));
    return gw::embedding_lookup(table, words);
  });
  auto contexts = g.scoped("context_embedding", [&] {
    return gw::embedding_lookup(gw::variable(g, "W", table_shape, gw::init::zeros()), candidates);
  });
  auto losses = g.scoped("loss", [&] {
    auto scores = gw::reduce_sum(vectors * contexts, 2);
    auto is_near = gw::one_hot(gw::zeros_like(gw::squeeze(words, 1)), 1 + noise_words);
    return gw::reduce_sum(gw::sigmoid_cross_entropy(scores, is_near), 1);
  });
  auto loss = g.scoped("loss/", [&] { return gw::reduce_mean(losses); });
  // Adagrad damps the words that a batch holds many times. A step writes only the rows that it has looked up.
  auto step =
      g.scoped("train", [&] { return gw::Adagrad({.learning_rate = flags.learning_rate}).minimize(losses); });

  gw::Session session(g, {.threads = flags.threads});
  gw::apps::Training training(flags, session, pairs, {.keep_epochs = true});
  gw::summary::Writer writer = training.open_writer();
  while (training.next_step()) {
    auto [some_words, some_candidates] = training.batch();
    const gw::Tensor cost =
        session.run({{words, some_words}, {candidates, some_candidates}}, loss, step, training.run_options());
    training.add_cost(cost);
    writer.scalar("loss", cost.item<double>(), training.step());
    if (training.ends_epoch() || training.is_last_step()) {
      writer.embedding(table.key(), session.value(table), training.step(),
                       {.labels = corpus.words, .keep = 0});
    }
  }
  print_neighbours(session, table, corpus.words);
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{
      "word2vec",
      "Learns word vectors from a text; by default, from the nouns of Debian's wordnet-base.",
      {.epochs = 4, .batch_size = 256, .learning_rate = 0.1, .text = default_text}};
  return gw::apps::run_demo(argc, argv, demo, train);
}
