// The subcommands. Each prints to standard output, and throws on bad input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gradweave::command {

struct GraphCall {
  std::string graph;
  std::string signature;
  std::string prefix;
  std::optional<std::string> scope;
  std::string logdir;
  bool json = false;
};
void list_graph(const GraphCall& call);

struct CheckpointCall {
  std::string checkpoint;
  std::vector<std::string> tensors;
  bool json = false;
};
void show_checkpoint(const CheckpointCall& call);

struct EventsCall {
  std::string logdir;
  std::string tag;
  bool csv = false;
};
void show_events(const EventsCall& call);

struct FreezeCall {
  std::string graph;
  std::string signature;
  std::string checkpoint;
  std::vector<std::string> outputs;
  std::string out;
};
void freeze_graph(const FreezeCall& call);

struct QuantizeCall : FreezeCall {
  std::vector<std::string> feeds;
  double tolerance = 0.05;
};
void quantize_graph(const QuantizeCall& call);

struct RunCall {
  std::string graph;
  std::string signature;
  std::string checkpoint;
  std::string init;
  bool init_all = false;
  std::vector<std::string> feeds;
  std::vector<std::string> targets;
  int64_t steps = 1;
  std::vector<std::string> fetches;
  std::vector<std::string> gradients;
  int threads = 0;
  std::string precision = "float32";
  bool time = false;
  bool time_tasks = false;
  bool profile = false;
  std::string logdir;
};
void run_graph(const RunCall& call);

struct ProjectorCall {
  std::string logdir;
  std::string tensor;
  std::vector<std::string> checkpoints;
  std::string labels;
};
void fill_projector(const ProjectorCall& call);

}  // namespace gradweave::command
