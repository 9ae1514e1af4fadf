// Learns the column "topic" of a table from its column "text".
//
//   text_classifier TRAIN.csv TEST.csv [SEED [EPOCHS]]
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

int main(int argc, char** argv) try {
  if (argc < 3) throw gw::Error("usage: text_classifier TRAIN.csv TEST.csv [SEED [EPOCHS]]");
  const gw::Dataset train = gw::read_csv(argv[1], {.header = true}).dataset().select({"text", "topic"});
  const gw::Dataset test = gw::read_csv(argv[2], {.header = true}).dataset();
  const uint64_t seed = argc > 3 ? std::atoi(argv[3]) : 0;
  const gw::Encoder encoder(train, {.targets = {"topic"}, .texts = {"text"}, .text_length = 24});

  gw::Sequential model(encoder,
                       {gw::Embedding(std::ssize(encoder.vocabulary("text")), 32), gw::Flatten(),
                        gw::Dropout(0.3), gw::Dense(std::ssize(encoder.vocabulary("topic")))},
                       {.seed = seed});
  model.compile(gw::Adam({.learning_rate = 3e-3}),
                gw::loss::sparse_categorical_cross_entropy({.from_logits = true}),
                {gw::metric::accuracy(), gw::metric::top_k_accuracy(3)});
  model.fit(train, {.epochs = argc > 4 ? std::atoi(argv[4]) : 4, .batch_size = 128});
  gw::export_graph(model.freeze(), "topics.pb");
  std::cout << "Accuracy: " << model.evaluate(test).at("accuracy") << '\n';
} catch (const gw::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
