#include <fmt/format.h>
#include <gradweave/ops/gradients.h>
#include <gradweave/summary.h>

#include <chrono>

#include "commands.h"
#include "feeds.h"
#include "model.h"
#include "output.h"

namespace gradweave::command {
namespace {

Node find_node(const Graph& graph, const std::string& name) {
  return name.find(':') == std::string::npos && !graph.has_alias(name) ? graph.node(name)
                                                                       : graph.tensor(name).node();
}

/// The checkpoint goes last, so that an initializer cannot wipe what it holds.
void give_values(Session& session, const RunCall& call, const Feeds& feeds, const std::vector<Node>& wanted) {
  const std::vector<Variable> variables = variables_needed_by(wanted);
  if (call.init_all) {
    for (const Variable& variable : session.graph().variables()) {
      if (variable.initializer()) session.run(feeds, variable.initializer());
    }
  }
  if (!call.init.empty()) session.run(feeds, find_node(session.graph(), call.init));
  if (call.checkpoint.empty() || session.graph().variables().empty()) return;
  restore(session, Checkpoint(call.checkpoint),
          {.variables = variables, .partial = call.init_all || !call.init.empty()});
}

/// The first call makes the plan, so it does not count.
double median_milliseconds(const std::function<void()>& action) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewest_calls = 5;
  action();
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(1);
       times.size() < fewest_calls || Clock::now() < end;) {
    const auto start = Clock::now();
    action();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void print_profile(const Profile& profile) {
  Profile shown;
  for (ProfileEntry entry : profile.entries()) {
    for (std::string& node : entry.nodes) node = printable(node);
    shown.add(std::move(entry));
  }
  fmt::print("By kernel:\n{}\nBy step:\n{}", shown.table_by_kernel(), shown.table());
  const auto megabytes = [](int64_t bytes) { return 1e-6 * static_cast<double>(bytes); };
  const ProfileMemory& memory = profile.memory();
  fmt::print(
      "\nMemory: {:.1f} MB of weights, {:.1f} MB derived from them, an arena of {:.1f} MB with up to {:.1f} "
      "MB of scratch\n",
      megabytes(memory.weight_bytes), megabytes(memory.derived_bytes), megabytes(memory.arena_bytes),
      megabytes(memory.scratch_bytes));
}

}  // namespace

void run_graph(const RunCall& call) {
  const Graph graph = import_model(call.graph, call.checkpoint, call.signature);
  const Feeds feeds = read_feeds(graph, call.feeds);
  std::vector<Node> targets;
  for (const std::string& name : call.targets) targets.push_back(find_node(graph, name));

  std::vector<NamedFile> destinations;
  std::vector<Output> fetches;
  for (const std::string& argument : call.fetches)
    fetches.push_back(graph.tensor(destinations.emplace_back(argument).name));
  for (const std::string& argument : call.gradients) {
    NamedFile& destination = destinations.emplace_back(argument);
    fetches.push_back(gradient(fetches[0], graph.tensor(destination.name)));
    destination.name = "gradient of " + destination.name;
  }

  std::optional<summary::Writer> writer;
  if (!call.logdir.empty()) writer = log_graph(graph, call.graph, call.logdir);
  Session session(graph, {.threads = call.threads,
                          .precision = call.precision == "bf16" ? Precision::bfloat16 : Precision::float32});
  std::vector<Node> wanted = targets;
  for (const Output& fetch : fetches) wanted.push_back(fetch.node());
  give_values(session, call, feeds, wanted);

  for (int64_t step = 0; step < call.steps && !targets.empty(); ++step) session.run(feeds, targets);
  const std::vector<Tensor> values = session.run(feeds, fetches);
  for (size_t index = 0; index < values.size(); ++index) destinations[index].deliver(values[index]);

  if (!targets.empty()) fetches.clear();
  Profile profile;
  if (call.profile || call.time_tasks) {
    session.run(feeds, targets, fetches);
    median_milliseconds([&] { session.run(feeds, targets, fetches, RunOptions{&profile, call.time_tasks}); });
  }
  if (call.profile && writer) writer->profile(profile, 0);
  if (writer) writer->flush();
  if (call.profile) print_profile(profile);
  if (call.time || call.time_tasks) {
    fmt::print("{{\"ms\": {:.6g}}}\n",
               call.time_tasks ? 1e3 * profile.team_seconds()
                               : median_milliseconds([&] { session.run(feeds, targets, fetches); }));
  }
}

}  // namespace gradweave::command
