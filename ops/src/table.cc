// Joins the families into the table of built-in ops, and gives them the rules of fusion.
#include <algorithm>
#include <unordered_map>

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

namespace {

/// The planner asks for every step, several times.
const OpDef* find_builtin(std::string_view type) {
  static const auto by_type = [] {
    std::unordered_map<std::string_view, const OpDef*> ops;
    for (const OpDef* op : builtin_ops()) ops.emplace(op->type, op);
    return ops;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : found->second;
}

}  // namespace

bool is_builtin(const OpDef& op) {
  const OpDef* known = find_builtin(op.type);
  return known && known->infer == op.infer && known->prepare == op.prepare && known->kind == op.kind;
}

const OpDef& builtin_op(std::string_view type) {
  const OpDef* known = find_builtin(type);
  if (!known) fail("there is no built-in op '{}'", type);
  return *known;
}

}  // namespace gradweave
