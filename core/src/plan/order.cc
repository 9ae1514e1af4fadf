#include <numeric>
#include <queue>
#include <utility>

#include "core/arithmetic.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

/// The living steps, by position and then by id.
std::vector<Step*> by_position(Program& program) {
  std::vector<int> starts(program.steps().size() + 1);
  for (const Step& step : program.steps()) starts[step.position + 1] += step.alive;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Step*> steps(starts.back());
  for (Step& step : program.steps()) {
    if (step.alive) steps[starts[step.position]++] = &step;
  }
  return steps;
}

/// Takes steps in the order in which they are offered, and holds one back only while it has to wait.
class Sorter {
 public:
  explicit Sorter(size_t ids) : states_(ids) { steps_.reserve(ids); }

  void offer(Step& step) {
    if (waits(step)) return;
    if (step.is_write()) return make_ready(step);
    take(step);
    while (!ready_.empty() && !std::get<bool>(ready_.top())) take_ready();
  }

  /// A write goes only when nothing else is ready, so all that can read the old value or fail has run by
  /// then.
  std::vector<Step*> finish() {
    while (!ready_.empty()) take_ready();
    return std::move(steps_);
  }

 private:
  struct State {
    bool is_taken = false;
    /// How many of its inputs are known to be taken.
    uint32_t inputs_taken = 0;
    /// Those that wait for one step form a list.
    Step* first_follower = nullptr;
    Step* next_follower = nullptr;
  };
  using Priority = std::tuple<bool, int, int, Step*>;

  bool waits(Step& step) {
    State& state = states_[step.id];
    const auto follows = [&](const Step* leader) {
      if (!leader || states_[leader->id].is_taken) return false;
      state.next_follower = std::exchange(states_[leader->id].first_follower, &step);
      return true;
    };
    for (; state.inputs_taken < step.inputs.size(); ++state.inputs_taken) {
      if (follows(step.inputs[state.inputs_taken].step)) return true;
    }
    return follows(step.after);
  }

  void make_ready(Step& step) { ready_.emplace(step.is_write(), step.position, step.id, &step); }

  void take_ready() {
    Step& step = *std::get<Step*>(ready_.top());
    ready_.pop();
    take(step);
  }

  void take(Step& step) {
    steps_.push_back(&step);
    states_[step.id].is_taken = true;
    for (Step* next = states_[step.id].first_follower; next;) {
      Step& follower = *std::exchange(next, states_[next->id].next_follower);
      if (!waits(follower)) make_ready(follower);
    }
  }

  /// By id.
  std::vector<State> states_;
  std::priority_queue<Priority, std::vector<Priority>, std::greater<>> ready_;
  std::vector<Step*> steps_;
};

}  // namespace

std::vector<Step*> order(Program& program) {
  const std::vector<Step*> living = by_position(program);
  Sorter sorter(program.steps().size());
  for (Step* step : living) sorter.offer(*step);
  std::vector<Step*> steps = sorter.finish();
  if (steps.size() != living.size()) throw std::logic_error("gradweave: a rewrite has made a cycle");
  for (int position = 0; Step * step : steps) step->position = position++;
  return steps;
}

std::vector<Step*> keep_old_values(Program& program, const std::vector<Step*>& steps) {
  std::vector<Step*> result;
  result.reserve(steps.size());
  for (Step* step : steps) {
    for (size_t written = 0; step->is_write() && written < step->variables.size(); ++written) {
      const Value old = step->inputs[written];
      Step* copy = nullptr;
      for (Step* reader : Program::readers(old)) {
        if (reader->position < step->position) continue;
        for (size_t index = reader == step ? step->variables.size() : 0; index < reader->inputs.size();
             ++index) {
          if (!reader->inputs[index].same_data(old)) continue;
          if (!copy) {
            const Kernel kernel{[dtype = old.dtype(), count = old.shape.size()](const Buffers& data) {
              copy_elements(dtype, data.inputs[0], data.outputs[0], count);
            }};
            copy = result.emplace_back(&program.add({.type = "KeepOldValue",
                                                     .kernel = kernel,
                                                     .inputs = {old},
                                                     .outputs = {{old.dtype(), old.shape}},
                                                     .nodes = step->nodes}));
          }
          Program::set_input(*reader, index, copy->output());
        }
      }
    }
    result.push_back(step);
  }
  return result;
}

}  // namespace gradweave::plan
