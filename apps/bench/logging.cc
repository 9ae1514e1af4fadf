#include "logging.h"

#include <random>

#include "timing.h"

namespace gradweave::bench {
namespace {

/// The median time of `log(writer, step)`, which has a new writer in a folder that is removed afterwards.
template <class Log>
double time_logging(double seconds, const Log& log) {
  const auto folder =
      std::filesystem::temp_directory_path() / ("gradweave-bench-" + std::to_string(std::random_device()()));
  summary::Writer writer(folder);
  // The open file takes writes as before, and vanishes however the process ends.
  std::filesystem::remove_all(folder);
  return median_ms(seconds, [&](size_t step) { log(writer, static_cast<int64_t>(step)); });
}

}  // namespace

double time_scalar_logging(const Settings& settings) {
  // Enough to fill the writer's queue twice, so that the median includes the writes.
  constexpr int64_t calls = 50'000;
  const auto log = [](summary::Writer& writer, int64_t round) {
    for (int64_t call = 0; call < calls; ++call) writer.scalar("train/loss", 0.25, round * calls + call);
  };
  // A second of this is about 100 MB.
  return time_logging(std::min(settings.seconds, 1.0), log) / calls;
}

double time_histogram_logging(const Settings& settings) {
  const Graph graph;
  const Tensor values = Session(graph).run(random_normal(graph, {1'000'000}));
  return time_logging(settings.seconds, [&](summary::Writer& writer, int64_t step) {
    writer.histogram("weights", values, step);
  });
}

}  // namespace gradweave::bench
