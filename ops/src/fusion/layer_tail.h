#pragma once

#include "core/program.h"
#include "kernels/table.h"

namespace gradweave {

/// The bias and ReLU that follow a product or a convolution, as far as nothing else reads what they hide.
struct LayerTail {
  explicit LayerTail(plan::Value sums);

  /// For a kernel whose inputs are x, the weights and then the bias if there is one.
  static kernels::Epilogue epilogue(const Buffers& data, bool relu) {
    return {data.inputs.size() > 2 ? data.in<float>(2) : nullptr, relu};
  }
  std::vector<plan::Value> inputs(const plan::Value& x, const plan::Value& weights) const;
  std::string name(const std::string& kernel) const {
    return kernel + (bias ? "+Bias" : "") + (relu ? "+Relu" : "");
  }

  plan::Value bias;
  bool relu = false;
  plan::Value result;
};

/// Whether the fuse phase has come to a float32 step that has work to do.
bool is_tunable(const plan::Rewriter& rewriter);

}  // namespace gradweave
