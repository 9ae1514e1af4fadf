// A chain runs where its last step stood. That makes no cycle as long as everything else that reads one of
// its members comes later.
#include "fusion/chain/members.h"

#include <map>
#include <set>

#include "compute/chain.h"
#include "fusion/match.h"

namespace gradweave {
namespace {

using plan::Program;
using plan::Step;
using plan::Value;

constexpr size_t most_members = 40;
/// Looking at all readers of a value from each of them would take quadratic time.
constexpr size_t most_readers = 32;
constexpr size_t most_joined_parts = 8;
/// Of rows that are reduced. A few must fit in the cache.
constexpr int64_t widest_row = 4096;

bool is_reduction(const Step& step) {
  return is_op(step, "Sum") || is_op(step, "Mean") || is_op(step, "Max") || is_op(step, "BiasAddGrad");
}
bool is_join(const Step& step) { return is_op(step, "ConcatV2") || is_op(step, "Pack"); }

/// The width of the rows, if the step reduces the last axes (`along_rows`) or all the others; else 0.
int64_t reduced_width(const Step& step, bool along_rows) {
  const Shape& shape = step.inputs[0].shape;
  std::vector<bool> is_reduced(shape.rank(), step.type == "BiasAddGrad");
  if (step.type == "BiasAddGrad") {
    is_reduced.back() = false;
  } else {
    for (const int64_t axis : step.inputs[1].constant().to_vector<int64_t>())
      is_reduced[resolve_axis(axis, shape.rank())] = true;
  }
  int64_t width = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (is_reduced[axis] == along_rows) {
      width *= shape[axis];
    } else if (width > 1 && shape[axis] > 1) {
      return 0;
    }
  }
  return width;
}

ChainShape shape_round(const Step& last) {
  if (!is_map(last) && !is_reduction(last) && !is_join(last)) return {0, 1};
  const Shape& shape = is_map(last) ? last.outputs[0].shape : last.inputs[0].shape;
  if (shape.size() == 0) return {0, 1};
  int64_t width = shape.rank() == 0 ? 1 : shape[-1];
  if (is_reduction(last)) width = std::max(reduced_width(last, true), reduced_width(last, false));
  return {shape.size(), width > 0 && width <= widest_row ? width : 1};
}

/// Whether a member can hand its result to another within a block.
bool can_pass(const ChainShape& shape, const Step& from, const Step& to) {
  const ChainRole giver = role_in(shape, from);
  const ChainRole taker = role_in(shape, to);
  if (giver == ChainRole::column_sum || giver == ChainRole::join || taker == ChainRole::none) return false;
  if (giver == ChainRole::map) return true;
  return std::ranges::all_of(to.inputs, [&](const Value& input) {
    return input.step != &from || taker == ChainRole::row_map ||
           (taker == ChainRole::map && shape.spreads(input, to.outputs[0].shape));
  });
}

struct Later {
  bool operator()(const Step* a, const Step* b) const {
    return std::pair(a->position, a->id) > std::pair(b->position, b->id);
  }
};
using Steps = std::set<Step*, Later>;

/// All that `start` reaches through inputs and readers that `accepts`, the latest first.
template <class Accepts>
Steps flood(Step& start, const Accepts& accepts) {
  Steps found{&start};
  for (Steps pending = found; !pending.empty();) {
    Step* step = pending.extract(pending.begin()).value();
    std::vector<Step*> neighbours;
    for (const Value& input : step->inputs) neighbours.push_back(input.step);
    if (step->uses.size() <= most_readers)
      std::ranges::copy(Program::readers(step->output()), std::back_inserter(neighbours));
    for (Step* neighbour : neighbours) {
      if (found.size() >= most_members || found.contains(neighbour) || !accepts(*neighbour)) continue;
      found.insert(neighbour);
      pending.insert(neighbour);
    }
  }
  return found;
}

/// Goes back through maps that each read only one large operand, and adds them to `run`.
Value root_of(const Value& value, int64_t count, std::vector<Step*>& run) {
  constexpr size_t longest_run = 6;
  Value root = value;
  while (run.size() < longest_run && is_map(*root.step) && root.dtype() == DType::float32) {
    // These take longer than a pass through memory.
    if (root.step->type == "Pow" || root.step->type == "Erfc" || root.step->type == "FloorMod") break;
    std::vector<Value> large;
    std::ranges::copy_if(root.step->inputs, std::back_inserter(large),
                         [&](const Value& input) { return input.shape.size() == count; });
    if (large.empty() ||
        !std::ranges::all_of(large, [&](const Value& input) { return input.same_data(large[0]); }))
      break;
    run.push_back(root.step);
    root = large[0];
  }
  return root;
}

}  // namespace

