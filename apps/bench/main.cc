// gradweave_bench: times workloads, and prints one line of JSON for each.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "fit_overhead.h"
#include "growth.h"
#include "logging.h"
#include "peak.h"
#include "precision.h"
#include "recurrent.h"
#include "scaling.h"

namespace gradweave::bench {
namespace {

/// What can be measured besides the models. Each runs only when it is named.
const std::map<std::string, std::function<double(const Settings&)>>& other_measurements() {
  static const std::map<std::string, std::function<double(const Settings&)>> all{
      {"log_scalar", time_scalar_logging},
      {"log_histogram", time_histogram_logging},
      {"small_run", time_small_run},
      {"graph_10000", [](const Settings&) { return time_large_graph(10'000); }},
      {"graph_100000", [](const Settings&) { return time_large_graph(100'000); }},
      {"embedding_adagrad_1000",
       [](const Settings& settings) { return time_embedding_step(1000, Adagrad(), settings); }},
      {"embedding_adagrad_1000000",
       [](const Settings& settings) { return time_embedding_step(1'000'000, Adagrad(), settings); }},
      {"embedding_sgd_1000",
       [](const Settings& settings) { return time_embedding_step(1000, SGD(), settings); }},
      {"embedding_sgd_1000000",
       [](const Settings& settings) { return time_embedding_step(1'000'000, SGD(), settings); }},
  };
  return all;
}

const Workload& find_workload(const std::string& name) {
  const auto found = std::ranges::find(workloads(), name, &Workload::name);
  if (found == workloads().end()) throw Error("there is no workload '" + name + "'; --list names them");
  return *found;
}

void list() {
  for (const Workload& workload : workloads()) {
    fmt::print(
        R"({{"workload": "{}", "input": {}, "layers": "{}", "optimizer": "{}", "rate": {}, "extra": {}}})"
        "\n",
        workload.name, workload.input, workload.layers, workload.optimizer, workload.rate, workload.is_extra);
  }
  for (const auto& [name, measure] : other_measurements()) fmt::print("{{\"workload\": \"{}\"}}\n", name);
  for (const char* name : {"fit", "growth", "precision", "recurrent"})
    fmt::print("{{\"workload\": \"{}\"}}\n", name);
}

void report(const std::string& name, const Settings& settings) {
  if (const auto other = other_measurements().find(name); other != other_measurements().end()) {
    fmt::print("{{\"workload\": \"{}\", \"ms\": {:.5g}}}\n", name, other->second(settings));
  } else if (name == "fit") {
    report_fit_overhead(settings);
  } else if (name == "recurrent") {
    report_recurrent(settings);
  } else if (name == "precision") {
    report_precision(settings);
  } else if (name == "growth") {
    report_growth();
  } else {
    const Timing timing = time_workload(find_workload(name), settings);
    fmt::print("{{\"workload\": \"{}\", \"ms\": {:.5g}, \"gflops\": {:.1f}}}\n", name, timing.ms,
               1e-6 * timing.flops / timing.ms);
  }
  std::fflush(stdout);
}

int run(int count, char** arguments) {
  CLI::App app("Times one step of each workload, as the median after a warm-up.");
  Settings settings;
  std::vector<std::string> names;
  std::filesystem::path batches;
  bool lists = false;
  bool peaks = false;
  app.add_option("workloads", names, "By default, the nine main ones");
  app.add_option_function<std::string>(
      "--data", [&](const std::string& path) { settings.data = path; },
      "MNIST's folder; by default, where the demos find it");
  app.add_option("--seconds", settings.seconds, "How long each workload is timed")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--threads", settings.threads, "By default, all that are free to use")
      ->check(CLI::NonNegativeNumber);
  app.add_flag("--profile", settings.profile, "Also print the time of each kernel to standard error");
  app.add_flag("--time-tasks", settings.time_tasks, "Give the least time on a core for each thread instead");
  app.add_flag("--list", lists, "Describe all workloads");
  app.add_flag("--peak", peaks, "Measure the processor's multiply-add peak");
  app.add_option("--write-batches", batches, "Write each workload's batches to this folder, for the peers");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  if (lists) return list(), 0;
  if (peaks) {
    const int threads = Session(Graph(), {.threads = settings.threads}).threads();
    fmt::print("{{\"threads\": {}, \"instruction_set\": \"{}\", \"gflops\": {:.1f}}}\n", threads,
               instruction_set(), measure_peak(threads));
    return 0;
  }
  if (names.empty()) {
    for (const Workload& workload : workloads()) {
      if (!workload.is_extra) names.push_back(workload.name);
    }
  }
  for (const std::string& name : names) {
    if (batches.empty()) {
      report(name, settings);
    } else {
      const auto [inputs, labels] = load_batches(find_workload(name), settings);
      write_npy(batches / (name + ".inputs.npy"), inputs);
      write_npy(batches / (name + ".labels.npy"), labels);
    }
  }
  return 0;
}

}  // namespace
}  // namespace gradweave::bench

int main(int count, char** arguments) {
  try {
    return gradweave::bench::run(count, arguments);
  } catch (const std::exception& error) {
    std::cerr << "gradweave_bench: " << error.what() << '\n';
    return 1;
  }
}
