// Joins element-wise steps, the reductions among them and the concatenations after them into one pass over
// memory.
#include "fusion/chain/builder.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

void write_parts(ChainBuilder& builder, const Step& join, int output) {
  const TensorInfo& whole = join.outputs[0];
  const bool is_concat = join.type == "ConcatV2";
  const auto axis =
      is_concat ? join.inputs.back().constant().item<int64_t>() : join.attrs->get<int64_t>("axis", 0);
  const int64_t rows = count_between(whole.shape, 0, resolve_axis(axis, whole.shape.rank()));
  const int64_t parts = std::ssize(join.inputs) - (is_concat ? 1 : 0);
  const int64_t width = whole.shape.size() / rows / parts;
  for (int64_t index = 0; index < parts; ++index) {
    const Value& part = join.inputs[index];
    builder.chain.add_output(builder.operand(part, part.shape), output,
                             {whole.dtype, {{rows, parts * width}, {width, 1}}, index * width});
  }
}

}  // namespace

void fuse_chain(plan::Rewriter& rewriter) {
  const int position = rewriter.step->position;
  const ChainMembers members = ChainMembers::find(*rewriter.step);
  if (std::ranges::none_of(members.steps, [](const Step* member) { return is_map(*member); })) return;

  ChainBuilder builder(members.shape);
  for (const Step* step : steps_to_repeat(members)) builder.add(*step);
  std::vector<Step*> results;
  Infos outputs;
  std::string name;
  for (Step* member : members.steps) {
    (name += name.empty() ? "" : "+") += member->type;
    const ChainRole role = role_in(members.shape, *member);
    const auto output = static_cast<int>(results.size());
    const TensorInfo& info = member->outputs[0];
    if (role == ChainRole::join) {
      write_parts(builder, *member, output);
    } else if (role == ChainRole::column_sum) {
      builder.chain.add_column_sums(builder.operand(member->inputs[0], member->inputs[0].shape), output);
    } else {
      builder.add(*member);
      int inner_uses = 0;
      for (const Step* reader : members.steps)
        inner_uses += static_cast<int>(std::ranges::count(reader->inputs, member, &Value::step));
      if (inner_uses == member->use_counts[0]) continue;
      builder.chain.add_output(builder.operand(member->output(), info.shape), output,
                               StridedView::whole(info.dtype, info.shape.size()));
    }
    results.push_back(member);
    outputs.push_back(info);
  }

  std::vector<std::pair<int, int>> in_place = builder.chain.in_place();
  Step& fused = rewriter.add(std::move(name), std::move(builder.inputs), std::move(outputs),
                             std::move(builder.chain).kernel());
  fused.position = position;
  fused.in_place = std::move(in_place);
  // Readers first, so that no member comes to read the chain.
  for (auto output = static_cast<int>(results.size()); output-- > 0;)
    plan::Rewriter::replace(results[output]->output(), fused.output(output));
}

}  // namespace gradweave
