#include "training.h"

#include <iostream>

#include "support/images.h"
#include "timing.h"

namespace gradweave::bench {
namespace {

Node minimize(const Workload& workload, const Output& loss) {
  std::vector<Node> updates;
  for (const Node& node : loss.graph().nodes()) {
    if (node.type() == "AssignSub") updates.push_back(node);
  }
  updates.push_back(workload.optimizer == "sgd" ? SGD({workload.rate}).minimize(loss)
                                                : Adam({workload.rate}).minimize(loss));
  return group(updates);
}

}  // namespace

std::pair<Tensor, Tensor> load_batches(const Workload& workload, const Settings& settings) {
  std::vector<int64_t> dims = workload.input;
  if (workload.data == "mnist") {
    const Dataset train = apps::load_images({.data = settings.data}, "mnist").train;
    dims[0] *= std::min<int64_t>(64, train.size() / dims[0]);
    const Dataset used = train.rows(0, dims[0]);
    return {used.column("images").reshape(Shape(dims)), used.column("labels").cast(DType::int64)};
  }
  dims[0] *= 8;
  const Graph graph;
  const bool is_text = dims.size() == 2;
  const auto numbers = [&](const Shape& shape, double limit) {
    return cast(random_uniform(graph, shape, {.high = limit}), DType::int64);
  };
  const Output x = is_text ? numbers(Shape(dims), 256) : random_normal(graph, dims);
  const Output y = is_text ? numbers(Shape(dims), 256) : numbers({dims[0]}, 10);
  const auto [inputs, labels] = Session(graph).run(x, y);
  return {inputs, labels};
}

Timing time_workload(const Workload& workload, const Settings& settings) {
  const auto [inputs, labels] = load_batches(workload, settings);
  const int64_t size = workload.input[0];
  const Graph graph;
  const Output x = placeholder(graph, "x", Shape(workload.input), inputs.dtype());
  const Output y = placeholder(graph, "y", labels.rows(0, size).shape(), labels.dtype());
  std::vector<Feeds> batches;
  for (int64_t first = 0; first < inputs.shape()[0]; first += size) {
    batches.push_back({{x, inputs.rows(first, first + size)}, {y, labels.rows(first, first + size)}});
  }

  const Output logits = build_model(workload, x);
  const bool trains = workload.optimizer != "none";
  const Output result = trains ? reduce_mean(sparse_softmax_cross_entropy(logits, y)) : softmax(logits);
  const Node train = trains ? minimize(workload, result) : no_op(graph);
  Session session(graph, {.threads = settings.threads});
  Profile profile;
  const auto run = [&](size_t step, const RunOptions& options) {
    session.run(batches[step % batches.size()], result, train, options);
  };
  double ms = median_ms(settings.time_tasks ? 0 : settings.seconds, [&](size_t step) { run(step, {}); });
  median_ms(settings.profile || settings.time_tasks ? settings.seconds : 0, [&](size_t step) {
    run(step, {&profile, settings.time_tasks});
  });
  if (settings.time_tasks) ms = 1e3 * profile.team_seconds();
  if (settings.profile) std::cerr << profile.table_by_kernel() << profile.table();
  double flops = 0;
  for (const ProfileEntry& entry : profile.entries()) flops += entry.flops / static_cast<double>(entry.calls);
  return {ms, flops};
}

}  // namespace gradweave::bench
