#include "plan/way_back.h"

#include <bit>

#include "core/arithmetic.h"
#include "run/float_mode.h"

namespace gradweave::plan {
namespace {

/// Runs the stage on another first input.
void run_on(const Preparation::Stage& stage, Tensor first, Tensor& output) {
  std::vector<void*> inputs{first.data()};
  for (const TensorInfo& other : std::span(stage.inputs).subspan(1))
    inputs.push_back(Tensor(other.value).data());
  stage.run(inputs, std::array{output.data()});
}

/// Moves the elements' own numbers, which shows where each has gone.
Tensor moved_back(const Preparation::Stage& stage, const Tensor& moved) {
  // As reals, these are neither subnormal nor NaN.
  constexpr uint32_t first_number = 1 << 23;
  Tensor original = Tensor::uninitialized(DType::float32, stage.inputs[0].shape);
  const std::span<float> elements = original.values<float>();
  for (uint32_t number = first_number; float& element : elements) element = std::bit_cast<float>(number++);
  Tensor places(DType::float32, moved.shape());
  run_on(stage, original, places);
  for (const float* element = moved.values<float>().data(); const float place : places.values<float>()) {
    if (const auto number = std::bit_cast<uint32_t>(place)) elements[number - first_number] = *element;
    ++element;
  }
  return original;
}

Tensor scaled_back(const Preparation::Stage& inverse, const Tensor& scaled) {
  Tensor guess = Tensor::uninitialized(DType::float32, scaled.shape());
  run_on(inverse, scaled, guess);
  return guess;
}

}  // namespace

bool WayBack::can_undo(const Preparation::Stage& stage) {
  const auto is_at_hand = [](const TensorInfo& input) { return static_cast<bool>(input.value); };
  const int64_t count = stage.inputs[0].shape.size();
  return (stage.only_moves || (stage.inverse && stage.outputs[0].shape.size() == count)) && count < 1 << 30 &&
         stage.outputs[0].dtype == DType::float32 &&
         std::ranges::all_of(std::span(stage.inputs).subspan(1), is_at_hand);
}

bool WayBack::add(const Preparation::Stage& stage, const Tensor& input, const Tensor& output) {
  Leg& leg = legs_.emplace_back(Leg{stage});
  if (stage.only_moves) return true;
  leg.stage.prepare = stage.inverse->prepare;
  leg.stage.type = stage.inverse->type;
  const Tensor guess = scaled_back(leg.stage, output);
  const std::span<const float> wanted = input.values<float>(), got = guess.values<float>();
  // Element i has byte i modulo their number, so that these loops are vectorised.
  leg.corrections.resize(ceil_div(input.size(), 4));
  uint8_t* const bytes = leg.corrections.data();
  uint32_t all = 0;
  for (size_t first = 0, shift = 0; first < got.size(); first += leg.corrections.size(), shift += 2) {
    const size_t count = std::min(leg.corrections.size(), got.size() - first);
#pragma omp simd reduction(| : all)
    for (size_t index = 0; index < count; ++index) {
      const uint32_t code =
          std::bit_cast<uint32_t>(wanted[first + index]) - std::bit_cast<uint32_t>(got[first + index]) + 1;
      all |= code;
      bytes[index] |= static_cast<uint8_t>(code << shift);
    }
  }
  return all < 4;
}

Tensor WayBack::operator()(Tensor value) const {
  // The corrections were found in a run.
  const KernelFloatMode as_in_a_run;
  for (auto leg = legs_.rbegin(); leg != legs_.rend(); ++leg) {
    const auto& [stage, corrections] = *leg;
    if (stage.only_moves) {
      value = moved_back(stage, value);
      continue;
    }
    value = scaled_back(stage, value);
    for (size_t index = 0, shift = 0; float& element : value.values<float>()) {
      element =
          std::bit_cast<float>(std::bit_cast<uint32_t>(element) + (corrections[index] >> shift & 3U) - 1);
      if (++index < corrections.size()) continue;
      index = 0;
      shift += 2;
    }
  }
  return value;
}

}  // namespace gradweave::plan
