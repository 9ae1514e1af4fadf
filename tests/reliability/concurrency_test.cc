// All that may be done from several threads, done at once. ThreadSanitizer judges it in the preset `threads`.
#include <gradweave/gradweave.h>
#include <png.h>

#include <cmath>
#include <thread>

#include "testing.h"

namespace {

/// Calls `work(0)` to `work(count - 1)`, each on a thread of its own.
void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
}

gw::Dataset noisy_images() {
  const gw::Dataset zeros(
      {{"x", gw::Tensor(gw::DType::float32, {64, 16, 16, 16})}, {"y", gw::Tensor(gw::DType::int32, {64})}});
  return zeros.map([](gw::Batch& batch, gw::Random& random) {
    for (float& pixel : batch[0].values<float>()) pixel = static_cast<float>(random.below(3));
  });
}

}  // namespace

TEST_CASE("threads serve, log and save while another trains on prefetched batches") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 16, 16, 16});
  const gw::Output y = gw::placeholder(g, "y", {gw::any}, gw::DType::int32);
  const gw::Variable filter = gw::variable(g, "filter", {3, 3, 16, 32}, gw::init::he_normal());
  const gw::Output features = gw::reshape(gw::max_pool(gw::relu(gw::conv2d(x, filter))), {-1, 2048});
  const gw::Output logits =
      gw::matmul(features, gw::variable(g, "dense", {2048, 64}, gw::init::normal(0.01)));
  const gw::Output loss = gw::reduce_mean(gw::sparse_softmax_cross_entropy(gw::dropout(logits, 0.1), y));
  const gw::Node train = gw::Adam().minimize(loss);
  const gw::Output histogram = gw::summary::histogram("filter", filter);

  constexpr int steps = 12;
  const gw::Dataset data = noisy_images();
  const auto train_in = [&](gw::Session& session, int prefetch, const std::function<void()>& after_step) {
    auto batches = data.batches({.size = 16, .prefetch = prefetch, .from = gw::DataPlace{}});
    for (int step = 0; step < steps; ++step) {
      const auto [images, labels] = batches.next_batch();
      session.run({{x, images}, {y, labels}}, train);
      after_step();
    }
  };
  // Each role asks about rows of its own, and must get the answer of the model after some whole step.
  constexpr int roles = 6;
  const gw::Tensor questions = data.batches({.size = roles}).next_batch()[0];
  std::array<std::vector<std::vector<float>>, roles> right_answers, answers;
  gw::Session alone(g, {.threads = 1});
  const auto note_answers = [&] {
    for (int role = 1; role < roles; ++role) {
      right_answers.at(role).push_back(alone.run({{x, questions.rows(0, role)}}, logits).to_vector<float>());
    }
  };
  note_answers();
  train_in(alone, 0, note_answers);

  const TempFolder folder;
  gw::Session shared(g, {.threads = 3, .max_plans = 4});
  gw::summary::Writer writer(folder.path(), g, {.flush_seconds = 0.002});
  on_threads(roles, [&](int role) {
    if (role == 0) return train_in(shared, 3, [] {});
    gw::Saver saver(shared, folder / std::to_string(role), {.keep = 1});
    for (int step = 0; step < steps; ++step) {
      const auto [answer, logged] = shared.run({{x, questions.rows(0, role)}}, logits, histogram);
      answers.at(role).push_back(answer.to_vector<float>());
      writer.scalar("size/" + std::to_string(role), static_cast<double>(answer.shape()[0]), step);
      if (role == 1) writer.add(logged, step);
      if (role == 2) writer.embedding("answers", answer, step, {.keep = 2});
      if (role >= 4 && step % 4 == 0) saver.save({.step = step}, {writer});
    }
  });
  writer.flush();

  for (int role = 1; role < roles; ++role) {
    const auto& right = right_answers.at(role);
    auto step = right.begin();
    for (const std::vector<float>& answer : answers.at(role)) step = std::find(step, right.end(), answer);
    CHECK(step != right.end());
    CHECK(right.front() != right.back());
  }
  CHECK(shared.value(filter).to_vector<float>() == alone.value(filter).to_vector<float>());
  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(folder.path());
  CHECK(runs.at(0).series.size() == 6);
  for (const auto& [tag, series] : runs.at(0).series) CHECK(series.points.size() == steps);

  const gw::Checkpoint checkpoint(folder / "4");
  std::array<std::vector<float>, 3> read;
  on_threads(3, [&](int index) { read.at(index) = checkpoint.read("filter").to_vector<float>(); });
  CHECK(read[0] == read[2]);
}

TEST_CASE("threads build, import and run graphs of their own, and share the limits and the warnings") {
  const TempFolder folder;
  const CapturedWarnings warnings;
  std::array<int, 4> results{};
  on_threads(4, [&](int index) {
    const gw::Graph g;
    gw::reduce_sum(gw::fill(g, {100'000}, index), {}, {}, "sum");
    const std::filesystem::path path = folder / (std::to_string(index) + ".pbtxt");
    gw::export_graph(g, path);
    gw::set_limits(gw::limits());
    gw::warn("from a thread");
    const gw::Graph imported = gw::import_graph(path);
    results.at(index) = gw::Session(imported, {.threads = 2}).run(imported.tensor("sum")).item<int>();
  });
  CHECK(results == std::array{0, 100'000, 200'000, 300'000});
  CHECK(warnings.messages.size() == 4);
}

TEST_CASE("threads go through one folder of pictures, which others decode ahead and partly keep") {
  const TempFolder folder;
  for (uint8_t grey = 0; grey < 24; ++grey) {
    const auto path = folder.write(std::to_string(grey % 2) + "/" + std::to_string(grey) + ".png", "");
    png_image image{.version = PNG_IMAGE_VERSION, .width = 1, .height = 1, .format = PNG_FORMAT_GRAY};
    REQUIRE(png_image_write_to_file(&image, path.c_str(), 0, &grey, 0, nullptr) != 0);
  }
  const gw::PictureSet set =
      gw::read_picture_folder(folder.path(), {.channels = 1, .cache_bytes = 6000, .threads = 3});
  std::array<double, 3> sums{};
  on_threads(3, [&](int index) {
    for (const auto& [images, labels] : set.data.batches({.size = 5}))
      for (const float value : images.to_vector<float>()) sums.at(index) += std::round(255 * value);
  });
  CHECK(sums == std::array{276.0, 276.0, 276.0});
}
