// The rewrite hooks that put tuned float32 kernels in the place of products and convolutions.
#pragma once

namespace gradweave {
namespace plan {
class Rewriter;
}

/// For MatMul and BatchMatMul: takes in the bias and the ReLU that follow.
void fuse_dense(plan::Rewriter& rewriter);
/// For Conv2D: takes in the bias, the ReLU and a 2x2 max pool.
void fuse_convolution(plan::Rewriter& rewriter);
/// For its two gradients: computes them and the bias's in one pass, from before the ReLU and the pool.
void fuse_convolution_gradients(plan::Rewriter& rewriter);
/// For MaxPoolGrad: applies the gate of the ReLU before the pool to the pooled gradient, which is smaller.
void gate_before_unpooling(plan::Rewriter& rewriter);

}  // namespace gradweave
