// Ops that pick or add up rows by index.
#include <cstring>

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "families/arrays/pieces.h"
#include "families/axes.h"
#include "families/families.h"
#include "support/numbers.h"

namespace gradweave {
namespace {

Infos infer_gather(const OpContext& context) {
  if (context.attrs.get<int64_t>("batch_dims", 0) != 0) fail("batch_dims must be 0");
  const Shape& source = context.shape(0);
  const Shape& indices = context.shape(1);
  require_least_rank(source, 1, "the source");
  const std::optional<int64_t> given = scalar_integer(context, 2, "the axis");
  if (!source.has_rank() || !indices.has_rank()) return {{context.dtype(0)}};
  if (!given) return {{context.dtype(0), Shape::of_rank(source.rank() - 1 + indices.rank())}};
  Dims dims = source.dims();
  dims.insert(dims.erase(dims.begin() + resolve_axis(*given, source.rank())), indices.dims().begin(),
              indices.dims().end());
  return {{context.dtype(0), Shape(dims)}};
}

Kernel prepare_gather(const OpContext& context) {
  const AroundAxis axis(context.shape(0),
                        resolve_axis(*scalar_integer(context, 2, "the axis"), context.shape(0).rank()));
  return {[axis, count = context.shape(1).size(), dtype = context.dtype(1),
           row_bytes = axis.inner * element_size(context.dtype(0))](const Buffers& data) {
    const Indices indices(dtype, data.inputs[1]);
    indices.check(count, axis.length, "index");
    if (row_bytes == 0) return;
    parallel_ranges(axis.outer * count, ceil_div(elements_per_task, axis.inner),
                    [&](int64_t begin, int64_t end, int) {
                      for (int64_t row = begin; row < end; ++row) {
                        const int64_t source = row / count * axis.length + indices[row % count];
                        std::memcpy(data.out<std::byte>() + row * row_bytes,
                                    data.in<std::byte>(0) + source * row_bytes, row_bytes);
                      }
                    });
  }};
}

/// The order that swaps the first `first` axes with the `second` that follow them.
Dims swap_blocks(int rank, int first, int second) {
  Dims order = first_axes(rank);
  std::rotate(order.begin(), order.begin() + first, order.begin() + first + second);
  return order;
}

/// Along axis 0 this is one UnsortedSegmentSum, which the planner can apply to a variable row by row.
Output gather_gradient(Context c) {
  const Output source = c.input(0);
  const int64_t given = known_integers(c.input(2))[0];
  const int axis = given == 0 ? 0 : resolve_axis(given, known_rank(source));
  if (axis == 0) return segment_sum(c.gradient(), c.input(1), dim(source, 0));
  const Output indexed_first =
      transpose(c.gradient(), swap_blocks(known_rank(c.output()), axis, known_rank(c.input(1))));
  return transpose(segment_sum(indexed_first, c.input(1), dim(source, axis)),
                   swap_blocks(known_rank(source), 1, axis));
}

/// The shape of one row of `rows`, whose leading axes must be those of `indices`.
Shape row_shape(const Shape& rows, const Shape& indices) {
  if (!rows.has_rank() || !indices.has_rank()) return Shape::unknown();
  const auto split = rows.dims().begin() + std::min(rows.rank(), indices.rank());
  if (!indices.is_compatible_with(Shape(Dims(rows.dims().begin(), split)))) {
    fail("the shape {} does not begin with that of the indices, {}", rows, indices);
  }
  return Shape(Dims(split, rows.dims().end()));
}

Infos infer_segment_sum(const OpContext& context) {
  const std::optional<int64_t> count = scalar_integer(context, 2, "the number of segments");
  if (count && *count < 0) fail("the number of segments cannot be negative: {}", *count);
  const Shape row = row_shape(context.shape(0), context.shape(1));
  return {{context.dtype(0), with_new_axis(row, 0, count.value_or(any))}};
}

Kernel prepare_segment_sum(const OpContext& context) {
  const AroundAxis sums(context.outputs[0].shape, 0);
  return {[sums, count = context.shape(1).size(), dtype = context.dtype(1),
           row_bytes = sums.inner * element_size(context.dtype(0)),
           add = kernel_table().find_map("AddV2", context.dtype(0))](const Buffers& data) {
    const Indices segments(dtype, data.inputs[1]);
    segments.check(count, sums.length, "segment", std::numeric_limits<int64_t>::min());
    zero_bytes(data.outputs[0], sums.length * row_bytes);
    for (int64_t row = 0; row < count; ++row) {
      if (segments[row] < 0) continue;
      std::byte* sum = data.out<std::byte>() + segments[row] * row_bytes;
      const void* operands[] = {sum, data.in<std::byte>(0) + row * row_bytes};
      add(operands, sum, sums.inner, 0);
    }
  }};
}

/// Dropped rows read a row of zeros that is put in front.
Output segment_sum_gradient(Context c) {
  const Output zero_row = zeros_like(reduce_sum(c.gradient(), 0, {.keep_dims = true}));
  return gather(concat({zero_row, c.gradient()}, 0), maximum(c.input(1), -1) + 1);
}

/// The first half of the inputs are indices, and the second half their rows. Later rows overwrite earlier.
Infos infer_stitch(const OpContext& context) {
  const auto parts = static_cast<size_t>(context.attrs.get<int64_t>("N"));
  if (parts == 0 || context.inputs.size() / 2 != parts || context.inputs.size() % 2 != 0) {
    fail("needs N index tensors and N data tensors");
  }
  Shape row = Shape::unknown();
  int64_t count = 0;
  for (size_t part = 0; part < parts; ++part) {
    if (context.dtype(part) != DType::int32 || context.dtype(parts + part) != context.dtype(parts)) {
      fail("needs int32 indices, and data of one dtype");
    }
    row = merged(row, row_shape(context.shape(parts + part), context.shape(part)), "the rows");
    const std::optional<Dims> indices = context.integers(part);
    if (!indices || count == any) count = any;
    for (const int64_t index : count == any ? Dims() : *indices) count = std::max(count, index + 1);
  }
  return {{context.dtype(parts), with_new_axis(row, 0, count)}};
}

Kernel prepare_stitch(const OpContext& context) {
  const AroundAxis whole(context.outputs[0].shape, 0);
  Dims counts;
  for (const TensorInfo& indices : context.inputs.first(context.inputs.size() / 2))
    counts.push_back(indices.shape.size());
  return {
      [whole, counts, row_bytes = whole.inner * element_size(context.outputs[0].dtype)](const Buffers& data) {
        zero_bytes(data.outputs[0], whole.length * row_bytes);
        for (size_t part = 0; part < counts.size(); ++part) {
          const Indices indices(DType::int32, data.inputs[part]);
          indices.check(counts[part], whole.length, "index");
          for (int64_t row = 0; row < counts[part]; ++row) {
            std::copy_n(data.in<std::byte>(counts.size() + part) + row * row_bytes, row_bytes,
                        data.out<std::byte>() + indices[row] * row_bytes);
          }
        }
      }};
}

Infos infer_scatter_pieces(const OpContext& context) {
  const Shape whole = context.spelled_shape(2);
  merged(pieces_shape(whole, context.shape(0)), context.shape(1), "the indexed pieces and their values");
  return {{context.dtype(1), whole}};
}

/// GatherNd copies the pieces out, and ScatterNd adds them up in a tensor of zeros.
Kernel prepare_pieces(const OpContext& context) {
  const bool gathers = context.type == "GatherNd";
  const Pieces pieces(gathers ? context.shape(0) : context.outputs[0].shape, context.inputs[gathers ? 1 : 0]);
  const DType dtype = context.outputs[0].dtype;
  return {
      [=, size = element_size(dtype), add = kernel_table().find_map("AddV2", dtype)](const Buffers& data) {
        if (!gathers) zero_bytes(data.outputs[0], pieces.whole.size() * size);
        const int64_t bytes = pieces.length * size;
        for (int64_t piece = 0; piece < pieces.count; ++piece) {
          const int64_t start = pieces.start_of(piece, data.inputs[gathers ? 1 : 0]) * size;
          if (gathers) {
            std::copy_n(data.in<std::byte>(0) + start, bytes, data.out<std::byte>() + piece * bytes);
          } else {
            const void* operands[] = {data.out<std::byte>() + start, data.in<std::byte>(1) + piece * bytes};
            add(operands, data.out<std::byte>() + start, pieces.length, 0);
          }
        }
      }};
}

Output gather_pieces_gradient(Context c) {
  return make("ScatterNd", {c.input(1), c.gradient(), cast(shape_of(c.input(0)), c.input(1).dtype())});
}

Output as_index(const Output& indices) {
  return indices.dtype() == DType::uint8 ? cast(indices, DType::int32) : indices;
}

}  // namespace

Family gathering_ops() {
  static constexpr OpDef ops[] = {
      {.type = "GatherNd",
       .inputs = "Tparams, Tindices:index",
       .infer = [](const OpContext& context) -> Infos {
         return {{context.dtype(0), pieces_shape(context.shape(0), context.shape(1))}};
       },
       .prepare = prepare_pieces,
       .gradient = gather_pieces_gradient,
       .can_fail = true},
      {.type = "ScatterNd",
       .inputs = "Tindices:index, T:number, const Tindices",
       .infer = infer_scatter_pieces,
       .prepare = prepare_pieces,
       .gradient =
           [](Context c) {
             return make("GatherNd", {c.gradient(), c.input(0)});
           },
       .can_fail = true},
      {.type = "GatherV2",
       .inputs = "Tparams, Tindices:index, const Taxis:index",
       .infer = infer_gather,
       .prepare = prepare_gather,
       .gradient = gather_gradient,
       .kind = OpKind::rearranges,
       .can_fail = true},
      {.type = "UnsortedSegmentSum",
       .inputs = "T:number, Tindices:index, const Tnumsegments:index",
       .infer = infer_segment_sum,
       .prepare = prepare_segment_sum,
       .gradient = segment_sum_gradient,
       .can_fail = true},
      {.type = "DynamicStitch",
       .inputs = "*",
       .infer = infer_stitch,
       .prepare = prepare_stitch,
       .gradient =
           [](Context c) { return gather(c.gradient(), c.input(c.wanted - c.node.input_count() / 2)); }},
  };
  return ops;
}

Output gather(const Output& x, const Output& indices, int axis, std::string_view name) {
  return make("GatherV2", {x, as_index(indices), integer(x.graph(), axis)}, {}, name);
}

Output embedding_lookup(const Output& table, const Output& ids, std::string_view name) {
  return gather(table, ids, 0, name.empty() ? "embedding_lookup" : name);
}

Output segment_sum(const Output& x, const Output& segments, const Operand& segment_count,
                   std::string_view name) {
  return make("UnsortedSegmentSum", {x, as_index(segments), segment_count.in(x.graph(), DType::int32)}, {},
              name);
}

}  // namespace gradweave
