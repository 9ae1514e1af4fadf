#include "fusion/halving.h"

#include "fusion/hooks.h"
#include "isa.h"
#include "pooling.h"

namespace gradweave {

using plan::Step;
using plan::Value;

namespace {

bool halves(const Step& step, const Value& images) {
  if (step.inputs[0] != images) return false;
  const kernels::Window window = read_pool(*step.attrs, images.shape);
  const auto is_plain = [](const kernels::WindowAxis& axis) {
    return axis.size == 2 && axis.stride == 2 && axis.dilation == 1 && axis.padding == 0 &&
           2 * axis.output <= axis.input + 1;
  };
  return is_plain(window.y) && is_plain(window.x);
}

}  // namespace

std::optional<Halving> Halving::find(const Value& images) {
  const std::vector<Step*> readers = plan::Program::readers(images);
  if (std::ssize(readers) != images.step->use_counts[images.output]) return std::nullopt;
  Halving found{};
  for (Step* reader : readers) {
    const bool is_pool = reader->op && reader->type == "MaxPool" && !found.pool;
    if ((!is_pool && !(reader->op && reader->type == "MaxPoolGrad")) || !halves(*reader, images))
      return std::nullopt;
    is_pool ? void(found.pool = reader) : found.gradients.push_back(reader);
  }
  const auto is_own = [&](const Step* gradient) { return gradient->inputs[1] == found.pool->output(); };
  return found.pool && std::ranges::all_of(found.gradients, is_own) ? std::optional(found) : std::nullopt;
}

void Halving::replace_gradients(plan::Rewriter& rewriter, const Value& winners) const {
  for (Step* gradient : gradients) {
    const Shape images = gradient->outputs[0].shape;
    const Kernel unhalve{[image = halved_image(images, winners.shape), batch = images[0],
                          in = count_between(winners.shape, 1, 4),
                          out = count_between(images, 1, 4)](const Buffers& data) {
      parallel_for(batch, [&](int64_t index, int) {
        kernel_table().tuned.unhalve(image, data.in<float>(0) + index * in, data.in<uint8_t>(1) + index * in,
                                     data.out<float>() + index * out);
      });
    }};
    plan::Rewriter::replace(
        gradient->output(),
        rewriter.add("Unhalve", {gradient->inputs[2], winners}, gradient->outputs, unhalve).output());
  }
}

kernels::HalvedImage halved_image(const Shape& images, const Shape& pooled) {
  return {images[1], images[2], pooled[1], pooled[2], images[3]};
}

/// A window's winner has the pooled value, so the gate is open there exactly if that is positive.
void gate_before_unpooling(plan::Rewriter& rewriter) {
  Step& step = *rewriter.step;
  Step* gate = plan::Rewriter::only_reader(step.output(), "ReluGrad");
  const Step* pool = step.inputs[1].from("MaxPool");
  if (rewriter.phase != plan::Phase::simplify || !gate || !pool || gate->inputs[1] != step.inputs[0] ||
      pool->inputs[0] != step.inputs[0])
    return;
  const Value gated = rewriter.add(*gate->op, {step.inputs[2], step.inputs[1]}).output();
  plan::Rewriter::replace(
      gate->output(), rewriter.add(*step.op, {step.inputs[0], step.inputs[1], gated}, *step.attrs).output());
}

}  // namespace gradweave
