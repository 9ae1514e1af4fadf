// Resizes one axis after the other. Places and weights follow from the shapes, so a plan folds them.
#include <utility>

#include "graph/onnx/lowerings/families.h"
#include "graph/onnx/lowerings/images/interpolation.h"

namespace gradweave::onnx {
namespace {

/// One axis, in float32 scalars.
struct Stretch {
  Output input;
  Output scale;
  /// The output's size before it is rounded.
  Output length;
  /// An int64.
  Output output;
  Output region_begin = {};
  Output region_end = {};
};

class Resizer {
 public:
  explicit Resizer(Call& c)
      : is_early_(c.type == "Upsample" || c.opset < 11),
        mode_(c.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        transformation_(
            is_early_ ? "asymmetric"
                      : c.choice("coordinate_transformation_mode",
                                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                  "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a_(c.real("cubic_coeff_a", -0.75)),
        outside_(c.real("extrapolation_value", 0)),
        excludes_outside_(c.flag("exclude_outside")),
        antialiases_(c.flag("antialias")) {}

  bool is_early() const { return is_early_; }
  bool crops() const { return transformation_ == "tf_crop_and_resize"; }

  Output operator()(const Output& x, int axis, const Stretch& stretch) const {
    const Output places = source_places(stretch), last = stretch.input - 1;
    const int trailing = rank_of(x) - 1 - axis;
    const auto pick = [&](const Output& chosen) {
      return gather(x, cast(clip_by_value(chosen, 0, last), DType::int64), axis);
    };
    Output result;
    if (mode_ == "nearest") {
      result = pick(rounded(places, stretch));
    } else {
      const int reach = mode_ == "cubic" ? 2 : 1;
      const Output shrink = antialiases_ ? minimum(stretch.scale, 1) : Operand(1).like(places);
      const Output radius = ceil(reach / shrink), column = expand_dims(places, 1);
      const Output neighbours = floor(column) + range(x.graph(), 1 - radius, radius + 1, 1, DType::float32);
      const Output distances = (neighbours - column) * shrink;
      Output weights = reach == 2 ? cubic_weight(distances, cubic_a_) : linear_weight(distances);
      if (excludes_outside_) weights = select(is_within(neighbours, last), weights, 0);
      if (excludes_outside_ || antialiases_) weights = weights / reduce_sum(weights, 1, {.keep_dims = true});
      const auto weighted = [&](const Output& chosen, const Output& factors) {
        const Output picked = pick(chosen);
        const Output real = is_floating(x.dtype()) ? picked : cast(picked, DType::float32);
        return real * with_trailing_axes(cast(factors, real.dtype()), trailing);
      };
      if (antialiases_) result = reduce_sum(weighted(neighbours, weights), axis + 1);
      for (int tap = 0; !antialiases_ && tap < 2 * reach; ++tap) {
        const Output term =
            weighted(strided_slice(neighbours, {{}, {.at = tap}}), strided_slice(weights, {{}, {.at = tap}}));
        result = result ? result + term : term;
      }
    }
    return crops() ? select(with_trailing_axes(is_within(places, last), trailing), result, outside_) : result;
  }

 private:
  Output source_places(const Stretch& s) const {
    const Output x = cast(count_to(s.output), DType::float32), last = s.input - 1;
    const Output gaps = cast(s.output, DType::float32) - 1, is_one = equal(gaps, 0);
    if (transformation_ == "asymmetric") return x / s.scale;
    if (transformation_ == "tf_half_pixel_for_nn") return (x + 0.5) / s.scale;
    if (transformation_ == "align_corners") return select(is_one, 0, x * last / gaps);
    if (crops()) {
      const Output extent = (s.region_end - s.region_begin) * last;
      return s.region_begin * last + select(is_one, extent / 2, x * extent / gaps);
    }
    Output centred = (x + 0.5) / s.scale - 0.5;
    if (transformation_ == "pytorch_half_pixel") return select(is_one, 0, centred);
    if (transformation_ == "half_pixel") return centred;
    return centred + s.input / 2 * (1 - cast(s.output, DType::float32) / s.length);
  }

  Output rounded(const Output& places, const Stretch& stretch) const {
    if (is_early_) return select(less(stretch.scale, 1), ceil(places), floor(places));
    if (rounding_ == "round_prefer_floor") return ceil(places - 0.5);
    return rounding_ == "round_prefer_ceil" ? floor(places + 0.5)
           : rounding_ == "floor"           ? floor(places)
                                            : ceil(places);
  }

  bool is_early_;
  std::string mode_;
  std::string transformation_;
  std::string rounding_;
  double cubic_a_;
  double outside_;
  bool excludes_outside_;
  bool antialiases_;
};

/// Worked out at once if it can be, so that the result's shape is known.
Output scaled_size(const Output& size, const Output& scale) {
  const std::optional<double> from = known_number(size), factor = known_number(scale);
  if (!from || !factor) return cast(cast(size, DType::float32) * scale, DType::int64);
  return constant(size.graph(),
                  Tensor::scalar(static_cast<float>(*from) * static_cast<float>(*factor)).cast(DType::int64));
}

Results resize(Call& c) {
  Output x = c[0];
  const Resizer resizer(c);
  const auto given = [&](size_t input) {
    return c.has(input) && c[input].shape().size() != 0 ? c[input] : Output();
  };
  Output scales = given(resizer.is_early() ? 1 : 2);
  if (c.has_attr("scales")) {
    const auto listed = c.attr<std::vector<double>>("scales");
    scales = constant(c.graph, Tensor::of({listed.size()}, listed).cast(DType::float32));
  }
  const Output sizes = given(3);
  if (!scales && !sizes) fail("it has neither scales nor sizes");
  if (!x.shape().has_rank() && !c.has_attr("axes"))
    x = ensure_shape(x, Shape::of_rank(known_size(sizes ? sizes : scales, 0)));
  const Dims axes = c.attr("axes", count_from(0, rank_of(x)));
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto entry = [&](const Output& list, size_t place) {
    const Tensor values = list.known_value();
    return values && std::cmp_less(place, values.size())
               ? constant(c.graph, values.reshape({any}).rows(place, place + 1).reshape({}))
               : strided_slice(list, {{.at = place}});
  };
  const auto real = [](const Output& number) { return cast(number, DType::float32); };
  Output common;
  if (sizes && policy != "stretch") {
    const Output ratios =
        real(sizes) / real(gather(sizes_of(x), from_end(wholes(c.graph, axes), whole(c.graph, rank_of(x)))));
    common = policy == "not_larger" ? reduce_min(ratios) : reduce_max(ratios);
  }

  // The last axis first, while there are fewer of its short rows.
  for (size_t place = axes.size(); place-- > 0;) {
    const int axis = axis_in(axes[place], rank_of(x));
    const Output size = size_at(x, axis);
    Stretch stretch{real(size)};
    if (sizes && !common) {
      stretch.output = entry(sizes, place);
      stretch.length = real(stretch.output);
      stretch.scale = stretch.length / stretch.input;
    } else {
      stretch.scale = common ? common : entry(scales, place);
      stretch.length = stretch.input * stretch.scale;
      stretch.output = common ? cast(stretch.length + 0.5, DType::int64) : scaled_size(size, stretch.scale);
    }
    if (resizer.crops()) {
      stretch.region_begin = real(entry(c[1], place));
      stretch.region_end = real(entry(c[1], axes.size() + place));
    } else if (known_number(stretch.scale) == 1 ||
               (sizes && known(size) && known(size) == known(stretch.output))) {
      continue;
    } else if (axis == 0 && axes.size() > 2 && sizes && !(known(size) && known(stretch.output))) {
      // Exporters spell the batch's size out. A run in which it is another one fails here.
      x = shaped(x, Outputs{stretch.output} + dims_of(x, 1));
      continue;
    }
    x = resizer(x, axis, stretch);
  }
  return cast(x, c[0].dtype());
}

}  // namespace

Family resize_lowerings() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace gradweave::onnx
