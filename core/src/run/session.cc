#include <gradweave/core/session.h>

#include <shared_mutex>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "run/executor_pool.h"
#include "run/plan_cache.h"
#include "run/staged_run.h"
#include "run/team.h"
#include "system/cpu_budget.h"

namespace gradweave {
namespace {

using detail::Handles;

constexpr int max_threads = 1024;

SessionOptions resolved(SessionOptions options) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("a session has 1 to {} threads, or 0 to choose for itself, not {}", max_threads, options.threads);
  }
  if (options.max_plans < 1) fail("a session must keep at least one plan, not {}", options.max_plans);
  if (options.threads == 0) options.threads = default_thread_count();
  if (options.check_numerics) options.rewrite = false;
  return options;
}

/// A readers-writer lock on which everyone queues, so that a stream of readers cannot starve a writer.
class FairLock {
 public:
  std::shared_lock<std::shared_mutex> read() {
    const std::lock_guard turn(queue_);
    return std::shared_lock(lock_);
  }
  std::unique_lock<std::shared_mutex> write() {
    const std::lock_guard turn(queue_);
    return std::unique_lock(lock_);
  }

 private:
  std::mutex queue_;
  std::shared_mutex lock_;
};

bool all_initialized(const std::vector<StoredVariable*>& variables) {
  return std::ranges::all_of(variables, &StoredVariable::initialized);
}

}  // namespace

struct detail::SessionState {
  SessionState(std::shared_ptr<GraphState> source, const SessionOptions& chosen)
      : graph(std::move(source)),
        options(chosen),
        team(chosen.threads),
        plans(chosen.max_plans),
        executors(*graph, chosen.check_numerics, std::max(chosen.threads, usable_cores())) {}

  std::shared_ptr<const plan::Plan> plan_for(const plan::Request& request) {
    auto [plan, outline] = plans.find(request);
    if (!plan) {
      const Team::Notice run_follows(team);
      // Under no lock, so that other threads go on serving.
      plan = plan::make_plan(*graph, request, options, store, std::move(outline));
      plans.add(request, plan);
    }
    return std::move(plan);
  }

  void run(const plan::Plan& plan, std::span<const Feed> feeds, std::span<Tensor> results,
           const RunOptions& given) {
    if (!plan.has_state) {
      const auto reading = values.read();
      if (all_initialized(plan.reads))
        return execute(*executors.lend(plan.arena_bytes), plan, feeds, results, given);
    }
    const auto writing = values.write();
    // An initial value that is made from another variable must see that variable before training does.
    if (!plan.writes.empty()) initialize_all_built();
    initialize(plan.reads);
    execute(*executors.lend(plan.arena_bytes), plan, feeds, results, given);
  }

  /// All stages see the same values of the variables.
  std::vector<Tensor> run_stages(const plan::Request& request, bool has_state, const RunOptions& given) {
    struct Uninitialized {};
    if (!has_state) {
      const auto reading = values.read();
      try {
        return execute_stages(request, given, [](const plan::Plan& plan) {
          if (!all_initialized(plan.reads)) throw Uninitialized();
        });
      } catch (const Uninitialized&) {
        // Nothing has changed, so the run can begin again.
      }
    }
    const auto writing = values.write();
    RandomCounters before;
    store.with_random_counters([&](const RandomCounters& counters) { before = counters; });
    try {
      return execute_stages(request, given, [&](const plan::Plan& plan) {
        if (!plan.writes.empty()) initialize_all_built();
        initialize(plan.reads);
      });
    } catch (...) {
      store.with_random_counters([&](RandomCounters& counters) {
        for (auto& [stream, count] : counters) count = before[stream];
      });
      throw;
    }
  }

  std::vector<Tensor> execute_stages(const plan::Request& request, const RunOptions& given,
                                     const std::function<void(const plan::Plan&)>& prepare) {
    const ExecutorPool::Loan executor = executors.lend();
    const BlockCache::Use reuse(executor->stage_values());
    const auto run_plan = [&](const plan::Plan& plan, std::span<const Feed> feeds,
                              std::span<Tensor> results) {
      prepare(plan);
      execute(*executor, plan, feeds, results, given);
    };
    return StagedRun(
               *graph, [&](const plan::Request& part) { return plan_for(part); }, run_plan)
        .run(request);
  }

  /// Needs `values`, and for a plan with state needs it alone.
  void execute(Executor& executor, const plan::Plan& plan, std::span<const Feed> feeds,
               std::span<Tensor> results, const RunOptions& given) {
    for (StoredVariable* variable : plan.writes) ++variable->version;
    const TeamLease lease(&team);
    executor.run(plan, feeds, results, given);
    for (StoredVariable* variable : plan.writes) variable->initialized = true;
    for (uint64_t* counter : plan.random_counters) ++*counter;
  }

  StoredVariable& stored(int node) { return store.variable(graph->nodes[node]); }

  std::vector<StoredVariable*> stored(const std::vector<Variable>& variables) {
    std::vector<StoredVariable*> found;
    found.reserve(variables.size());
    for (const Variable& variable : variables)
      found.push_back(&stored(Handles::id_in(*graph, variable.ref().node())));
    return found;
  }

  void initialize_all_built() {
    for (; variables_seen < graph->variables.size(); ++variables_seen) {
      const VariableRecord& record = graph->variables[variables_seen];
      // One whose initial value waits for an imported variable is left until it is needed.
      if (record.initializes_itself) try_initialize(stored(record.storage));
    }
  }

  void initialize(const std::vector<StoredVariable*>& variables) {
    for (StoredVariable* variable : variables) {
      if (const StoredVariable* lacking = try_initialize(*variable)) {
        fail("the variable '{}' has no value: it was imported, so restore it or run its initializer first",
             graph->nodes[lacking->node].name);
      }
    }
  }

