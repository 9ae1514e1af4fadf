#include "recurrent.h"

#include <fmt/format.h>

#include <iostream>

#include "timing.h"

namespace gradweave::bench {
namespace {

std::function<void(size_t)> recurrent_step(int64_t batch, bool unroll, const Settings& settings) {
  const Graph graph;
  const Output x = placeholder(graph, "x", {any, 100, 128});
  const Chain network(
      {LSTM(256, {.return_sequences = true, .unroll = unroll}), LSTM(256, {.unroll = unroll}), Dense(2)});
  const Output loss = reduce_mean(square(network(x)));
  const Node train = batch > 1 ? Adam({1e-6}).minimize(loss) : no_op(graph);
  Session session(graph, {.threads = settings.threads});
  const Feeds feeds{{x, session.run(random_normal(graph, {batch, 100, 128}))}};
  session.run(feeds, loss, train);
  if (Profile profile; settings.profile) {
    session.run(feeds, loss, train, RunOptions{&profile});
    std::cerr << profile.table(unroll ? 0 : 30) << profile.table_by_kernel(8);
  }
  return [=](size_t) mutable { session.run(feeds, loss, train); };
}

}  // namespace

void report_recurrent(const Settings& settings) {
  constexpr int rounds = 5;
  for (const int64_t batch : {1, 32}) {
    const std::array steps{recurrent_step(batch, false, settings), recurrent_step(batch, true, settings)};
    std::array<std::array<double, rounds>, 2> times{};
    for (int turn = 0; turn < 2 * rounds; ++turn)
      times[turn % 2][turn / 2] = median_ms(settings.seconds / rounds, steps[turn % 2]);
    for (auto& own : times) std::ranges::sort(own);
    fmt::print("{{\"workload\": \"recurrent_{}\", \"ms\": {:.4g}, \"unrolled_ms\": {:.4g}}}\n",
               batch > 1 ? "train" : "infer1", times[0][rounds / 2], times[1][rounds / 2]);
  }
}

}  // namespace gradweave::bench
