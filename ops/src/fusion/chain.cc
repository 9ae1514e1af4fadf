// Joins element-wise steps into one pass over memory.
#include <map>

#include "compute/chain.h"

#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// Each has at most three inputs, so their operands fit in a MapChain.
constexpr size_t most_members = MapChain::most_operands / 4;

bool is_map(const Step& step) { return step.op && step.op->prepare == prepare_map && is_builtin(step); }

int64_t count_of(const Step& step) { return step.outputs[0].shape.size(); }

/// The steps whose results only `last` needs, directly or through one another. Inputs come first.
std::vector<Step*> find_members(Step& last) {
  std::vector<Step*> members{&last};
  std::map<const Step*, int> uses_by_members;
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Value& input : members[next]->inputs) {
      Step& source = *input.step;
      if (!is_map(source) || count_of(source) != count_of(last)) continue;
      if (++uses_by_members[&source] == source.use_counts[0] && members.size() < most_members) {
        members.push_back(&source);
      }
    }
  }
  std::ranges::reverse(members);
  return members;
}

}  // namespace

void fuse_chain(plan::Rewriter& rewriter) {
  Step& last = *rewriter.step;
  if (!is_map(last) || count_of(last) == 0) return;
  const auto is_broadcast = [&](const Value& value) {
    return is_op(*value.step, "BroadcastTo") && count_of(*value.step) == count_of(last);
  };
  const std::vector<Step*> members = find_members(last);
  if (members.size() == 1 && std::ranges::none_of(last.inputs, is_broadcast)) return;

  MapChain chain(count_of(last));
  std::vector<Value> inputs;
  std::map<const Step*, int> results;
  std::string name;
  for (const Step* member : members) {
    std::vector<int> operands;
    for (const Value& input : member->inputs) {
      if (const auto result = results.find(input.step); result != results.end()) {
        operands.push_back(result->second);
        continue;
      }
      const bool skips = is_broadcast(input);
      const Value& source = inputs.emplace_back(skips ? input.step->inputs[0] : input);
      operands.push_back(
          chain.add_input(source.dtype(), source.shape, (skips ? input.step : member)->outputs[0].shape));
    }
    const std::vector<TensorInfo> infos = member->input_infos();
    results[member] = chain.add_map(Map::of({member->type, *member->attrs, infos, member->outputs}), operands,
                                    member->outputs[0].dtype);
    name += (name.empty() ? "" : "+") + member->type;
  }
  rewriter.reimplement(name, std::move(inputs), std::move(chain).kernel());
}

}  // namespace gradweave
