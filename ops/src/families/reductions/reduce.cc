// Sums, means, products and extremes over any axes.
#include "compute/isa.h"
#include "compute/reduction.h"
#include "families/families.h"

namespace gradweave {
namespace {

Dims resolve_axes(Dims axes, int rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Infos infer_reduction(const OpContext& context) {
  const Shape& shape = context.shape(0);
  const bool keeps = context.attrs.get("keep_dims", false);
  if (context.shape(1).rank() > 1) fail("the axes must be a vector, not of shape {}", context.shape(1));
  const std::optional<Dims> given = context.integers(1);
  if (!shape.has_rank()) return {{context.dtype(0)}};
  if (!given) return {{context.dtype(0), keeps ? Shape::of_rank(shape.rank()) : Shape::unknown()}};

  const Dims axes = resolve_axes(*given, shape.rank());
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (keeps || !is_reduced) dims.push_back(is_reduced ? 1 : shape[axis]);
  }
  return {{context.dtype(0), Shape(dims)}};
}

Dims reduced_axes(const OpContext& context) {
  return resolve_axes(*context.integers(1), context.shape(0).rank());
}

Kernel prepare_reduction(const OpContext& context) {
  return reduction_kernel(std::string(context.type), context.inputs[0], reduced_axes(context));
}

Kernel prepare_mean(const OpContext& context) {
  const int64_t results = context.outputs[0].shape.size();
  if (context.dtype(0) == DType::uint8) fail("a sum of uint8 would overflow; cast it first");
  if (!is_floating(context.dtype(0)))
    return integer_mean_kernel(context.inputs[0], reduced_axes(context), results);
  Kernel kernel = reduction_kernel("Sum", context.inputs[0], reduced_axes(context));
  const int64_t terms = results == 0 ? 0 : context.shape(0).size() / results;
  return for_real(context.dtype(0), [&]<class T>(T) {
    kernel.run = [sum = std::move(kernel.run), results, terms](const Buffers& data) {
      sum(data);
      for (T& mean : std::span(data.out<T>(), results)) mean /= static_cast<T>(terms);
    };
    return kernel;
  });
}

Output reduce_like(Context c, std::string_view type, const Output& x) {
  return make(type, {x, c.input(1)}, {{"keep_dims", true}});
}

/// A tensor of the output's shape, with the reduced axes put back so that it broadcasts against the input.
Output with_kept_axes(Context c, const Output& reduced) {
  if (c.node.attrs().get("keep_dims", false) || c.output().shape().rank() == 0) return reduced;
  return reshape(reduced, shape_of(reduce_like(c, "Sum", c.input(0))));
}

Output spread(Context c, const Output& gradient) {
  return broadcast_to(with_kept_axes(c, gradient), shape_of(c.input(0)));
}

Output mean_gradient(Context c) {
  const Output results = cast(element_count(c.output()), c.output().dtype());
  return spread(c, c.gradient() * (results / cast(element_count(c.input(0)), results.dtype())));
}

Output max_or_min_gradient(Context c) {
  const Output winners = cast(equal(c.input(0), with_kept_axes(c, c.output())), c.output().dtype());
  return winners * (with_kept_axes(c, c.gradient()) / reduce_like(c, "Sum", winners));
}

/// The product of the other elements, without dividing by a zero. One axis at a time, that is the product
/// of those before and those after.
Output prod_gradient(Context c) {
  Output factor = with_kept_axes(c, c.gradient());
  Output x = c.input(0);
  for (const int64_t axis : resolve_axes(known_integers(c.input(1)), known_rank(x))) {
    const Output along = integer(x.graph(), axis);
    for (const bool reverse : {false, true}) {
      factor = factor * make("Cumprod", {x, along}, {{"exclusive", true}, {"reverse", reverse}});
    }
    x = reduce_prod(x, static_cast<int>(axis), {.keep_dims = true});
  }
  return broadcast_to(factor, shape_of(c.input(0)));
}

constexpr OpDef reduction(std::string_view type, std::string_view inputs, Output (*gradient)(Context),
                          Kernel (*prepare)(const OpContext&) = prepare_reduction) {
  return {.type = type, .inputs = inputs, .infer = infer_reduction, .prepare = prepare, .gradient = gradient};
}

constexpr std::string_view of_numbers = "T:number, const Tidx:index";

Output reduce(std::string_view type, const Output& x, const Axes& axes, ReduceOptions options,
              std::string_view name) {
  const Graph graph = x.graph();
  const Output listed = axes.list()            ? integers(graph, *axes.list())
                        : x.shape().has_rank() ? integers(graph, first_axes(x.shape().rank()))
                                               : range(graph, 0, make("Rank", {x}));
  return make(type, {x, listed}, {{"keep_dims", options.keep_dims}}, name);
}

}  // namespace

Family reduction_ops() {
  static constexpr OpDef ops[] = {
      reduction("Sum", of_numbers, [](Context c) { return spread(c, c.gradient()); }),
      reduction("Mean", of_numbers, mean_gradient, prepare_mean),
      reduction("Prod", of_numbers, prod_gradient),
      reduction("Max", of_numbers, max_or_min_gradient),
      reduction("Min", of_numbers, max_or_min_gradient),
      reduction("All", "bool, const Tidx:index", not_differentiable),
      reduction("Any", "bool, const Tidx:index", not_differentiable),
      {.type = "L2Loss",
       .inputs = "T:float",
       .infer = [](const OpContext& context) -> Infos {
         return {{context.dtype(0), Shape{}}};
       },
       .prepare = prepare_l2_loss,
       .gradient = [](Context c) { return c.input(0) * c.gradient(); }},
  };
  return ops;
}

using Name = std::string_view;
Output reduce_sum(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Sum", x, axes, options, name);
}
Output reduce_mean(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Mean", x, axes, options, name);
}
Output reduce_prod(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Prod", x, axes, options, name);
}
Output reduce_max(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Max", x, axes, options, name);
}
Output reduce_min(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Min", x, axes, options, name);
}
Output reduce_all(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("All", x, axes, options, name);
}
Output reduce_any(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  return reduce("Any", x, axes, options, name);
}

Moments moments(const Output& x, const Axes& axes, ReduceOptions options, Name name) {
  const Scope scope = x.graph().scope(name.empty() ? "moments" : name);
  const Output mean = reduce_mean(x, axes, {.keep_dims = true}, "mean");
  const Output variance = reduce_mean(squared_difference(x, mean), axes, options, "variance");
  return {options.keep_dims ? mean : reshape(mean, shape_of(variance)), variance};
}

}  // namespace gradweave
