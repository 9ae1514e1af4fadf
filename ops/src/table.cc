// Joins the families into the table of built-in ops, and gives them the rules of fusion.
#include <algorithm>

#include "families/families.h"
#include "fusion/rules.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

std::vector<OpDef> collect_families() {
  std::vector<OpDef> ops;
  for (const Family family :
       {activation_ops(),    arithmetic_ops(),   convolution_ops(), cross_entropy_ops(), filling_ops(),
        function_ops(),      gathering_ops(),    joining_ops(),     logic_ops(),         matmul_ops(),
        normalization_ops(), optimizer_ops(),    ordering_ops(),    passing_ops(),       pooling_ops(),
        random_ops(),        rearranging_ops(),  reduction_ops(),   shape_ops(),         slicing_ops(),
        softmax_ops(),       update_ops(),       bitwise_ops(),     control_ops(),       scattering_ops(),
        selecting_ops(),     trigonometric_ops()}) {
    ops.insert(ops.end(), family.begin(), family.end());
  }
  for (OpDef& op : ops) op.rewrite = apply_rules;
  return ops;
}

}  // namespace

const std::vector<const OpDef*>& builtin_ops() {
  static const std::vector<OpDef> definitions = collect_families();
  static const std::vector<const OpDef*> table = [] {
    std::vector<const OpDef*> ops(structural_ops().begin(), structural_ops().end());
    for (const OpDef& op : definitions) ops.push_back(&op);
    std::ranges::sort(ops, {}, &OpDef::type);
    return ops;
  }();
  return table;
}

bool is_builtin(const OpDef& op) {
  const auto found = std::ranges::lower_bound(builtin_ops(), op.type, {}, &OpDef::type);
  return found != builtin_ops().end() && (*found)->type == op.type && (*found)->infer == op.infer &&
         (*found)->prepare == op.prepare && (*found)->kind == op.kind;
}

const OpDef& builtin_op(std::string_view type) {
  const auto found = std::ranges::lower_bound(builtin_ops(), type, {}, &OpDef::type);
  if (found == builtin_ops().end() || (*found)->type != type) fail("there is no built-in op '{}'", type);
  return **found;
}

}  // namespace gradweave
