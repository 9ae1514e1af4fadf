#include "compute/optimizer_step.h"

#include "compute/isa.h"
#include "compute/strided_view.h"

namespace gradweave {

OptimizerStep::OptimizerStep(const OpContext& context)
    : states_(context.type == "ApplyGradientDescent"                          ? 1
              : context.type == "ApplyAdam" || context.type == "ApplyRMSProp" ? 3
                                                                              : 2),
      gradient_(context.type == "ApplyMomentum" ? 3 : context.inputs.size() - 1),
      inputs_(context.inputs.size()),
      dtype_(context.dtype(0)) {
  const std::string name =
      std::string(context.type) + (context.attrs.get("use_nesterov", false) ? "/Nesterov" : "");
  update_ = kernel_table().find_update(name.c_str(), dtype_);
  if (!update_ || !context.attrs.get("update_slots", true))
    fail("its attributes ask for a rule that does not exist");
}

void OptimizerStep::apply(const Buffers& data, int64_t first, const void* gradient, int64_t count) const {
  const bool is_float = dtype_ == DType::float32;
  std::array<double, 6> scalars{};
  for (size_t input = 0, next = 0; input < inputs_; ++input) {
    if (is_scalar(input)) scalars[next++] = is_float ? *data.in<float>(input) : *data.in<double>(input);
  }
  std::array<void*, 3> state{};
  for (size_t slot = 0; slot < states_; ++slot)
    state[slot] = data.out<std::byte>(slot) + first * (is_float ? 4 : 8);
  update_(state.data(), gradient, scalars.data(), count);
}

Kernel prepare_optimizer_step(const OpContext& context) {
  const int64_t count = context.shape(0).size();
  // A rule with slots divides and takes roots, so that far fewer elements are worth a thread.
  const int64_t grain = context.inputs.size() > 3 ? elements_per_task / 8 : elements_per_task;
  return {[rule = OptimizerStep(context), count, grain,
           size = element_size(context.dtype(0))](const Buffers& data) {
    parallel_ranges(count, std::max(grain, round_up(count / 256, 64)), [&](int64_t begin, int64_t end, int) {
      rule.apply(data, begin, data.in<std::byte>(rule.gradient_input()) + begin * size, end - begin);
    });
  }};
}

}  // namespace gradweave
