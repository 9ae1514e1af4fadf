#include <gradweave/ops/gradients.h>

#include <algorithm>
#include <cmath>

#include "support/compose.h"

namespace gradweave {

double gradient_error(Session& session, const Output& y, const Feeds& feeds, GradientCheckOptions options) {
  const Graph graph = y.graph();
  const Scope scope = graph.scope("gradient_check");
  // Unequal weights, since a plain sum is blind to a gradient that lands on the wrong element.
  Tensor weights(DType::float64, session.run(feeds, y).shape());
  for (double angle = 0; double& weight : weights.values<double>()) weight = 1 + std::sin(angle += 2.4) / 2;
  const Output total = reduce_sum(cast(y, DType::float64) * constant(graph, weights));

  double largest = 1;
  double error = 0;
  for (size_t index = 0; index < feeds.size(); ++index) {
    const Feed& feed = feeds[index];
    if (!is_floating(feed.tensor.dtype())) continue;
    const std::vector<double> claimed = session.run(feeds, gradient(total, feed.tensor)).to_vector<double>();
    Feeds moved = feeds;
    for (size_t element = 0; element < claimed.size(); ++element) {
      const auto total_at = [&](double shift) {
        Tensor point = feed.value.cast(DType::float64).clone();
        point.values<double>()[element] += shift;
        moved[index].value = point.cast(feed.value.dtype());
        return session.run(moved, total).item<double>();
      };
      const double measured = (total_at(options.step) - total_at(-options.step)) / (2 * options.step);
      const double difference = std::abs(measured - claimed[element]);
      if (std::isnan(difference)) return difference;
      largest = std::max(largest, std::abs(measured));
      error = std::max(error, difference);
    }
  }
  return error / largest;
}

}  // namespace gradweave
