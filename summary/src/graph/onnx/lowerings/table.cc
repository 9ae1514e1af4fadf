#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

const std::map<std::string_view, Lowering>& lowerings_by_type() {
  static const auto table = [] {
    std::map<std::string_view, Lowering> rows;
    for (const Family& family :
         {activation_lowerings(),   arithmetic_lowerings(),    attention_lowerings(), control_lowerings(),
          convolution_lowerings(),  detection_lowerings(),     generator_lowerings(), indexing_lowerings(),
          loss_lowerings(),         normalization_lowerings(), pooling_lowerings(),   product_lowerings(),
          quantization_lowerings(), recurrent_lowerings(),     reduction_lowerings(), resize_lowerings(),
          sampling_lowerings(),     sequence_lowerings(),      shape_lowerings(),     signal_lowerings(),
          slicing_lowerings()}) {
      for (const Lowering& row : family) rows[row.type] = row;
    }
    return rows;
  }();
  return table;
}

}  // namespace

const Lowering* find_lowering(std::string_view type) {
  const auto row = lowerings_by_type().find(type);
  return row == lowerings_by_type().end() ? nullptr : &row->second;
}

std::vector<std::string_view> lowered_types() {
  std::vector<std::string_view> types;
  for (const auto& [type, row] : lowerings_by_type()) types.push_back(type);
  return types;
}

}  // namespace gradweave::onnx
