// The families of built-in ops. Each is one file in the folder of its public header.
#pragma once

#include "support/compose.h"

namespace gradweave {

using Family = std::span<const OpDef>;
/// What a gradient function takes.
using Context = const GradientContext&;

Family activation_ops();
Family arithmetic_ops();
Family bitwise_ops();
Family control_ops();
Family convolution_ops();
Family cross_entropy_ops();
Family filling_ops();
Family function_ops();
Family gathering_ops();
Family joining_ops();
Family logic_ops();
Family matmul_ops();
Family normalization_ops();
Family optimizer_ops();
Family ordering_ops();
Family passing_ops();
Family pooling_ops();
Family random_ops();
Family rearranging_ops();
Family reduction_ops();
Family scattering_ops();
Family selecting_ops();
Family shape_ops();
Family slicing_ops();
Family softmax_ops();
Family trigonometric_ops();
Family update_ops();

}  // namespace gradweave
