#include "fit_overhead.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include "support/images.h"

namespace gradweave::bench {
namespace {

constexpr int64_t batch_size = 64;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void compare(std::string_view name, const Dataset& data, bool shuffle, const Settings& settings) {
  const int64_t pixels = data.rows(0, 1).column("images").size();
  const Graph g;
  const Output x = placeholder(g, "x", {any, pixels}), y = placeholder(g, "y", {any}, DType::uint8);
  const Output hidden = dropout(Dense(32, {.activation = relu}, "hidden")(x), 0.2);
  const Output cost = reduce_mean(sparse_softmax_cross_entropy(Dense(10, {}, "logits")(hidden), y));
  const Node train = Adam().minimize(cost);
  Session session(g, {.threads = settings.threads});

  Sequential model({pixels},
                   {Dense(32, {.activation = relu}), Dropout(0.2), Dense(10, {.activation = softmax})},
                   {.session = {.threads = settings.threads}});
  model.compile(Adam(), loss::sparse_categorical_cross_entropy(), {metric::accuracy()});

  const BatchOptions batching{.size = batch_size, .shuffle = shuffle};
  std::vector<double> loops, fits, ratios;
  for (double spent = 0; ratios.size() < 3 || spent < settings.seconds; spent += fits.back()) {
    loops.push_back(seconds_of([&] {
      for (const auto& [images, labels] : data.batches(batching))
        session.run({{x, images}, {y, labels}}, cost, train);
    }));
    fits.push_back(seconds_of(
        [&] { model.fit(data, {.batch_size = batch_size, .shuffle = shuffle, .verbose = false}); }));
    ratios.push_back(fits.back() / loops.back());
  }
  const double to_ms = 1e3 / static_cast<double>(data.batches(batching).batches_per_epoch());
  fmt::print("{{\"workload\": \"{}\", \"ms\": {:.5g}, \"loop_ms\": {:.5g}, \"ratio\": {:.3f}}}\n", name,
             median(fits) * to_ms, median(loops) * to_ms, median(ratios));
}

void compare_watched(const Dataset& data, const Settings& settings) {
  Sequential model({data.rows(0, 1).column("images").size()}, {Dense(128), relu, Dense(64), relu, Dense(10)},
                   {.session = {.threads = settings.threads}});
  model.compile(Adam(), loss::sparse_categorical_cross_entropy());
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("gradweave_watch_{}", getpid());
  const auto seconds_of_fit = [&](bool watch) {
    const double seconds =
        seconds_of([&] { model.fit(data, {.logdir = folder, .verbose = false, .watch = watch}); });
    std::filesystem::remove_all(folder);
    return seconds;
  };
  std::vector<double> fits, ratios;
  for (double spent = 0; ratios.size() < 3 || spent < settings.seconds; spent += fits.back()) {
    fits.push_back(seconds_of_fit(true));
    ratios.push_back(fits.back() / seconds_of_fit(false));
  }
  const double to_ms =
      1e3 / static_cast<double>(data.batches({.size = FitOptions().batch_size}).batches_per_epoch());
  fmt::print("{{\"workload\": \"fit_watched\", \"ms\": {:.5g}, \"ratio\": {:.3f}}}\n", median(fits) * to_ms,
             median(ratios));
}

}  // namespace

void report_fit_overhead(const Settings& settings) {
  const Dataset data = apps::load_images({.data = settings.data}, "mnist", {.flatten = true}).train;
  compare("fit", {{"images", data.column("images")}, {"labels", data.column("labels")}}, false, settings);
  compare("fit_shuffled", data, true, settings);
  compare_watched(data, settings);
}

}  // namespace gradweave::bench
