#include "compute/chain.h"

#include <array>
#include <utility>

#include "compute/isa.h"

namespace gradweave {
namespace {

/// A few operands of this many elements fit in the first-level cache.
constexpr int64_t block_elements = 768;

}  // namespace

Map Map::of(const OpContext& context) {
  const DType dtype = context.inputs.back().dtype;
  const std::string_view type = context.type;
  const std::string loop(type == "Add" || type == "BiasAdd" ? "AddV2" : type == "Select" ? "SelectV2" : type);
  const kernels::MapFunction function = type == "Cast"
                                            ? kernel_table().find_cast(dtype, context.outputs[0].dtype)
                                            : kernel_table().find_map(loop.c_str(), dtype);
  if (!function) fail("cannot compute {} from {}", context.outputs[0].dtype, dtype);
  return {function, type.starts_with("LeakyRelu") ? context.attrs.get("alpha", 0.2) : 0};
}

int MapChain::add_input(DType dtype, const Shape& from, const Shape& to) {
  element_sizes_.push_back(element_size(dtype));
  const int operand = static_cast<int>(element_sizes_.size()) - 1;
  inputs_.push_back({operand, StridedView::broadcast(dtype, from, to)});
  return operand;
}

int MapChain::add_map(const Map& map, const std::vector<int>& operands, DType result) {
  element_sizes_.push_back(element_size(result));
  links_.push_back({map, operands, static_cast<int>(element_sizes_.size()) - 1});
  return links_.back().result;
}

/// Gives each broadcast input and inner result room for a block, and returns the bytes that they need.
int64_t MapChain::assign_buffers() {
  const int64_t buffer_bytes = round_up(block_ * std::ranges::max(element_sizes_), 64);
  int64_t bytes = 0;
  buffer_offsets_.assign(element_sizes_.size(), 0);
  for (const Input& input : inputs_) {
    if (!input.view.is_contiguous())
      buffer_offsets_[input.operand] = std::exchange(bytes, bytes + buffer_bytes);
  }
  std::vector<int> last_readers(element_sizes_.size(), -1);
  for (const Link& link : links_) {
    for (const int operand : link.operands) last_readers[operand] = link.result;
  }
  std::vector<int64_t> free;
  for (const Link& link : std::span(links_).first(links_.size() - 1)) {
    if (free.empty()) free.push_back(std::exchange(bytes, bytes + buffer_bytes));
    buffer_offsets_[link.result] = free.back();
    free.pop_back();
    for (const Link& earlier : links_) {
      if (last_readers[earlier.result] == link.result) free.push_back(buffer_offsets_[earlier.result]);
    }
  }
  return bytes;
}

void MapChain::run(const Buffers& data, int64_t begin, int64_t end, std::byte* scratch) const {
  std::array<void*, most_operands> places;
  for (size_t operand = 0; operand < buffer_offsets_.size(); ++operand) {
    places[operand] = scratch + buffer_offsets_[operand];
  }
  const auto element = [&](void* tensor, int operand, int64_t index) {
    return static_cast<std::byte*>(tensor) + index * element_sizes_[operand];
  };
  for (int64_t first = begin; first < end; first += block_) {
    const int64_t count = std::min(block_, end - first);
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const auto& [operand, view] = inputs_[index];
      if (view.is_contiguous()) {
        places[operand] = element(data.inputs[index], operand, first);
      } else if (first == begin || block_ % view.period() != 0) {
        view.gather(data.inputs[index], places[operand], first, first + count);
      }
    }
    places[links_.back().result] = element(data.outputs[0], links_.back().result, first);
    for (const Link& link : links_) {
      std::array<const void*, 3> operands{};
      for (size_t index = 0; index < link.operands.size(); ++index)
        operands[index] = places[link.operands[index]];
      link.map.function(operands.data(), places[link.result], count, link.map.parameter);
    }
  }
}

Kernel MapChain::kernel() && {
  if (count_ == 0) return {[](const Buffers&) {}};
  // Blocks of whole periods let a bias or a scalar be laid out once for all blocks.
  int64_t period = 1;
  for (const Input& input : inputs_) {
    const int64_t own = input.view.period();
    if (!input.view.is_contiguous() && own <= 2 * block_elements) period = std::max(period, own);
  }
  block_ = std::min(count_, std::max<int64_t>(block_elements / period, 1) * period);
  const auto scratch_bytes = static_cast<size_t>(assign_buffers());
  const int64_t tasks = std::max<int64_t>(count_ * std::ssize(links_) / elements_per_task, 1);
  const int64_t grain = round_up(std::max(ceil_div(count_, tasks), 8 * block_), block_);
  const double flops = static_cast<double>(count_) * static_cast<double>(links_.size());
  return {[chain = std::move(*this), grain](const Buffers& data) {
            parallel_ranges(chain.count_, grain, [&](int64_t begin, int64_t end, int worker) {
              chain.run(data, begin, end, data.worker_scratch<std::byte>(worker));
            });
          },
          0, scratch_bytes, flops};
}

Kernel prepare_map(const OpContext& context) {
  const TensorInfo& output = context.outputs[0];
  MapChain chain(output.shape.size());
  std::vector<int> operands;
  for (const TensorInfo& input : context.inputs) {
    operands.push_back(chain.add_input(input.dtype, input.shape, output.shape));
  }
  chain.add_map(Map::of(context), operands, output.dtype);
  return std::move(chain).kernel();
}

}  // namespace gradweave
