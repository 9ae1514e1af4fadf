// A 2x2 max pool that a convolution has taken in. It leaves one byte for each window: which corner won.
#pragma once

#include "core/program.h"

namespace gradweave {

struct Pool2x2 {
  /// The pool that reads `images`, if it is of this kind and only its gradients read them besides.
  static std::optional<Pool2x2> find(const plan::Value& images);

  /// Puts a step of the type "Unpool2x2", with the inputs dy and `winners`, in the place of each gradient.
  void replace_gradients(plan::Rewriter& rewriter, const plan::Value& winners) const;

  plan::Step* pool;
  std::vector<plan::Step*> gradients;
};

}  // namespace gradweave
