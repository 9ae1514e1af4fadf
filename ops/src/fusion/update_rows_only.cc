// A look-up's gradient is an UnsortedSegmentSum as large as the whole table. Where only SGD or Adagrad reads
// it, the sum is never laid out, and the step visits just the rows that were looked up.
#include <cstring>

#include "compute/row_updates.h"

#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// The segment sums that `gradient` adds up, if it is nothing else and nothing else reads them.
std::vector<Step*> sparse_terms(const Value& gradient) {
  std::vector<Step*> terms;
  for (std::vector<Value> pending{gradient}; !pending.empty();) {
    const Value term = pending.back();
    pending.pop_back();
    if (!term.has_one_use() || term.shape != gradient.shape) return {};
    if (Step* sum = computed_by(term, "UnsortedSegmentSum")) {
      terms.push_back(sum);
    } else if (computed_by(term, "AddV2") || computed_by(term, "AddN")) {
      pending.insert(pending.end(), term.step->inputs.begin(), term.step->inputs.end());
    } else {
      return {};
    }
  }
  return terms;
}

}  // namespace

void update_rows_only(plan::Rewriter& rewriter) {
  const Step& step = *rewriter.step;
  const Infos infos = step.input_infos();
  const OptimizerStep rule({step.type, *step.attrs, infos, step.outputs});
  const std::vector<Step*> terms = sparse_terms(step.inputs[rule.gradient_input()]);
  const TensorInfo& table = infos[0];
  if (terms.empty() || table.shape.size() == 0) return;

  std::vector<Value> sources;
  Infos segment_lists;
  int64_t count = 0;
  for (const Step* term : terms) {
    sources.insert(sources.end(), {term->inputs[0], term->inputs[1]});
    count += segment_lists.emplace_back(term->input_infos()[1]).shape.size();
  }
  const int64_t width = table.shape.size() / table.shape[0];
  Step& sums = rewriter.add("SumRows", sources, {{DType::int64, {count}}, {table.dtype, {count, width}}},
                            sum_occurring_segments(segment_lists, table, count));

  std::vector<Value> inputs = step.inputs;
  inputs[rule.gradient_input()] = sums.output(1);
  inputs.push_back(sums.output(0));
  rewriter.reimplement(step.type + "ToRows", std::move(inputs),
                       row_step_kernel(rule, table.dtype, count, width));
  // Steps that can fail are not dropped by themselves. The new step makes their checks.
  for (Step* term : terms) {
    const std::vector<int> nodes = plan::Program::remove(*term);
    sums.nodes.append(nodes);
  }
}

}  // namespace gradweave
