#include "fusion/conv/pool2x2.h"

#include "compute/pooling.h"
#include "fusion/match.h"

namespace gradweave {

using plan::Step;
using plan::Value;

namespace {

bool is_2x2_pool_of(const Step& step, const Value& images) {
  if (step.inputs[0] != images) return false;
  const kernels::Window window = read_pool(*step.attrs, images.shape);
  const auto is_plain = [](const kernels::WindowAxis& axis) {
    return axis.size == 2 && axis.stride == 2 && axis.dilation == 1 && axis.padding == 0 &&
           2 * axis.output <= axis.input + 1;
  };
  return is_plain(window.y) && is_plain(window.x);
}

}  // namespace

std::optional<Pool2x2> Pool2x2::find(const Value& images) {
  const std::vector<Step*> readers = plan::Program::readers(images);
  if (std::ssize(readers) != images.step->use_counts[images.output]) return std::nullopt;
  Pool2x2 found{};
  for (Step* reader : readers) {
    const bool is_pool = is_op(*reader, "MaxPool") && !found.pool;
    if ((!is_pool && !(is_op(*reader, "MaxPoolGrad"))) || !is_2x2_pool_of(*reader, images))
      return std::nullopt;
    if (is_pool) {
      found.pool = reader;
    } else {
      found.gradients.push_back(reader);
    }
  }
  const auto is_own = [&](const Step* gradient) { return gradient->inputs[1] == found.pool->output(); };
  return found.pool && std::ranges::all_of(found.gradients, is_own) ? std::optional(found) : std::nullopt;
}

void Pool2x2::replace_gradients(plan::Rewriter& rewriter, const Value& winners) const {
  for (Step* gradient : gradients) {
    const Kernel unpool2x2 = unpool2x2_kernel(gradient->outputs[0].shape, winners.shape);
    plan::Rewriter::replace(
        gradient->output(),
        rewriter.add("Unpool2x2", {gradient->inputs[2], winners}, gradient->outputs, unpool2x2).output());
  }
}

}  // namespace gradweave
