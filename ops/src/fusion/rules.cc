#include "fusion/rules.h"

#include <unordered_map>
#include <utility>

#include "fusion/match.h"
#include "ops/rules.h"

namespace gradweave {
namespace {

using plan::Phase;

struct Rule {
  std::string_view name;
  Phase phase;
  /// The ops at which it starts; none stands for all.
  std::vector<std::string_view> types;
  void (*apply)(plan::Rewriter&);
};

const std::vector<Rule>& rules() {
  const auto products = [] {
    return std::vector<std::string_view>{"MatMul", "BatchMatMul", "BatchMatMulV2"};
  };
  const auto layers = [] {
    return std::vector<std::string_view>{"MatMul", "BatchMatMul", "BatchMatMulV2", "Conv2D",
                                         "DepthwiseConv2dNative"};
  };
  static const std::vector<Rule> table{
      {"drop_no_ops",
       Phase::simplify,
       {"Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "BroadcastTo", "Tile", "Snapshot", "IdentityN"},
       drop_no_ops},
      {"sink_broadcasts", Phase::simplify, {}, sink_broadcasts},
      {"join_products", Phase::simplify, {"AddN"}, join_products},
      {"accumulate_in_place", Phase::simplify, {"AddN"}, accumulate_in_place},
      {"spell_as_add", Phase::simplify, {"Add", "AddN", "BiasAdd"}, spell_as_add},
      {"join_transposes", Phase::simplify, {"Transpose"}, join_transposes},
      {"sink_transposes", Phase::simplify, {}, sink_transposes},
      {"split_batch_norm", Phase::simplify, {"FusedBatchNormV3"}, split_batch_norm},
      {"split_batch_norm_gradient", Phase::simplify, {"FusedBatchNormGradV3"}, split_batch_norm_gradient},
      {"gate_before_unpooling", Phase::simplify, {"MaxPoolGrad"}, gate_before_unpooling},
      {"convolution_as_product",
       Phase::simplify,
       {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"},
       convolution_as_product},
      {"absorb_transposes", Phase::simplify, products(), absorb_transposes},
      {"turn_narrow_product", Phase::simplify, {"MatMul"}, turn_narrow_product},
      {"quantize_early", Phase::simplify, {"Cast"}, quantize_early},
      {"fuse_integer_product", Phase::combine, layers(), fuse_integer_product},
      {"fuse_requantization", Phase::combine, {"Cast"}, fuse_requantization},
      {"fuse_attention", Phase::combine, products(), fuse_attention},
      {"fold_scaling", Phase::combine, layers(), fold_scaling},
      {"fuse_quantization", Phase::fuse, {"Cast"}, fuse_quantization},
      {"fuse_gemm", Phase::fuse, products(), fuse_gemm},
      {"fuse_convolution", Phase::fuse, {"Conv2D", "DepthwiseConv2dNative"}, fuse_convolution},
      {"fuse_convolution_gradients",
       Phase::fuse,
       {"Conv2DBackpropInput", "Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNativeBackpropFilter"},
       fuse_convolution_gradients},
      {"update_rows_only", Phase::fuse, {"ApplyGradientDescent", "ApplyAdagrad"}, update_rows_only},
      {"fuse_chain", Phase::chain, {}, fuse_chain},
  };
  return table;
}

/// The rules that start at each built-in op, in the table's order.
const std::vector<const Rule*>& rules_at(std::string_view type) {
  static const auto by_type = [] {
    std::unordered_map<std::string_view, std::vector<const Rule*>> lists;
    for (const OpDef* op : builtin_ops()) {
      std::vector<const Rule*>& list = lists[op->type];
      for (const Rule& rule : rules()) {
        if (rule.types.empty() || std::ranges::count(rule.types, op->type) > 0) list.push_back(&rule);
      }
    }
    return lists;
  }();
  return by_type.at(type);
}

thread_local const RuleFilter* current_filter = nullptr;

}  // namespace

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names;
  for (const Rule& rule : rules()) names.push_back(rule.name);
  return names;
}

RuleFilter::RuleFilter(std::function<bool(std::string_view)> allows)
    : allows_(std::move(allows)), outer_(std::exchange(current_filter, this)) {}
RuleFilter::~RuleFilter() { current_filter = outer_; }

void apply_rules(plan::Rewriter& rewriter) {
  const plan::Step& step = *rewriter.step;
  if (!is_builtin(step)) return;
  for (const Rule* rule : rules_at(step.op->type)) {
    if (!step.alive || !step.op) return;
    if (rule->phase != rewriter.phase || (current_filter && !current_filter->allows(rule->name))) continue;
    rule->apply(rewriter);
    if (current_filter) rewriter.program().verify();
  }
}

}  // namespace gradweave
