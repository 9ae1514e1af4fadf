// The gradients of a convolution's input, filter and bias as one step. A few images at a time, it takes the
// incoming gradient through the ReLU's gate and the pool, in scratch. The sums over the batch are made in
// chunks that the shapes alone decide, and the chunks are added in order.
#include <bit>
#include <utility>

#include "fusion/conv_method.h"
#include "fusion/halving.h"
#include "fusion/hooks.h"
#include "fusion/layer_tail.h"
#include "reduction.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// The places of the kernel's inputs and outputs, or -1.
struct Slots {
  int gate = -1;
  int winners = -1;
  int x = -1;
  int filter = -1;
  int dx = -1;
  int dfilter = -1;
  int dbias = -1;
};

class Backward {
 public:
  /// `incoming` is the shape of input 0, which is pooled if there are winners.
  Backward(std::shared_ptr<const ConvMethod> method, Slots slots, const Shape& incoming)
      : method_(std::move(method)),
        slots_(slots),
        pool_(halved_image(method_->shape.output, incoming)),
        incoming_size_(count_between(incoming, 1, 4)),
        images_(method_->largest_piece().images) {
    const int64_t batch = method_->shape.batch;
    const int64_t pieces = std::max(ceil_div(batch, images_), std::min<int64_t>(batch, 2));
    chunks_ = slots_.dfilter < 0 && slots_.dbias < 0
                  ? pieces
                  : std::min(std::bit_floor<uint64_t>(pieces), uint64_t{most_filter_chunks});
  }

  Kernel kernel() const {
    const Convolution& shape = method_->shape;
    const int64_t own = method_->scratch_size() + sums_size() + staged_size(slots_.gate, incoming_size_) +
                        staged_size(slots_.winners, shape.output_size()) + shape.filters;
    return {*this, checked_product(chunks_, filter_part_size() + shape.filters) * sizeof(float),
            own * sizeof(float), shape.flops() * ((slots_.dx >= 0) + (slots_.dfilter >= 0))};
  }

  void operator()(const Buffers& data) const {
    parallel_for(chunks_, [&](int64_t chunk, int worker) {
      run_chunk(data, chunk, data.worker_scratch<float>(worker));
    });
    if (slots_.dfilter >= 0)
      sum_parts(DType::float32, data.scratch<float>(), data.outputs[slots_.dfilter], chunks_,
                filter_part_size());
    if (slots_.dbias >= 0)
      sum_parts(DType::float32, bias_part(data, 0), data.outputs[slots_.dbias], chunks_,
                method_->shape.filters);
  }

 private:
  int64_t sums_size() const { return slots_.dfilter < 0 ? 0 : round_up(method_->sums_size(), 16); }
  int64_t filter_part_size() const { return slots_.dfilter < 0 ? 0 : method_->shape.filter.size(); }
  int64_t staged_size(int slot, int64_t image_size) const {
    return slot < 0 ? 0 : round_up(images_ * image_size, 16);
  }
  float* bias_part(const Buffers& data, int64_t chunk) const {
    return data.scratch<float>() + chunks_ * filter_part_size() + chunk * method_->shape.filters;
  }

  void run_chunk(const Buffers& data, int64_t chunk, float* scratch) const {
    const Convolution& shape = method_->shape;
    float* sums = scratch + method_->scratch_size();
    const int64_t begin = shape.batch * chunk / chunks_;
    const int64_t length = shape.batch * (chunk + 1) / chunks_ - begin;
    std::fill_n(bias_part(data, chunk), shape.filters, 0.0F);
    for (int64_t index = 0, pieces = ceil_div(length, images_); index < pieces; ++index) {
      const int64_t image = begin + length * index / pieces;
      BackwardPiece piece{.images = begin + length * (index + 1) / pieces - image, .resumes = index > 0};
      piece.dy = stage(data, image, piece.images, sums + sums_size(), bias_part(data, chunk));
      if (slots_.dx >= 0) {
        piece.filter = data.in<float>(slots_.filter);
        piece.dx = data.out<float>(slots_.dx) + image * shape.input_size();
      }
      if (slots_.dfilter >= 0) {
        piece.x = data.in<float>(slots_.x) + image * shape.input_size();
        piece.filter_sums = sums;
      }
      method_->backward(piece, scratch);
    }
    if (slots_.dfilter >= 0) method_->finish_sums(sums, data.scratch<float>() + chunk * filter_part_size());
  }

  /// Gives the gradient of the convolution's own output for these images, and adds to the bias's.
  const float* stage(const Buffers& data, int64_t image, int64_t images, float* scratch, float* dbias) const {
    const Convolution& shape = method_->shape;
    const float* dy = data.in<float>(0) + image * incoming_size_;
    if (slots_.gate >= 0) {
      const void* operands[] = {dy, data.in<float>(slots_.gate) + image * incoming_size_};
      gate_(operands, scratch, images * incoming_size_, 0);
      dy = std::exchange(scratch, scratch + staged_size(slots_.gate, incoming_size_));
    }
    if (slots_.dbias >= 0) {
      float* sum = scratch + staged_size(slots_.winners, shape.output_size());
      sum_.columns(dy, sum, images * incoming_size_ / shape.filters, shape.filters, shape.filters);
      for (int64_t filter = 0; filter < shape.filters; ++filter) dbias[filter] += sum[filter];
    }
    if (slots_.winners < 0) return dy;
    for (int64_t index = 0; index < images; ++index) {
      kernel_table().tuned.unhalve(pool_, dy + index * incoming_size_,
                                   data.in<uint8_t>(slots_.winners) + (image + index) * incoming_size_,
                                   scratch + index * shape.output_size());
    }
    return scratch;
  }

