#pragma once

#include "compute/epilogue.h"
#include "core/program.h"

namespace gradweave {

/// The bias, addend and activation that follow a product or a convolution, as far as nothing else reads what
/// they hide.
class EpilogueMatch {
 public:
  /// `reads_parts` says whether the kernel can take an addend whose rows lie apart.
  EpilogueMatch(const plan::Value& sums, bool reads_parts);

  /// Adds the kernel's step, whose inputs are x, the weights and those of the epilogue.
  plan::Step& add_step(plan::Rewriter& rewriter, const std::string& name, const plan::Value& x,
                       const plan::Value& weights, std::vector<TensorInfo> outputs, Kernel kernel) const;

  EpilogueSlots slots;
  /// Under the shape of the sums.
  plan::Value result;

 private:
  bool take_term(const plan::Step& add, bool reads_parts);

  std::vector<plan::Value> terms_;
};

}  // namespace gradweave
