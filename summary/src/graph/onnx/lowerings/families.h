// Each family of ONNX's ops is one file, which ends with its rows of the table.
#pragma once

#include "graph/onnx/call.h"

namespace gradweave::onnx {

using Family = std::vector<Lowering>;

Family activation_lowerings();
Family arithmetic_lowerings();
Family attention_lowerings();
Family control_lowerings();
Family convolution_lowerings();
Family detection_lowerings();
Family generator_lowerings();
Family indexing_lowerings();
Family loss_lowerings();
Family normalization_lowerings();
Family pooling_lowerings();
Family product_lowerings();
Family quantization_lowerings();
Family recurrent_lowerings();
Family reduction_lowerings();
Family resize_lowerings();
Family sampling_lowerings();
Family sequence_lowerings();
Family shape_lowerings();
Family signal_lowerings();
Family slicing_lowerings();

}  // namespace gradweave::onnx