  std::shared_ptr<const ConvMethod> method_;
  Slots slots_;
  kernels::HalvedImage pool_;
  int64_t incoming_size_;
  int64_t images_;
  int64_t chunks_;
  kernels::MapFunction gate_ = kernel_table().find_map("ReluGrad", DType::float32);
  kernels::Reduction sum_ = kernel_table().find_reduction("Sum", DType::float32);
};

Convolution convolution_of(const Step& step) {
  return Convolution({step.type, *step.attrs, step.input_infos(), step.outputs});
}

bool is_bias_gradient(const Step& step, const Value& dy) {
  if (step.inputs[0] != dy || step.outputs[0].shape.size() != dy.shape[3]) return false;
  if (step.type != "Sum") return step.type == "BiasAddGrad";
  const Dims axes = step.inputs[1].constant().to_vector<int64_t>();
  return dy.shape[3] == 1 || std::ranges::none_of(axes, [](int64_t axis) { return axis == 3 || axis == -1; });
}

/// The steps that one kernel can replace.
struct Group {
  explicit Group(Step& first) {
    const Value& dy = first.inputs[2];
    const Convolution shape = convolution_of(first);
    (shape.unknown == Unknown::input ? dx : dfilter) = &first;
    for (Step* reader : plan::Program::readers(dy)) {
      if (!reader->op) continue;
      Step** member = reader->type == "Conv2DBackpropInput"    ? &dx
                      : reader->type == "Conv2DBackpropFilter" ? &dfilter
                                                               : &dbias;
      if (*member) continue;
      if (member == &dbias ? is_bias_gradient(*reader, dy)
                           : reader->inputs[2] == dy && convolution_of(*reader).has_shapes_of(shape)) {
        *member = reader;
        if (!is_free_of_cycles()) *member = nullptr;
      }
    }
  }

  /// In gradients of gradients, one member's operand can follow from another member.
  bool is_free_of_cycles() const {
    const int latest =
        std::max(dx ? dx->inputs[1].step->position : -1, dfilter ? dfilter->inputs[0].step->position : -1);
    return std::ranges::all_of(std::array{dx, dfilter, dbias},
                               [&](const Step* member) { return !member || member->position > latest; });
  }
  int size() const { return (dx != nullptr) + (dfilter != nullptr) + (dbias != nullptr); }

  Step* dx = nullptr;
  Step* dfilter = nullptr;
  Step* dbias = nullptr;
};

}  // namespace

void fuse_convolution_gradients(plan::Rewriter& rewriter) {
  if (!is_tunable(rewriter)) return;
  const Group group(*rewriter.step);
  const auto method = choose_method(convolution_of(*rewriter.step), false);

  Slots slots;
  std::vector<Value> inputs{rewriter.step->inputs[2]};
  const auto take = [&](Value input) {
    inputs.push_back(std::move(input));
    return static_cast<int>(inputs.size()) - 1;
  };
  const auto is_only_for = [&](int readers, std::string_view type) {
    const Step& source = *inputs[0].step;
    return source.type == type && source.use_counts[0] == readers &&
           source.outputs[0].shape == inputs[0].shape &&
           (type != "ReluGrad" || (source.op && source.inputs[0].shape == source.inputs[1].shape));
  };
  if (is_only_for(group.size(), "Unhalve")) {
    slots.winners = take(inputs[0].step->inputs[1]);
    inputs[0] = Value(inputs[0].step->inputs[0]);
  }
  if (is_only_for(slots.winners < 0 ? group.size() : 1, "ReluGrad")) {
    slots.gate = take(inputs[0].step->inputs[1]);
    inputs[0] = Value(inputs[0].step->inputs[0]);
  }
  if (group.dx) slots.filter = take(method->prepare_filter(rewriter, group.dx->inputs[1], false));
  if (group.dfilter) slots.x = take(group.dfilter->inputs[0]);

  std::vector<Step*> members;
  Infos outputs;
  for (const auto& [member, slot] :
       {std::pair{group.dx, &slots.dx}, {group.dfilter, &slots.dfilter}, {group.dbias, &slots.dbias}}) {
    if (!member) continue;
    *slot = static_cast<int>(members.size());
    members.push_back(member);
    outputs.push_back(member->outputs[0]);
  }
  Step& fused = rewriter.add(method->name() + "Gradients", inputs, outputs,
                             Backward(method, slots, inputs[0].shape).kernel());
  for (int index = 0; index < std::ssize(members); ++index)
    plan::Rewriter::replace(members[index]->output(), fused.output(index));
}

}  // namespace gradweave
