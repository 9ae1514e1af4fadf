#include <queue>
#include <utility>

#include "core/arithmetic.h"
#include "plan/passes.h"

namespace gradweave::plan {

std::vector<Step*> order(Program& program) {
  // By the steps' ids: how many steps each waits for, and who waits for it, as linked lists in one array.
  struct Follower {
    Step* step;
    int next;
  };
  std::vector<int> waits(program.steps().size());
  std::vector<int> first_followers(waits.size(), -1);
  std::vector<Follower> followers;
  const auto follow = [&](const Step& leader, Step& step) {
    ++waits[step.id];
    followers.push_back(
        {&step, std::exchange(first_followers[leader.id], static_cast<int>(followers.size()))});
  };

  // A write goes only when nothing else is ready, so all that can read the old value or fail has run by then.
  using Priority = std::tuple<bool, int, int, Step*>;
  std::priority_queue<Priority, std::vector<Priority>, std::greater<>> ready;
  const auto make_ready = [&](Step& step) { ready.emplace(step.is_write(), step.position, step.id, &step); };

  size_t living = 0;
  for (Step& step : program.steps()) {
    if (!step.alive) continue;
    ++living;
    for (const Value& input : step.inputs) follow(*input.step, step);
    if (step.after) follow(*step.after, step);
    if (waits[step.id] == 0) make_ready(step);
  }

  std::vector<Step*> steps;
  while (!ready.empty()) {
    const Step* step = steps.emplace_back(std::get<Step*>(ready.top()));
    ready.pop();
    for (int link = first_followers[step->id]; link >= 0; link = followers[link].next) {
      if (--waits[followers[link].step->id] == 0) make_ready(*followers[link].step);
    }
  }
  if (steps.size() != living) throw std::logic_error("gradweave: a rewrite has made a cycle");
  for (int position = 0; Step * step : steps) step->position = position++;
  return steps;
}

std::vector<Step*> keep_old_values(Program& program, const std::vector<Step*>& steps) {
  std::vector<Step*> result;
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