  /// Initialises the variable, and first those that its initial value reads. Returns one that is in the way.
  const StoredVariable* try_initialize(StoredVariable& wanted) {
    if (wanted.initialized) return nullptr;
    for (std::vector<StoredVariable*> pending{&wanted}; !pending.empty();) {
      const StoredVariable& variable = *pending.back();
      if (variable.initialized) {
        pending.pop_back();
        continue;
      }
      const auto index = graph->variable_indices.find(variable.node);
      if (index == graph->variable_indices.end() || !graph->variables[index->second].initializes_itself) {
        return &variable;
      }

      const plan::Request request{.targets = {&graph->variables[index->second].initializer, 1}};
      const auto plan = plan::make_plan(*graph, request, options, store);
      if (plan->stage) {
        execute_stages(request, {}, [&](const plan::Plan& part) { initialize(part.reads); });
      } else if (all_initialized(plan->reads)) {
        execute(*executors.lend(), *plan, {}, {}, {});
      } else {
        pending.insert(pending.end(), plan->reads.begin(), plan->reads.end());
      }
    }
    return nullptr;
  }

  const std::shared_ptr<GraphState> graph;
  const SessionOptions options;
  Team team;

  /// Guards the variables' values and the random counters.
  FairLock values;
  size_t variables_seen = 0;

  SessionStore store;
  PlanCache plans;
  ExecutorPool executors;
};

Tensor Feed::convert(const Output& tensor, const Tensor& number) {
  try {
    return convert_number(number, tensor.dtype());
  } catch (...) {
    rethrow_at_node(tensor.node().type(), tensor.node().name(), origin_of(tensor.node()));
  }
}

Session::Session(const Graph& graph, SessionOptions options)
    : state_(std::make_shared<detail::SessionState>(Handles::state(graph), resolved(options))) {}

Graph Session::graph() const { return Handles::graph(state_->graph); }
int Session::threads() const { return state_->options.threads; }

void Session::execute(detail::RunCall& call) {
  if (detail::RunObserver* watch = std::exchange(call.options.watch, nullptr))
    return watch->observe(*this, call, [&] { execute(call); });
  const detail::GraphState& graph = *state_->graph;
  std::pmr::vector<detail::Edge> edges(call.fetches.get_allocator());
  std::pmr::vector<int> targets(call.fetches.get_allocator());
  edges.reserve(call.feeds.size() + call.fetches.size());
  for (const Feed& feed : call.feeds) {
    edges.push_back(Handles::edge_in(graph, feed.tensor));
    if (!feed.value) fail("{}: was fed an empty Tensor", graph.describe(edges.back().node));
  }
  for (const Output* fetch : call.fetches) edges.push_back(Handles::edge_in(graph, *fetch));
  for (const Node* target : call.targets) targets.push_back(Handles::id_in(graph, *target));

  const std::span<const detail::Edge> all(edges);
  const plan::Request request{call.feeds, all.first(call.feeds.size()), all.subspan(call.feeds.size()),
                              targets};
  const auto plan = state_->plan_for(request);
  if (plan->stage) {
    const std::vector<Tensor> results = state_->run_stages(request, plan->stage->has_state, call.options);
    return call.results.assign(results.begin(), results.end());
  }
  call.results.reserve(plan->results.size());
  for (const TensorInfo& result : plan->results) {
    try {
      call.results.push_back(Tensor::uninitialized(result.dtype, result.shape));
    } catch (...) {
      const Node& node = call.fetches[call.results.size()]->node();
      rethrow_at_node(node.type(), node.name(), origin_of(node));
    }
  }
  state_->run(*plan, call.feeds, call.results, call.options);
}

Tensor Session::value(const Variable& variable) {
  Tensor copy;
  read_session(*this, {variable},
               [&](std::span<const Tensor> values, const RandomCounters&) { copy = values[0].clone(); });
  return copy;
}

void Session::set_value(const Variable& variable, const Tensor& value) {
  if (value.dtype() != variable.dtype() || value.shape() != variable.shape()) {
    fail("the variable '{}' is {} {}, but the value is {} {}", variable.key(), variable.dtype(),
         variable.shape(), value.dtype(), value.shape());
  }
  write_session(*this, {variable}, [&](std::span<Tensor> values, RandomCounters&) {
    copy_elements(value.dtype(), value.data(), values[0].data(), value.size());
  });
}

void read_session(Session& session, const std::vector<Variable>& variables,
                  const std::function<void(std::span<const Tensor>, const RandomCounters&)>& read) {
  detail::SessionState& state = Handles::state(session);
  const std::vector<StoredVariable*> stored = state.stored(variables);
  auto reading = state.values.read();
  if (!all_initialized(stored)) {
    reading.unlock();
    {
      const auto writing = state.values.write();
      state.initialize(stored);
    }
    reading = state.values.read();
  }
  std::vector<Tensor> values(stored.size());
  std::ranges::transform(stored, values.begin(), &StoredVariable::value);
  RandomCounters counters;
  state.store.with_random_counters([&](const RandomCounters& current) { counters = current; });
  read(values, counters);
}

void write_session(Session& session, const std::vector<Variable>& variables,
                   const std::function<void(std::span<Tensor>, RandomCounters&)>& write) {
  detail::SessionState& state = Handles::state(session);
  const std::vector<StoredVariable*> stored = state.stored(variables);
  std::vector<Tensor> values(stored.size());
  std::ranges::transform(stored, values.begin(), &StoredVariable::value);

  const auto writing = state.values.write();

  for (StoredVariable* variable : stored) ++variable->version;
  state.store.with_random_counters([&](RandomCounters& counters) { write(values, counters); });
  for (StoredVariable* variable : stored) variable->initialized = true;
}

}  // namespace gradweave
