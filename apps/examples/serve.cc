// Several threads share one frozen model: `serve MODEL.pb INPUT OUTPUT [CALLERS] [REQUESTS]`.
// Each request is a batch of one to four rows of zeros. It prints the throughput and the latency.
#include <gradweave/gradweave.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <iostream>

namespace gw = gradweave;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

int main(int count, char** arguments) try {
  const int callers = count > 4 ? std::stoi(arguments[4]) : 8;
  const int requests = count > 5 ? std::stoi(arguments[5]) : 1000;
  if (count < 4 || callers < 1 || requests < 1) {
    std::cerr << "usage: serve MODEL.pb INPUT OUTPUT [CALLERS] [REQUESTS]\n";
    return 2;
  }
  const gw::Graph graph = gw::import_graph(arguments[1]);
  const gw::Output input = graph.tensor(arguments[2]), output = graph.tensor(arguments[3]);
  // One session holds the weights, their packed forms and the plans for all callers.
  gw::Session session(graph);

  std::vector<double> latencies(requests);
  const auto call = [&](int caller) {
    for (int request = caller; request < requests; request += callers) {
      std::vector<int64_t> dims = input.shape().dims();
      std::ranges::replace(dims, gw::any, 1 + request / callers % 4);
      const gw::Tensor batch(input.dtype(), gw::Shape(dims));
      const Clock::time_point start = Clock::now();
      session.run({{input, batch}}, output);
      latencies[request] = seconds_since(start);
    }
  };

  const Clock::time_point start = Clock::now();
  std::vector<std::future<void>> threads(callers);
  for (int caller = 0; caller < callers; ++caller)
    threads[caller] = std::async(std::launch::async, call, caller);
  for (std::future<void>& thread : threads) thread.get();
  const double seconds = seconds_since(start);

  std::ranges::sort(latencies);
  std::cout << requests / seconds << " requests a second, median " << 1e3 * latencies[requests / 2]
            << " ms, p99 " << 1e3 * latencies[latencies.size() * 99 / 100] << " ms\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
