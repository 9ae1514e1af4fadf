#include "fusion/integer/rescaling.h"

#include <cmath>

namespace gradweave {

using plan::Value;

RescalingMatch::RescalingMatch(plan::Rewriter& rewriter, Value sums, int64_t columns, bool takes_addend)
    : result(std::move(sums)), rewriter_(&rewriter), columns_(columns), takes_addend_(takes_addend) {}

Value RescalingMatch::for_each_column(const Value& operand) const {
  const Value numbers = as_float32(*rewriter_, operand.as({operand.shape.size()}));
  return numbers.shape[0] == columns_
             ? numbers
             : add_op(*rewriter_, "BroadcastTo", {numbers, add_integers(*rewriter_, {columns_})});
}

bool RescalingMatch::scale_by(const Value& operand, bool divides) {
  stage_ = std::max(stage_, Stage::affine);
  if (const std::optional<double> number = known_number(operand);
      number && std::isnormal(*number) && *number > 0) {
    for (double* scaled : {&factor_, &offset_, &addend_factor_, &low_, &high_})
      *scaled = divides ? *scaled / *number : *scaled * *number;
    return stage_ != Stage::rounded;
  }
  if (stage_ != Stage::affine || offset_ != 0 || columns_ == 0 ||
      (operand.shape.size() > 1 && !is_per_column(operand, columns_)))
    return false;
  const Value numbers = for_each_column(operand);
  const std::string_view type = divides ? "RealDiv" : "Mul";
  scales_ = scales_   ? add_op(*rewriter_, type, {scales_, numbers})
            : divides ? add_op(*rewriter_, "Reciprocal", {numbers})
                      : numbers;
  if (bias_) bias_ = add_op(*rewriter_, type, {bias_, numbers});
  return true;
}

bool RescalingMatch::shift_by(const Value& operand, double sign) {
  stage_ = std::max(stage_, Stage::affine);
  const std::optional<double> number = known_number(operand);
  if (stage_ == Stage::rounded) {
    zero_ += sign * number.value_or(0);
    return number && *number == std::round(*number) && std::abs(zero_) < 1024;
  }
  if (stage_ == Stage::clamped) return false;
  if (number) return offset_ += sign * *number, true;
  if (columns_ > 0 && is_per_column(operand, columns_)) {
    Value term = for_each_column(operand);
    if (sign != factor_)
      term = add_op(*rewriter_, "Mul", {term, add_number(*rewriter_, sign / factor_, DType::float32)});
    bias_ = bias_ ? add_op(*rewriter_, "AddV2", {bias_, term}) : term;
    return true;
  }
  if (!takes_addend_ || addend_ || operand.shape.size() != result.shape.size() ||
      operand.dtype() != DType::float32)
    return false;
  stage_ = Stage::summed;
  addend_ = operand;
  addend_factor_ = sign;
  const std::optional<Dequantized> bytes = Dequantized::of(operand);
  if (!bytes || !bytes->transposes.empty()) return true;
  const std::optional<double> scale = bytes->scale ? known_number(bytes->scale) : 1,
                              zero = bytes->zero ? known_number(bytes->zero) : 0;
  if (!scale || !zero) return true;
  addend_ = bytes->levels;
  addend_factor_ *= *scale;
  offset_ -= addend_factor_ * *zero;
  return true;
}

bool RescalingMatch::clamp(double low, double high) {
  if (!(low <= high) || (stage_ == Stage::rounded && (low != std::round(low) || high != std::round(high))))
    return false;
  stage_ = std::max(stage_, Stage::clamped);
  low_ = std::clamp(low_, low - zero_, high - zero_);
  high_ = std::clamp(high_, low - zero_, high - zero_);
  return true;
}

bool RescalingMatch::cast_to(DType dtype) {
  if (is_byte(dtype))
    return stage_ == Stage::rounded && clamp(lowest_level(dtype), lowest_level(dtype) + 255);
  return is_floating(dtype) || (dtype == DType::int32 && stage_ == Stage::whole_numbers);
}

bool RescalingMatch::take(plan::Step& reader) {
  if (is_byte(result.dtype()) || reader.outputs.size() != 1 ||
      reader.outputs[0].shape.size() != result.shape.size())
    return false;
  const std::string& type = reader.type;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  bool is_taken = false;
  if (type == "Cast") {
    is_taken = cast_to(reader.outputs[0].dtype);
  } else if (!is_floating(result.dtype())) {
    return false;
  } else if (type == "Relu" || type == "Relu6") {
    is_taken = clamp(0, type == "Relu" ? infinity : 6);
  } else if (type == "Round") {
    is_taken = true;
    stage_ = Stage::rounded;
  } else if (reader.inputs.size() == 2) {
    const Value& operand = other_input(reader, result);
    const bool is_first = reader.inputs[0].same_data(result);
    const std::optional<double> number = known_number(operand);
    if (type == "Mul" || (type == "RealDiv" && is_first)) is_taken = scale_by(operand, type == "RealDiv");
    if (type == "AddV2" || (type == "Sub" && is_first)) is_taken = shift_by(operand, type == "Sub" ? -1 : 1);
    if (type == "Maximum" && number) is_taken = clamp(*number, infinity);
    if (type == "Minimum" && number) is_taken = clamp(-infinity, *number);
  }
  result = reader.output();
  return is_taken;
}

bool RescalingMatch::is_whole() const {
  return is_byte(result.dtype()) || (result.dtype() == DType::float32 && stage_ != Stage::rounded);
}

bool RescalingMatch::restores(const Dequantized& x) const {
  const DType dtype = x.levels.dtype();
  return result.dtype() == dtype && !addend_ && factor_ == 1 && offset_ == 0 &&
         (x.zero ? known_number(x.zero) : 0) == zero_ && high_ - low_ == 255;
}

IntegerSlots RescalingMatch::slots(const Dequantized& x, std::vector<Value>& inputs,
                                   std::string& name) const {
  const auto slot = [&](const Value& value) {
    if (value) inputs.push_back(value);
    return value ? static_cast<int>(inputs.size()) - 1 : -1;
  };
  name += std::string(addend_ ? "+Add" : "") + (is_byte(result.dtype()) ? "+Quantize" : "");
  return {x.levels.dtype() == DType::int8,
          slot(x.zero ? as_float32(*rewriter_, x.zero) : Value()),
          slot(scales_),
          slot(bias_),
          slot(addend_),
          {.addend_type = addend_ ? addend_.dtype() : DType::float32,
           .type = result.dtype(),
           .stride = columns_,
           .factor = static_cast<float>(factor_),
           .offset = static_cast<float>(offset_),
           .addend_factor = static_cast<float>(addend_factor_),
           .low = static_cast<float>(low_),
           .high = static_cast<float>(high_),
           .zero = static_cast<int32_t>(zero_)}};
}

}  // namespace gradweave
