// Ops that hand their inputs on unchanged, or only check them.
#include <cmath>

#include "compute/isa.h"
#include "families/families.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

Kernel prepare_copy(const OpContext& context) {
  return {[outputs = Infos(context.outputs.begin(), context.outputs.end())](const Buffers& data) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      copy_elements(outputs[index].dtype, data.inputs[index], data.outputs[index],
                    outputs[index].shape.size());
    }
  }};
}

Kernel prepare_check(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[count = context.shape(0).size(),
             message = context.attrs.get<std::string>("message")](const Buffers& data) {
      const T* x = data.in<T>(0);
      const T* bad = std::find_if(x, x + count, [](T value) { return !std::isfinite(value); });
      if (bad != x + count) fail("{}: element {} is {}", message, bad - x, std::isnan(*bad) ? "NaN" : "Inf");
      std::copy_n(x, count, data.out<T>());
    }};
  });
}

/// Input 0 is the condition, and the others make up the message.
Kernel prepare_assert(const OpContext& context) {
  return {[parts = Infos(context.inputs.begin(), context.inputs.end())](const Buffers& data) {
    if (*data.in<bool>(0)) return;
    std::string message;
    for (size_t input = 1; input < parts.size(); ++input) {
      Tensor part(parts[input].dtype, parts[input].shape);
      copy_elements(part.dtype(), data.inputs[input], part.data(), part.size());
      message += ' ' + to_string(part);
    }
    fail("the condition does not hold:{}", message);
  }};
}

Infos infer_assert(const OpContext& context) {
  if (context.inputs.empty() || (context.dtype(0) != DType::boolean && context.dtype(0) != DType::unknown))
    fail("needs a bool as its condition");
  with_rank(context.shape(0), 0, "the condition");
  return {};
}

}  // namespace

Family passing_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Assert",
       .infer = infer_assert,
       .prepare = prepare_assert,
       .gradient = not_differentiable,
       .can_fail = true},
      {.type = "IdentityN",
       .infer = [](const OpContext& context) { return Infos(context.inputs.begin(), context.inputs.end()); },
       .prepare = prepare_copy,
       .gradient = [](Context c) { return c.gradient(c.wanted); }},
      {.type = "StopGradient",
       .inputs = "T",
       .infer = infer_view,
       .gradient = not_differentiable,
       .kind = OpKind::view},
      {.type = "PreventGradient",
       .inputs = "T",
       .infer = infer_view,
       .gradient = [](Context c) -> Output {
         fail("it forbids a gradient: {}", c.node.attrs().get<std::string>("message", ""));
       },
       .kind = OpKind::view},
      // Unlike Identity, which lets its readers see later writes to a variable, this fixes the value.
      {.type = "Snapshot",
       .inputs = "T",
       .infer = infer_like_input,
       .prepare = prepare_copy,
       .gradient = pass_gradient},
      {.type = "CheckNumerics",
       .inputs = "T:float",
       .infer = infer_like_input,
       .prepare = prepare_check,
       .gradient =
           [](Context c) {
             return check_numerics(c.gradient(),
                                   "the gradient of: " + c.node.attrs().get<std::string>("message"));
           },
       .can_fail = true},
  };
  return ops;
}

Output stop_gradient(const Output& x, std::string_view name) { return make("StopGradient", {x}, {}, name); }

Output check_numerics(const Output& x, std::string_view message, std::string_view name) {
  return make("CheckNumerics", {x}, {{"message", std::string(message)}}, name);
}

}  // namespace gradweave
