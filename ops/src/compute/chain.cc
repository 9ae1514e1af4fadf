#include "compute/chain.h"

#include <bit>
#include <cstring>
#include <utility>

#include "compute/isa.h"
#include "compute/reduction.h"

namespace gradweave {
namespace {
/// A few operands of this many elements fit in the first-level cache.
constexpr int64_t block_elements = 768;
/// Smaller tensors are in the cache anyway.
constexpr int64_t least_prefetched_elements = 64 * 1024;

constexpr int dtype_codes = 256;

/// For the types that tensors only store. `both` holds the two types' numbers.
void cast_stored_types(const void* const* inputs, void* output, int64_t count, double both) {
  const auto code = static_cast<int>(both);
  convert_elements(DType{code / dtype_codes}, inputs[0], DType{code % dtype_codes}, output, count);
}

}  // namespace

Map Map::of(std::string_view type, const Attrs& attrs, DType dtype, DType result) {
  const std::string loop(type == "Add" || type == "BiasAdd" ? "AddV2" : type == "Select" ? "SelectV2" : type);
  const kernels::MapFunction function =
      type == "Cast" ? kernel_table().find_cast(dtype, result) : kernel_table().find_map(loop.c_str(), dtype);
  if (!function && type == "Cast" && dtype != DType::string && result != DType::string)
    return {cast_stored_types,
            static_cast<double>(static_cast<int>(dtype) * dtype_codes + static_cast<int>(result))};
  if (!function) fail("cannot compute {} from {}", result, dtype);
  return {function, type.starts_with("LeakyRelu") ? attrs.get("alpha", 0.2) : 0};
}

MapChain::MapChain(int64_t element_count, int64_t width) : count_(element_count), width_(width) {
  // Room for a layer norm.
  operands_.reserve(24);
  inputs_.reserve(8);
  links_.reserve(14);
}

int MapChain::add_operand(DType dtype, bool is_per_row) {
  operands_.push_back({dtype, static_cast<uint8_t>(element_size(dtype)), is_per_row});
  return static_cast<int>(operands_.size()) - 1;
}

int MapChain::add_input(DType dtype, StridedView view) {
  const int operand = add_operand(dtype, view.size() != count_);
  const bool is_direct = view.is_contiguous();
  inputs_.push_back({operand, static_cast<int>(inputs_.size()), std::move(view), is_direct});
  return operand;
}

int MapChain::add_link(Link link, DType dtype, bool is_per_row) {
  for (const Link& known : links_) {
    if (known.kind == link.kind && known.loop == link.loop && known.rows == link.rows &&
        known.operands == link.operands && operands_[known.result].dtype == dtype) {
      return known.result;
    }
  }
  for (const int operand : link.operands) {
    int& last = operands_[operand].last_reader;
    last = std::max(last, static_cast<int>(links_.size()));
  }
  link.result = add_operand(dtype, is_per_row);
  return links_.emplace_back(link).result;
}

int MapChain::add_map(const Map& map, std::span<const int> operands, DType result) {
  Link link{.kind = Link::map, .loop = map};
  link.operands.fill(operands[0]);
  std::ranges::copy(operands, link.operands.begin());
  return add_link(link, result, operands_[operands[0]].is_per_row);
}

int MapChain::add_row_reduction(const char* op, int operand) {
  const DType dtype = operands_[operand].dtype;
  return add_link({.kind = Link::by_rows,
                   .rows = kernel_table().find_reduction(op, dtype).rows,
                   .operands = {operand, operand, operand}},
                  dtype, true);
}

int MapChain::add_spread(int operand) {
  const DType dtype = operands_[operand].dtype;
  return add_link({.kind = Link::by_rows,
                   .rows = kernel_table().find_spread(dtype),
                   .operands = {operand, operand, operand}},
                  dtype, false);
}

void MapChain::add_column_sums(int operand, int output) {
  const DType dtype = operands_[operand].dtype;
  const int sums = add_link({.kind = Link::column_sum,
                             .loop = {kernel_table().find_map("AddV2", dtype)},
                             .operands = {operand, operand, operand}},
                            dtype, false);
  column_sums_.push_back({sums, output, kernel_table().find_reduction("Sum", dtype)});
}

int MapChain::producer_of(int operand) const {
  const auto link = std::ranges::find(links_, operand, &Link::result);
  return link == links_.end() ? -1 : static_cast<int>(link - links_.begin());
}

void MapChain::add_output(int operand, int output, StridedView view) {
  const bool is_direct = view.is_contiguous() && producer_of(operand) >= 0 &&
                         std::ranges::count(outputs_, operand, &Port::operand) == 0;
  if (!is_direct) operands_[operand].last_reader = std::numeric_limits<int>::max();
  outputs_.push_back({operand, output, std::move(view), is_direct});
}

std::vector<std::pair<int, int>> MapChain::in_place() const {
  std::vector<std::pair<int, int>> pairs;
  const auto is_whole = [&](const Port& port) {
    return port.is_direct && port.view.offset() == 0 && !operands_[port.operand].is_per_row;
  };
  for (const Port& output : outputs_) {
    if (!is_whole(output) || std::ranges::count(outputs_, output.slot, &Port::slot) > 1) continue;
    for (const Port& input : inputs_) {
      if (is_whole(input) && operands_[input.operand].last_reader <= producer_of(output.operand))
        pairs.emplace_back(output.slot, input.slot);
    }
  }
  return pairs;
}

/// The scratch begins with each operand's address. Returns its size.
int64_t MapChain::assign_buffers() {
  const int64_t buffer_bytes =
      round_up(block_ * std::ranges::max(operands_, {}, &Operand::element_size).element_size, 64);
  int64_t bytes = round_up(std::ssize(operands_) * static_cast<int64_t>(sizeof(void*)), 64);
  const auto fresh = [&] { return std::exchange(bytes, bytes + buffer_bytes); };
  for (const Port& input : inputs_) {
    if (!input.is_direct) operands_[input.operand].buffer = fresh();
  }
  SmallVector<int64_t, 16> free;
  SmallVector<int, 16> holders;
  for (int place = 0; place < std::ssize(links_); ++place) {
    const Link& link = links_[place];
    const auto release = [&](int readers_done) {
      size_t still_held = 0;
      for (const int holder : holders) {
        if (operands_[holder].last_reader > readers_done) {
          holders[still_held++] = holder;
        } else {
          free.push_back(operands_[holder].buffer);
        }
      }
      holders.resize(still_held);
    };
    // A map may write over an operand of its own type.
    const auto has_result_type = [&](int operand) {
      return operands_[operand].dtype == operands_[link.result].dtype;
    };
    release(link.kind == Link::map && std::ranges::all_of(link.operands, has_result_type) ? place
                                                                                          : place - 1);
    const auto is_written_directly = [&](const Port& port) {
      return port.operand == link.result && port.is_direct;
    };
    if (std::ranges::any_of(outputs_, is_written_directly)) continue;
    if (link.kind == Link::column_sum) {
      operands_[link.result].buffer = fresh();
      continue;
    }
    if (free.empty()) free.push_back(fresh());
    operands_[link.result].buffer = free.pop_back();
    holders.push_back(link.result);
  }
  return bytes;
}

size_t MapChain::finish() {
  // Blocks of whole periods let a bias or a scalar be laid out once for all blocks.
  int64_t period = width_;
  for (const Port& input : inputs_) {
    const int64_t own = input.view.period() * (operands_[input.operand].is_per_row ? width_ : 1);
    if (!input.is_direct && own <= 2 * block_elements && own % width_ == 0) period = std::max(period, own);
  }
  block_ = std::min(count_, std::max<int64_t>(block_elements / period, 1) * period);
  for (Port& input : inputs_)
    input.repeats = block_ / (operands_[input.operand].is_per_row ? width_ : 1) % input.view.period() == 0;
  if (count_ >= least_prefetched_elements && links_.size() > 1) {
    look_ahead_ = round_up(ceil_div(block_ * static_cast<int64_t>(sizeof(float)), std::ssize(links_)), 64);
    for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
      for (const Port& port : *ports) {
        const Operand& operand = operands_[port.operand];
        if (port.is_direct && !operand.is_per_row && operand.dtype == DType::float32)
          streams_.push_back(port.operand);
      }
    }
  }
  return assign_buffers();
}

