#include "fusion/rules.h"

#include <algorithm>

#include "fusion/match.h"

namespace gradweave {
namespace {

using plan::Phase;

struct Rule {
  Phase phase;
  /// The ops at which it starts; none stands for all.
  std::vector<std::string_view> types;
  void (*apply)(plan::Rewriter&);
};

const std::vector<Rule>& rules() {
  static const std::vector<Rule> table{
      {Phase::simplify,
       {"Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "BroadcastTo", "Snapshot"},
       drop_no_ops},
      {Phase::simplify, {"Add", "AddN", "BiasAdd"}, spell_as_add},
      {Phase::simplify, {"FusedBatchNormV3", "FusedBatchNormGradV3"}, split_batch_norm},
      {Phase::simplify, {"MaxPoolGrad"}, gate_before_unpooling},
      {Phase::fuse, {"MatMul", "BatchMatMul", "BatchMatMulV2"}, fuse_gemm},
      {Phase::fuse, {"Conv2D"}, fuse_convolution},
      {Phase::fuse, {"Conv2DBackpropInput", "Conv2DBackpropFilter"}, fuse_convolution_gradients},
      {Phase::fuse, {"ApplyGradientDescent", "ApplyAdagrad"}, update_rows_only},
      {Phase::chain, {}, fuse_chain},
  };
  return table;
}

}  // namespace

void apply_rules(plan::Rewriter& rewriter) {
  const plan::Step& step = *rewriter.step;
  for (const Rule& rule : rules()) {
    if (rule.phase != rewriter.phase ||
        (!rule.types.empty() && std::ranges::count(rule.types, step.type) == 0))
      continue;
    if (step.alive && is_builtin(step)) rule.apply(rewriter);
  }
}

}  // namespace gradweave
