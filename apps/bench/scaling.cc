#include "scaling.h"

#include "timing.h"

namespace gradweave::bench {

double time_small_run(const Settings& settings) {
  const Graph graph;
  const Output x = placeholder(graph, "x", {1, 4});
  const Output w = constant(graph, Tensor(DType::float32, {4, 4}));
  const Output y = reduce_sum(tanh(square(relu(matmul(x, w) + 1))));
  Session session(graph, {.threads = settings.threads});
  const Tensor value(DType::float32, {1, 4});
  constexpr int runs = 1000;
  return median_ms(settings.seconds,
                   [&](size_t) {
                     for (int run = 0; run < runs; ++run) session.run({{x, value}}, y);
                   }) /
         runs;
}

double time_large_graph(int nodes) {
  const auto start = std::chrono::steady_clock::now();
  const Graph graph;
  const Output x = placeholder(graph, "x", {8});
  Output y = x;
  while (graph.node_count() < nodes) y = tanh(y + x);
  Session(graph).run({{x, Tensor(DType::float32, {8})}}, y, gradient(y, x));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double time_embedding_step(int64_t rows, const Optimizer& optimizer, const Settings& settings) {
  const Graph graph;
  const Output ids =
      cast(random_uniform(graph, {256}, {.high = static_cast<double>(rows), .dtype = DType::float64}),
           DType::int64);
  const Variable table = variable(graph, "table", {rows, 64}, init::uniform(-1, 1));
  const Node train = optimizer.minimize(reduce_mean(square(embedding_lookup(table, ids) - 0.5)));
  Session session(graph, {.threads = settings.threads});
  return median_ms(settings.seconds, [&](size_t) { session.run(train); });
}

}  // namespace gradweave::bench
