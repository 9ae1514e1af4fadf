#include "graph/tensorflow/control/output_names.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>
#include <vector>

#include "core/fail.h"

namespace gradweave::tf {
namespace {

using Words = std::vector<std::string>;

/// The outputs' names, and the ops that have them. Any other op has "output".
constexpr std::pair<const char*, const char*> output_name_table[] = {
    {"y",
     "Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Erf Erfc Exp Floor InvertPermutation "
     "IsFinite Log Log1p LogicalNot Neg OnesLike Reciprocal Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square "
     "Tan Tanh Transpose ZerosLike"},
    {"z",
     "Add AddV2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual "
     "Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mul MulNoNan NotEqual Pow RealDiv ReciprocalGrad "
     "RsqrtGrad SigmoidGrad SqrtGrad SquaredDifference Sub TanhGrad"},
    {"activations", "Elu LeakyRelu Relu Relu6 Softplus"},
    {"backprops", "EluGrad LeakyReluGrad Relu6Grad ReluGrad SoftplusGrad"},
    {"handle", "EmptyTensorList"},
    {"index", "Where"},
    {"logsoftmax", "LogSoftmax"},
    {"loss backprop", "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits"},
    {"merged", "DynamicStitch"},
    {"offset", "ConcatOffset"},
    {"out", "Cumprod Cumsum"},
    {"out idx", "ListDiff"},
    {"output_handle", "TensorListPushBack"},
    {"output_handle tensor", "TensorListPopBack"},
    {"product", "MatMul"},
    {"r0 r1", "BroadcastGradientArgs"},
    {"selected_indices", "NonMaxSuppressionV3"},
    {"selected_indices valid_outputs", "NonMaxSuppressionV4"},
    {"softmax", "Softmax"},
    {"sum", "AddN"},
    {"summary", "HistogramSummary ImageSummary MergeSummary ScalarSummary"},
    {"tensor", "TensorListStack"},
    {"tensor lengths", "TensorListConcat TensorListConcatV2"},
    {"values indices", "TopK TopKV2"},
    {"x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4",
     "FusedBatchNormGrad FusedBatchNormGradV2"},
    {"x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5", "FusedBatchNormGradV3"},
    {"y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3",
     "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"},
    {"y idx", "Unique"},
};

const Words& output_names_of(std::string_view type) {
  static const std::map<std::string, Words, std::less<>> by_type = [] {
    const auto words = [](const char* text) {
      std::istringstream stream(text);
      return Words(std::istream_iterator<std::string>(stream), {});
    };
    std::map<std::string, Words, std::less<>> all{{"", {"output"}}};
    for (const auto& [names, types] : output_name_table) {
      for (const std::string& one : words(types)) all[one] = words(names);
    }
    return all;
  }();
  return by_type.find(by_type.contains(type) ? type : "")->second;
}

}  // namespace

std::string name_of_output(std::string_view type, int output) {
  const Words& names = output_names_of(type);
  return names.size() == 1 ? fmt::format("{}:{}", names[0], output) : names.at(output) + ":0";
}

int place_of_output(std::string_view type, std::string_view argument) {
  const Words& names = output_names_of(type);
  if (names.size() == 1) return 0;
  const auto found = std::ranges::find(names, argument);
  if (found == names.end()) fail("{} has no output '{}'", type, argument);
  return static_cast<int>(found - names.begin());
}

}  // namespace gradweave::tf