void MapChain::run(std::span<void* const> inputs, std::span<void* const> outputs, int64_t origin,
                   int64_t begin, int64_t end, std::byte* scratch) const {
  void** const places = reinterpret_cast<void**>(scratch);
  for (size_t operand = 0; operand < operands_.size(); ++operand)
    places[operand] = scratch + operands_[operand].buffer;
  for (const ColumnSums& sums : column_sums_)
    std::memset(places[sums.operand], 0, block_ * operands_[sums.operand].element_size);

  // Both are indexed by `is_per_row`.
  const std::array<int64_t, 2> block{block_, block_ / width_};
  const std::array<int64_t, 2> origins{origin, origin / width_};
  for (std::array first{begin, begin / width_}; first[0] < end;
       first = {first[0] + block[0], first[1] + block[1]}) {
    const std::array count =
        first[0] + block_ <= end ? block : std::array{end - first[0], end / width_ - first[1]};
    const auto element = [&](void* tensor, const Port& port, int64_t index) {
      return static_cast<std::byte*>(tensor) +
             (port.view.offset() + index) * operands_[port.operand].element_size;
    };
    for (const Port& port : inputs_) {
      const bool kind = operands_[port.operand].is_per_row;
      if (port.is_direct) {
        places[port.operand] = element(inputs[port.slot], port, first[kind]);
      } else if (first[0] == begin || !port.repeats) {
        port.view.gather(inputs[port.slot], places[port.operand], first[kind], first[kind] + count[kind]);
      }
    }
    for (const Port& port : outputs_) {
      const bool kind = operands_[port.operand].is_per_row;
      if (port.is_direct)
        places[port.operand] = element(outputs[port.slot], port, first[kind] - origins[kind]);
    }
    for (int64_t ahead = 0; const Link& link : links_) {
      // Only the first link would wait for memory, and the processor would meanwhile fetch nothing for the
      // others.
      for (const int operand : streams_) {
        const std::byte* next = static_cast<std::byte*>(places[operand]) + block_ * sizeof(float) + ahead;
        for (int64_t line = 0; line < look_ahead_; line += 64) __builtin_prefetch(next + line, 0, 2);
      }
      ahead += look_ahead_;
      void* const result = places[link.result];
      std::array<const void*, 3> operands{places[link.operands[0]], places[link.operands[1]],
                                          places[link.operands[2]]};
      switch (link.kind) {
        case Link::column_sum: operands[1] = result; [[fallthrough]];
        case Link::map:
          link.loop.function(operands.data(), result, count[operands_[link.result].is_per_row],
                             link.loop.parameter);
          break;
        case Link::by_rows: link.rows(operands[0], result, count[1], width_); break;
      }
    }
    for (const Port& port : outputs_) {
      const bool kind = operands_[port.operand].is_per_row;
      const int64_t place = first[kind] - origins[kind];
      if (!port.is_direct)
        port.view.scatter(places[port.operand], outputs[port.slot], place, place + count[kind]);
    }
  }
}

