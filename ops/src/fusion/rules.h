// The rules that rewrite a plan. Each has a file here, and a row in rules.cc.
#pragma once

#include "core/program.h"

namespace gradweave {

/// The `rewrite` hook of every built-in op.
void apply_rules(plan::Rewriter& rewriter);

// Each looks at `rewriter.step`, and leaves the plan as it is unless its pattern is there.
void drop_no_ops(plan::Rewriter& rewriter);
void sink_broadcasts(plan::Rewriter& rewriter);
void join_transposes(plan::Rewriter& rewriter);
void sink_transposes(plan::Rewriter& rewriter);
void join_products(plan::Rewriter& rewriter);
void accumulate_in_place(plan::Rewriter& rewriter);
void spell_as_add(plan::Rewriter& rewriter);
void split_batch_norm(plan::Rewriter& rewriter);
void split_batch_norm_gradient(plan::Rewriter& rewriter);
void gate_before_unpooling(plan::Rewriter& rewriter);
void convolution_as_product(plan::Rewriter& rewriter);
void absorb_transposes(plan::Rewriter& rewriter);
void turn_narrow_product(plan::Rewriter& rewriter);
void quantize_early(plan::Rewriter& rewriter);
void fuse_integer_product(plan::Rewriter& rewriter);
void fuse_requantization(plan::Rewriter& rewriter);
void fuse_attention(plan::Rewriter& rewriter);
void fold_scaling(plan::Rewriter& rewriter);
void fuse_quantization(plan::Rewriter& rewriter);
void fuse_gemm(plan::Rewriter& rewriter);
void fuse_convolution(plan::Rewriter& rewriter);
void fuse_convolution_gradients(plan::Rewriter& rewriter);
void update_rows_only(plan::Rewriter& rewriter);
void fuse_chain(plan::Rewriter& rewriter);

}  // namespace gradweave
