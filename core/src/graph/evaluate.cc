#include "graph/evaluate.h"

#include "core/limit_checks.h"
#include "run/team.h"
#include "tensor/memory.h"

namespace gradweave {

std::vector<Tensor> evaluate(const OpDef& op, const OpContext& context) {
  const Kernel kernel = op.prepare(context);
  std::vector<void*> inputs;
  for (const TensorInfo& input : context.inputs) {
    inputs.push_back(input.value ? const_cast<void*>(input.value.data()) : nullptr);
  }
  std::vector<Tensor> values;
  std::vector<void*> outputs;
  for (const TensorInfo& output : context.outputs) {
    outputs.push_back(values.emplace_back(Tensor::uninitialized(output.dtype, output.shape)).data());
  }
  const size_t scratch_bytes = std::max(kernel.scratch_bytes, kernel.worker_scratch_bytes);
  check_limit(&Limits::run_bytes, scratch_bytes, "working memory of {} bytes", scratch_bytes);
  const std::shared_ptr<void> scratch = allocate(kernel.scratch_bytes);
  const std::shared_ptr<void> worker_scratch = allocate(kernel.worker_scratch_bytes);
  const TeamLease alone(nullptr);
  kernel.run({inputs, outputs, scratch.get(), static_cast<std::byte*>(worker_scratch.get())});
  return values;
}

}  // namespace gradweave
