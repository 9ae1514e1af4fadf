#pragma once

#include "core/program.h"

namespace gradweave {

/// The bias and ReLU that follow a product or a convolution, as far as nothing else reads what they hide.
struct EpilogueMatch {
  explicit EpilogueMatch(plan::Value sums);

  std::vector<plan::Value> inputs(const plan::Value& x, const plan::Value& weights) const;
  std::string name(const std::string& kernel) const {
    return kernel + (bias ? "+Bias" : "") + (relu ? "+Relu" : "");
  }

  plan::Value bias;
  bool relu = false;
  plan::Value result;
};

}  // namespace gradweave
