#include "core/program.h"

#include <unordered_set>

namespace gradweave::plan {
namespace {

bool is_unused(const Step& step) {
  return step.alive && std::ranges::all_of(step.use_counts, [](int count) { return count == 0; }) &&
         !step.is_needed();
}

bool still_reads(const Step& reader, size_t index, const Value& value) {
  return reader.alive && index < reader.inputs.size() && reader.inputs[index].same_data(value);
}

}  // namespace

Tensor Value::constant() const {
  if (step->kind != StepKind::constant) return {};
  const Tensor& value = step->outputs[output].value;
  return value.shape() == shape ? value : value.reshape(shape);
}

bool Step::is_needed() const {
  return kind == StepKind::fetch || kind == StepKind::target || is_write() ||
         (op && (op->kind == OpKind::stateful || op->can_fail));
}

std::vector<TensorInfo> Step::input_infos() const {
  std::vector<TensorInfo> infos;
  infos.reserve(inputs.size());
  for (const Value& input : inputs) infos.push_back({input.dtype(), input.shape, input.constant()});
  return infos;
}

Kernel Step::prepare() const { return op->prepare({type, *attrs, input_infos(), outputs}); }

Step& Program::add(Step&& step) {
  step.id = static_cast<int>(steps_.size());
  Step& added = steps_.emplace_back(std::move(step));
  added.use_counts.resize(added.outputs.size());
  record_uses(added);
  for (const Value& input : added.inputs) added.position = std::max(added.position, input.step->position);
  return added;
}

void Program::record_uses(Step& step) {
  for (size_t index = 0; const Value& input : step.inputs) {
    ++input.step->use_counts[input.output];
    input.step->uses.push_back({&step, index++});
  }
}

void Program::set_input(Step& step, size_t index, const Value& source) {
  Value& input = step.inputs[index];
  --input.step->use_counts[input.output];
  input.step = source.step;
  input.output = source.output;
  ++source.step->use_counts[source.output];
  source.step->uses.push_back({&step, index});
}

void Program::redirect(const Value& old, const Value& replacement) {
  // The list grows if the replacement is another output of the same step.
  for (size_t use = 0, count = old.step->uses.size(); use < count; ++use) {
    const auto [reader, index] = old.step->uses[use];
    if (still_reads(*reader, index, old)) set_input(*reader, index, replacement);
  }
}

NodeIds Program::remove(Step& step) {
  NodeIds nodes;
  SmallVector<Step*, 8> pending{&step};
  step.alive = false;
  while (!pending.empty()) {
    const Step& removed = *pending.pop_back();
    nodes.append(removed.nodes);
    for (const Value& input : removed.inputs) {
      --input.step->use_counts[input.output];
      if (!is_unused(*input.step)) continue;
      input.step->alive = false;
      pending.push_back(input.step);
    }
  }
  return nodes;
}

NodeIds Program::remove_if_unused(Step& step) { return is_unused(step) ? remove(step) : NodeIds(); }

void Program::remove_unused() {
  for (Step& step : steps_) {
    if (is_unused(step)) remove(step);
  }
}

void Program::verify() const {
  const auto require = [](bool holds, const Step& step, std::string_view problem) {
    if (!holds) throw std::logic_error("gradweave: the step " + step.type + " " + std::string(problem));
  };
  std::map<std::pair<const Step*, int>, int> uses;
  for (const Step& step : steps_) {
    if (!step.alive) continue;
    for (const Value& input : step.inputs) {
      require(input.step->alive, step, "reads a step that was removed");
      require(input.step->position <= step.position, step, "comes before its input");
      require(input.shape.size() == input.step->outputs[input.output].shape.size(), step,
              "reads a value under a shape of another size");
      ++uses[{input.step, input.output}];
    }
  }
  for (const Step& step : steps_) {
    for (int output = 0; step.alive && output < std::ssize(step.outputs); ++output)
      require(step.use_counts[output] == uses[{&step, output}], step, "has lost count of its readers");
  }
}

SmallVector<Step*, 4> Program::readers(const Value& value) {
  constexpr size_t most_searched = 32;
  const bool has_many = value.step->uses.size() > most_searched;
  SmallVector<Step*, 4> found;
  std::optional<std::unordered_set<const Step*>> seen;
  if (has_many) seen.emplace();
  for (const auto& [reader, index] : value.step->uses) {
    if (still_reads(*reader, index, value) &&
        (has_many ? seen->insert(reader).second : std::ranges::count(found, reader) == 0))
      found.push_back(reader);
  }
  return found;
}

}  // namespace gradweave::plan
