#include "core/arithmetic.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

/// Larger constants are seldom equal, and are not worth reading through.
constexpr size_t largest_compared_constant = 256;
/// Steps that differ only in their attributes share a hash, and comparing them all would take quadratic time.
constexpr size_t most_candidates = 64;

bool can_merge(const Step& step) {
  if (step.kind == StepKind::constant) {
    return step.outputs[0].dtype != DType::string &&
           step.outputs[0].value.byte_size() <= largest_compared_constant;
  }
  return step.op && (step.op->kind == OpKind::pure || step.op->kind == OpKind::rearranges);
}

uint64_t hash_of(const Step& step) {
  if (step.kind == StepKind::constant) {
    const Tensor& value = step.outputs[0].value;
    return hash_text({static_cast<const char*>(value.data()), value.byte_size()});
  }
  uint64_t hash = hash_text(step.type);
  for (const Value& input : step.inputs) hash = mix_hash(hash, input.step->position * 16 + input.output);
  return hash;
}

bool compute_the_same(const Step& a, const Step& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == StepKind::constant) return identical(a.outputs[0].value, b.outputs[0].value);
  return a.op == b.op && a.inputs == b.inputs && *a.attrs == *b.attrs;
}

}  // namespace

void merge_duplicates(Program& program) {
  std::unordered_map<uint64_t, std::vector<Step*>> originals;
  for (Step& step : program.steps()) {
    if (!step.alive || !can_merge(step)) continue;
    std::vector<Step*>& candidates = originals[hash_of(step)];
    const auto original =
        std::ranges::find_if(candidates, [&](const Step* other) { return compute_the_same(*other, step); });
    if (original == candidates.end()) {
      if (candidates.size() < most_candidates) candidates.push_back(&step);
      continue;
    }
    for (int index = 0; index < std::ssize(step.outputs); ++index) {
      Program::redirect(step.output(index), (*original)->output(index));
    }
    Program::remove(step);
  }
}

}  // namespace gradweave::plan
