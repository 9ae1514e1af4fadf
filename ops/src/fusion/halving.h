// A 2x2 max pool that a convolution has taken in. It leaves one byte for each window: which corner won.
#pragma once

#include "core/program.h"
#include "kernels/table.h"

namespace gradweave {

struct Halving {
  /// The pool that reads `images`, if it is of this kind and only its gradients read them besides.
  static std::optional<Halving> find(const plan::Value& images);

  /// Puts a step of the type "Unhalve", with the inputs dy and `winners`, in the place of each gradient.
  void replace_gradients(plan::Rewriter& rewriter, const plan::Value& winners) const;

  plan::Step* pool;
  std::vector<plan::Step*> gradients;
};

kernels::HalvedImage halved_image(const Shape& images, const Shape& pooled);

}  // namespace gradweave