Kernel MapChain::kernel() && {
  if (count_ == 0) return {[](const Buffers&) {}};
  const size_t scratch_bytes = finish();
  const int64_t links = std::max<int64_t>(std::ssize(links_), 1);
  const int64_t tasks = std::max<int64_t>(count_ * links / elements_per_task, 1);
  // A task lays out what is broadcast and adds up its column sums, which takes many blocks to repay.
  constexpr int64_t least_blocks = 4;
  constexpr int64_t most_tasks = 32;
  // Sums of more blocks than this would drift.
  constexpr int64_t most_blocks = 256;
  const int64_t blocks = ceil_div(count_, block_);
  const auto even_tasks =
      std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(tasks, blocks / least_blocks), 1, most_tasks));
  const int64_t grain = std::min(ceil_div(blocks, static_cast<int64_t>(even_tasks)), most_blocks) * block_;
  const int64_t parts = ceil_div(count_, grain);
  const int64_t part_bytes = width_ * static_cast<int64_t>(sizeof(double));
  const auto parts_bytes = static_cast<size_t>(std::ssize(column_sums_) * parts * part_bytes);
  const double flops = static_cast<double>(count_) * static_cast<double>(links_.size());
  // A copy has no room to spare, which counts where a session keeps many plans.
  return {[chain = *this, grain, parts, part_bytes](const Buffers& data) {
            const int64_t width = chain.width_;
            const auto parts_of = [&](const ColumnSums& sums) {
              return data.scratch<std::byte>() + (&sums - chain.column_sums_.data()) * parts * part_bytes;
            };
            parallel_ranges(chain.count_, grain, [&](int64_t begin, int64_t end, int worker) {
              auto* scratch = data.worker_scratch<std::byte>(worker);
              chain.run(data.inputs, data.outputs, 0, begin, end, scratch);
              for (const ColumnSums& sums : chain.column_sums_) {
                const Operand& blocks = chain.operands_[sums.operand];
                sums.reduce.columns(scratch + blocks.buffer,
                                    parts_of(sums) + begin / grain * width * blocks.element_size,
                                    chain.block_ / width, width, width);
              }
            });
            for (const ColumnSums& sums : chain.column_sums_)
              sum_parts(chain.operands_[sums.operand].dtype, parts_of(sums), data.outputs[sums.output], parts,
                        width);
          },
          parts_bytes, scratch_bytes, flops};
}

Kernel prepare_map(const OpContext& context) {
  const TensorInfo& output = context.outputs[0];
  MapChain chain(output.shape.size());
  std::vector<int> operands;
  for (const TensorInfo& input : context.inputs) {
    operands.push_back(
        chain.add_input(input.dtype, StridedView::broadcast(input.dtype, input.shape, output.shape)));
  }
  const Map map = Map::of(context.type, context.attrs, context.inputs.back().dtype, output.dtype);
  chain.add_output(chain.add_map(map, operands, output.dtype), 0,
                   StridedView::whole(output.dtype, output.shape.size()));
  return std::move(chain).kernel();
}

}  // namespace gradweave
