// A chain runs where its last step stood. That makes no cycle as long as everything else that reads one of
// its members comes later.
#include "fusion/chain/members.h"

#include <map>
#include <set>

#include "compute/chain.h"
#include "fusion/match.h"
#include "support/numbers.h"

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
  SmallVector<bool, 8> is_reduced;
  is_reduced.resize(shape.rank());
  if (step.type == "BiasAddGrad") {
    std::fill_n(is_reduced.begin(), shape.rank() - 1, true);
  } else {
    const Tensor& axes = step.inputs[1].step->outputs[0].value;
    const Indices entries(axes.dtype(), axes.data());
    for (int64_t entry = 0; entry < axes.size(); ++entry)
      is_reduced[resolve_axis(entries[entry], shape.rank())] = true;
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

struct Later {
  bool operator()(const Step* a, const Step* b) const {
    return std::pair(a->position, a->id) > std::pair(b->position, b->id);
  }
};
using Steps = SmallVector<Step*, most_members>;

bool contains(const Steps& steps, const Step* step) { return std::ranges::find(steps, step) != steps.end(); }

/// All that `start` reaches through inputs and readers that `accepts`, the latest first.
template <class Accepts>
Steps flood(Step& start, const Accepts& accepts) {
  Steps found{&start}, pending{&start};
  const auto reach = [&](Step* neighbour) {
    if (found.size() >= most_members || contains(found, neighbour) || !accepts(*neighbour)) return;
    found.push_back(neighbour);
    pending.push_back(neighbour);
  };
  while (!pending.empty()) {
    std::swap(*std::ranges::min_element(pending, Later()), pending.back());
    Step* step = pending.pop_back();
    for (const Value& input : step->inputs) reach(input.step);
    if (step->uses.size() <= most_readers) std::ranges::for_each(Program::readers({step}), reach);
  }
  std::ranges::sort(found, Later());
  return found;
}

/// Whether a member can hand its result to another within a block.
bool can_pass(const ChainShape& shape, const Step& from, ChainRole giver, const Step& to) {
  const ChainRole taker = role_in(shape, to);
  if (giver == ChainRole::column_sum || giver == ChainRole::join || taker == ChainRole::none) return false;
  if (giver == ChainRole::map) return true;
  return std::ranges::all_of(to.inputs, [&](const Value& input) {
    return input.step != &from || taker == ChainRole::row_map ||
           (taker == ChainRole::map && shape.spreads(input, to.outputs[0].shape));
  });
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
  if (width == 1 || rows() == 1 || value.shape.size() != rows() || to.size() != count) return false;
  int64_t repeats = 1;
  for (int back = 1; value.shape[-back] == 1; ++back) repeats *= to[-back];
  return repeats == width;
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
           std::ranges::all_of(Program::readers({&step}),
                               [&](Step* reader) { return !is_early(reader) || holds(reader); });
  };

  // A column sum reads nothing else, so it can always be made earlier.
  const Steps reached = flood(last, [&](Step& step) {
    const ChainRole role = role_in(shape, step);
    return role != ChainRole::none && (is_early(&step) || role == ChainRole::column_sum) &&
           early_readers_all(step, [&](const Step* reader) { return can_pass(shape, step, role, *reader); });
  });
  Steps members = reached;
  for (Step*& member : members) {
    if (member != &last &&
        !early_readers_all(*member, [&](Step* reader) { return contains(members, reader); }))
      member = nullptr;
  }
  if (members != reached) members = flood(last, [&](Step& step) { return contains(members, &step); });

  ChainMembers found{shape};
  found.steps.reserve(members.size());
  std::ranges::reverse(members);
  for (Step* member : members) {
    // A later column sum has nothing to gain here unless it reads a member, and no member can read a join.
    Step* source = member->inputs[0].step;
    if (is_early(member) || (contains(members, source) && !is_join(*source))) found.steps.push_back(member);
  }
  for (size_t member = 0, count = found.steps.size(); member < count; ++member) {
    for (const Value& input : found.steps[member]->inputs) {
      if (input.shape.size() != shape.count || input.step->uses.size() > most_readers) continue;
      for (Step* sum : Program::readers(input)) {
        if (std::ranges::count(found.steps, sum) == 0 && role_in(shape, *sum) == ChainRole::column_sum &&
            early_readers_all(*sum, [](const Step*) { return false; }))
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
  std::set<Step*, Later> repeated;
  for (const auto& [root, family] : by_root) {
    if (family.inputs.size() > 1) repeated.insert(family.runs.begin(), family.runs.end());
  }
  return {repeated.rbegin(), repeated.rend()};
}

}  // namespace gradweave
