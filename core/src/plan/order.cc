#include <queue>

#include "core/arithmetic.h"
#include "plan/passes.h"

namespace gradweave::plan {

std::vector<Step*> order(Program& program) {
  struct Waiting {
    size_t inputs = 0;
    size_t creation = 0;
    std::vector<Step*> followers;
  };
  std::unordered_map<const Step*, Waiting> waiting;
  waiting.reserve(program.steps().size());

  // A write goes only when nothing else is ready, so all that can read the old value or fail has run by then.
  using Priority = std::tuple<bool, int, size_t, Step*>;
  std::priority_queue<Priority, std::vector<Priority>, std::greater<>> ready;
  const auto make_ready = [&](Step* step) {
    ready.emplace(step->is_write(), step->position, waiting[step].creation, step);
  };

  for (size_t creation = 0; Step & step : program.steps()) {
    if (!step.alive) continue;
    Waiting& entry = waiting[&step];
    entry.creation = creation++;
    entry.inputs = step.inputs.size() + (step.after ? 1 : 0);
    for (const Value& input : step.inputs) waiting[input.step].followers.push_back(&step);
    if (step.after) waiting[step.after].followers.push_back(&step);
    if (entry.inputs == 0) make_ready(&step);
  }

  std::vector<Step*> steps;
  while (!ready.empty()) {
    Step* step = steps.emplace_back(std::get<Step*>(ready.top()));
    ready.pop();
    for (Step* follower : waiting[step].followers) {
      if (--waiting[follower].inputs == 0) make_ready(follower);
    }
  }
  if (steps.size() != waiting.size()) throw std::logic_error("gradweave: a rewrite has made a cycle");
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
