// Several threads share one model: `serve MODEL [CALLERS] [REQUESTS] [LARGEST]`.
// The free dimensions of a request go round the sizes from 1 to LARGEST. All requests are made twice, since
// the first of each shape also makes its plan.
#include <gradweave/gradweave.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>

namespace gw = gradweave;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

int64_t kilobytes(std::string_view figure) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(figure)) return std::stoll(line.substr(figure.size()));
  }
  return 0;
}

gw::Tensor example_for(const gw::Output& input, int64_t size) {
  std::vector<int64_t> dims = input.shape().dims();
  std::ranges::replace(dims, gw::any, size);
  gw::Tensor example(gw::DType::float32, gw::Shape(dims));
  for (int place = 0; float& value : example.values<float>()) value = static_cast<float>(place++ % 7);
  return example.cast(input.dtype());
}

int main(int count, char** arguments) try {
  const auto number = [&](int place, int usual) {
    int given = 0;
    if (count > place) std::istringstream(arguments[place]) >> given;
    return count > place ? given : usual;
  };
  const int callers = number(2, 8), requests = number(3, 1000), largest = number(4, 4);
  if (count < 2 || std::min({callers, requests, largest}) < 1) {
    std::cerr << "usage: serve MODEL [CALLERS] [REQUESTS] [LARGEST]\n";
    return 2;
  }
  const int64_t at_start = kilobytes("VmRSS:");
  const gw::Graph graph = gw::import_graph(arguments[1]);
  const gw::Output input = graph.inputs().at(0).tensor, output = graph.outputs().at(0).tensor;
  std::vector<gw::Tensor> examples(largest);
  for (int size = 0; gw::Tensor & example : examples) example = example_for(input, ++size);
  // One session holds the weights, in the form that the kernels read, and the plans for all callers.
  gw::Session session(graph);

  for (const char* round : {"first", "again"}) {
    std::vector<double> latencies(requests);
    std::atomic<int> next = 0;
    const auto call = [&] {
      for (int request = 0; (request = next++) < requests;) {
        const Clock::time_point start = Clock::now();
        session.run({{input, examples[request * int64_t{7919} % largest]}}, output);
        latencies[request] = seconds_since(start);
      }
    };
    const Clock::time_point start = Clock::now();
    std::vector<std::future<void>> threads(callers);
    for (std::future<void>& thread : threads) thread = std::async(std::launch::async, call);
    for (std::future<void>& thread : threads) thread.get();
    const double seconds = seconds_since(start);
    std::ranges::sort(latencies);
    std::cout << round << ": " << requests / seconds << " requests a second, median "
              << 1e3 * latencies[requests / 2] << " ms, p99 " << 1e3 * latencies[latencies.size() * 99 / 100]
              << " ms\n";
  }
  std::cout << "memory since the start: at most " << kilobytes("VmHWM:") - at_start << " kB, and now "
            << kilobytes("VmRSS:") - at_start << " kB\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
