#include "fit/calibration.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/session_access.h"

namespace gradweave {
namespace {

using detail::MovingStatistic;
/// By the variables' keys.
using Measurements = std::map<std::string, std::vector<double>>;

bool has_settled(const MovingStatistic& statistic, int64_t steps) {
  return statistic.momentum >= 1 || std::pow(statistic.momentum, steps) < 1e-6;
}

/// An eighth of the rows costs a few percent of an epoch. Small rows are cheap, and may have rare features.
int64_t sample_size(Feeder& feed) {
  Random random(0);
  const int64_t first = 0, size = feed.data().size();
  int64_t elements = 1;
  for (const Tensor& column : feed.data().read({&first, 1}, random)) elements += column.size();
  return std::min(size, std::max({size / 8, (1 << 20) / elements, int64_t{64}}));
}

Measurements measure(Session& session, const std::vector<MovingStatistic>& statistics, Feeder& feed,
                     int64_t rows, int64_t batch_size) {
  std::vector<Output> fetches;
  std::map<std::string, int> applications;
  for (const MovingStatistic& statistic : statistics) {
    fetches.push_back(statistic.of_batch);
    ++applications[statistic.moving.key()];
  }
  // Of one size, since a very short batch would understate the variance.
  const int64_t count = ceil_div(rows, batch_size);
  BatchStream batches(feed.data(), {.size = ceil_div(rows, count), .from = DataPlace{}});
  Measurements means;
  int64_t seen = 0;
  while (seen < rows) {
    const std::vector<Tensor> values = session.run(feed(batches.next_batch()), fetches);
    seen += feed.rows();
    for (size_t index = 0; index < values.size(); ++index) {
      const std::string& key = statistics[index].moving.key();
      const std::vector<double> channels = values[index].to_vector<double>();
      std::vector<double>& sums = means.try_emplace(key, channels.size()).first->second;
      const double weight = static_cast<double>(feed.rows()) / applications[key];
      for (size_t channel = 0; channel < sums.size(); ++channel) sums[channel] += weight * channels[channel];
    }
  }
  for (auto& [key, sums] : means) {
    for (double& sum : sums) sum /= static_cast<double>(seen);
  }
  return means;
}

/// Whether a layer's statistics are further from the measured ones than the luck of a sample explains.
bool are_of_other_data(Session& session, const Measurements& measured) {
  const auto stored = [&](const std::string& key) {
    return session.value(session.graph().variable(key)).to_vector<double>();
  };
  for (const auto& [key, means] : measured) {
    const auto variances = measured.find(key.substr(0, key.rfind('/')) + "/moving_variance");
    if (variances == measured.end() || variances->first == key) continue;
    const std::vector<double> old_means = stored(key), old_variances = stored(variances->first);
    double distance = 0;
    for (size_t channel = 0; channel < means.size(); ++channel) {
      const double spread = std::sqrt(variances->second[channel]),
                   old_spread = std::sqrt(old_variances[channel]);
      distance += (std::abs(means[channel] - old_means[channel]) + std::abs(spread - old_spread)) /
                  std::max({spread, old_spread, 1e-3});
    }
    if (distance > 0.3 * static_cast<double>(means.size())) return true;
  }
  return false;
}

}  // namespace

void calibrate_statistics(detail::ModelState& model, const detail::CompiledModel& compiled, Feeder& feed,
                          int64_t batch_size, int64_t steps) {
  std::vector<MovingStatistic> young = compiled.statistics;
  std::erase_if(young, [&](const MovingStatistic& statistic) { return has_settled(statistic, steps); });
  if (young.empty()) return;
  // What an earlier, long training has settled is better than a small sample, unless the data has changed.
  Session& session = model.session;
  const auto all_steps = session.value(model.step).item<int64_t>();
  const bool were_settled = std::ranges::all_of(
      young, [&](const MovingStatistic& statistic) { return has_settled(statistic, all_steps); });
  const int64_t rows = sample_size(feed);
  if (were_settled && rows < 64) return;

  // Dropout goes on as if this pass had not drawn from it.
  RandomCounters before;
  read_session(session, {},
               [&](std::span<const Tensor>, const RandomCounters& counters) { before = counters; });
  const Measurements measured = measure(session, young, feed, rows, batch_size);
  write_session(session, {}, [&](std::span<Tensor>, RandomCounters& counters) {
    for (auto& [stream, count] : counters) count = before[stream];
  });

  if (!were_settled || are_of_other_data(session, measured)) {
    for (const auto& [key, values] : measured) {
      const Variable variable = model.graph.variable(key);
      // A training that stopped early may not have come to the row that spoils these.
      if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) continue;
      session.set_value(variable, Tensor::of(variable.shape(), values).cast(variable.dtype()));
    }
  }
  compiled.world.broadcast(session);
}

}  // namespace gradweave
