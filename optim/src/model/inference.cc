// Running a model over a data set without training it.
#include <gradweave/ops.h>

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "distributed/combining.h"
#include "model/bad_row.h"
#include "model/model_state.h"

namespace gradweave {
namespace {

/// In one exchange, since a metric may have thousands of sums.
std::vector<double> summed_over_ranks(const World& world, const std::vector<double>& sums) {
  if (world.size() == 1) return sums;
  const Graph graph;
  const Output all = combine(world, {constant(graph, Tensor::of({sums.size()}, sums))}, Combine::sum)[0];
  return Session(graph, {.threads = 1}).run(all).to_vector<double>();
}

}  // namespace

Scores detail::ModelState::evaluate(const Dataset& data, int64_t batch_size) {
  const CompiledModel& model = compiled_for("evaluate");
  Feeder feed = feeder(data, &model);
  std::vector<double> totals(count_sums(model.inference_totals));
  BatchOptions batching{.size = batch_size, .shuffle = false, .shard = model.world.shard()};
  const auto blame_a_row = [&](std::string_view failure, const Origin& node) {
    const std::string reason = explain_by_row(session, feed, batching, model.inference_totals[0], failure);
    if (!reason.empty()) fail_at(node, "{}", reason);
  };
  for (BatchStream batches(feed.data(), batching); batches.place().epoch == 0;) {
    batching.from = batches.place();
    std::vector<Tensor> values;
    try {
      const Feeds& feeds = feed(batches.next_batch());
      if (feed.rows() == 0) continue;
      values = session.run(feeds, model.inference_totals);
    } catch (const Error& error) {
      blame_a_row(error.reason(), origin_of(error));
      throw;
    }
    if (std::isfinite(totals[0]) && !std::isfinite(values[0].item<double>()))
      blame_a_row("the loss is not finite", {});
    add_to_sums(values, totals);
  }
  return to_scores(model.rules, summed_over_ranks(model.world, totals), data.size());
}

Scores Model::evaluate(const Dataset& data, int64_t batch_size) const {
  // Since the last `fit`, rank 0 alone may have loaded weights.
  state_->compiled_for("evaluate").world.broadcast(state_->session);
  return state_->evaluate(data, batch_size);
}

Tensor Model::predict(const Tensor& rows, int64_t batch_size) const {
  return predict(Dataset{{"rows", rows}}, batch_size);
}

Tensor Model::predict(const Dataset& data, int64_t batch_size) const {
  if (outputs().size() > 1) fail("the model has {} outputs; call predict_outputs()", outputs().size());
  return predict_outputs(data, batch_size).begin()->second;
}

std::map<std::string, Tensor> Model::predict_outputs(const Dataset& data, int64_t batch_size) const {
  Feeder feed = state_->feeder(data, nullptr);
  const std::vector<Output> fetches = state_->output_tensors();
  std::map<std::string, Tensor> results;
  BatchOptions batching{.size = batch_size, .shuffle = false};
  for (BatchStream batches(feed.data(), batching); batches.place().epoch == 0;) {
    batching.from = batches.place();
    const int64_t first = batches.place().offset;
    std::vector<Tensor> parts;
    try {
      parts = state_->session.run(feed(batches.next_batch()), fetches);
    } catch (const Error& error) {
      const std::string reason = explain_by_row(state_->session, feed, batching, fetches[0], error.reason());
      if (!reason.empty()) fail_at(origin_of(error), "{}", reason);
      throw;
    }
    for (auto output = outputs().begin(); const Tensor& part : parts) {
      Tensor& all = results[(output++)->name];
      std::vector<int64_t> dims = part.shape().dims();
      if (!dims.empty()) dims[0] = data.size();
      if (!all) all = Tensor::uninitialized(part.dtype(), Shape(std::move(dims)));
      Tensor rows = all.rows(first, first + feed.rows());
      if (rows.shape() != part.shape())
        fail("the output for a batch has the shape {}, and not {}", part.shape(), rows.shape());
      copy_elements(part.dtype(), part.data(), rows.data(), part.size());
    }
  }
  return results;
}

}  // namespace gradweave