bool is_map(const Step& step) {
  // A step of another type is left alone, to be refused under its own name.
  const auto is_number = [](DType dtype) { return dtype != DType::string && size_of(dtype) > 0; };
  return step.op && step.op->prepare == prepare_map && is_number(step.outputs[0].dtype) &&
         is_number(step.inputs.back().dtype()) && is_builtin(step);
}

bool ChainShape::spreads(const Value& value, const Shape& to) const {
  return width > 1 && value.shape.size() == rows() &&
         StridedView::broadcast(value.dtype(), value.shape, to).is_spread(width);
}

ChainRole role_in(const ChainShape& shape, const Step& step) {
  if (is_map(step)) {
    const int64_t count = step.outputs[0].shape.size();
    return count == shape.count                 ? ChainRole::map
           : count == shape.rows() && count > 1 ? ChainRole::row_map
                                                : ChainRole::none;
  }
  if (is_join(step)) {
    const std::span parts =
        std::span(step.inputs).first(step.inputs.size() - (step.type == "ConcatV2" ? 1 : 0));
    const bool fits =
        parts.size() <= most_joined_parts && step.outputs[0].dtype != DType::string &&
        std::ranges::all_of(parts, [&](const Value& part) { return part.shape.size() == shape.count; });
    return fits ? ChainRole::join : ChainRole::none;
  }
  if (!is_reduction(step) || !is_floating(step.outputs[0].dtype) ||
      step.inputs[0].shape.size() != shape.count || shape.width == 1 || shape.rows() == 1)
    return ChainRole::none;
  if (reduced_width(step, true) == shape.width) return ChainRole::row_reduction;
  const bool is_sum = step.type == "Sum" || step.type == "BiasAddGrad";
  return is_sum && reduced_width(step, false) == shape.width ? ChainRole::column_sum : ChainRole::none;
}

ChainMembers ChainMembers::find(Step& last) {
  const ChainShape shape = shape_round(last);
  if (shape.count == 0 || role_in(shape, last) == ChainRole::none) return {};
  const auto is_early = [&](const Step* step) { return step->position <= last.position; };
  const auto early_readers_all = [&](Step& step, const auto& holds) {
    return step.uses.size() <= most_readers &&
           std::ranges::all_of(Program::readers(step.output()), [&](Step* reader) {
             return !is_early(reader) || (can_pass(shape, step, *reader) && holds(reader));
           });
  };

  // A column sum reads nothing else, so it can always be made earlier.
  Steps members = flood(last, [&](Step& step) {
    const ChainRole role = role_in(shape, step);
    return role != ChainRole::none && (is_early(&step) || role == ChainRole::column_sum) &&
           early_readers_all(step, [](const Step*) { return true; });
  });
  for (auto member = members.begin(); member != members.end();) {
    const bool stays = *member == &last ||
                       early_readers_all(**member, [&](Step* reader) { return members.contains(reader); });
    member = stays ? std::next(member) : members.erase(member);
  }
  members = flood(last, [&](Step& step) { return members.contains(&step); });
  // A later column sum has nothing to gain here unless it reads a member.
  std::erase_if(members,
                [&](const Step* step) { return !is_early(step) && !members.contains(step->inputs[0].step); });

  ChainMembers found{shape, {members.rbegin(), members.rend()}};
  for (size_t member = 0, count = found.steps.size(); member < count; ++member) {
    for (const Value& input : found.steps[member]->inputs) {
      if (input.shape.size() != shape.count || input.step->uses.size() > most_readers) continue;
      for (Step* sum : Program::readers(input)) {
        if (role_in(shape, *sum) == ChainRole::column_sum &&
            early_readers_all(*sum, [](const Step*) { return false; }) && members.insert(sum).second)
          found.steps.push_back(sum);
      }
    }
  }
  return found;
}

std::vector<Step*> steps_to_repeat(const ChainMembers& members) {
  // Smaller tensors are read from the cache.
  constexpr int64_t least_count = 64 * 1024;
  if (members.shape.count < least_count) return {};
  struct Family {
    std::set<const Step*> inputs;
    std::vector<Step*> runs;
  };
  std::map<std::pair<int, int>, Family> by_root;
  for (const Step* member : members.steps) {
    for (const Value& input : member->inputs) {
      if (input.shape.size() != members.shape.count || std::ranges::count(members.steps, input.step) > 0)
        continue;
      std::vector<Step*> run;
      const Value root = root_of(input, members.shape.count, run);
      Family& family = by_root[{root.step->id, root.output}];
      family.inputs.insert(input.step);
      family.runs.insert(family.runs.end(), run.begin(), run.end());
    }
  }
  Steps repeated;
  for (const auto& [root, family] : by_root) {
    if (family.inputs.size() > 1) repeated.insert(family.runs.begin(), family.runs.end());
  }
  return {repeated.rbegin(), repeated.rend()};
}

}  // namespace gradweave
