#include "support/window.h"

namespace gradweave {
namespace {

/// Keeps every product of two window numbers far from overflow.
constexpr int64_t largest_window_number = 1 << 30;

void check_number(std::string_view what, int64_t number, int64_t least) {
  if (number < least || number > largest_window_number) {
    fail("{} must be from {} to {}, not {}", what, least, largest_window_number, number);
  }
}

Size2D read_pair(const Attrs& attrs, std::string_view name, const Dims& given) {
  const Dims values = attrs.get(name, given);
  if (values.size() != 4 || values[0] != 1 || values[3] != 1) {
    fail("{} must be [1, height, width, 1], not {}", name, list_text(values));
  }
  check_number(name, values[1], 1);
  check_number(name, values[2], 1);
  return {values[1], values[2]};
}

kernels::WindowAxis read_axis(const Attrs& attrs, int axis, int64_t input, int64_t size, int64_t stride,
                              int64_t dilation) {
  const auto& padding = attrs.get<std::string>("padding");
  int64_t before = 0;
  int64_t after = 0;
  if (padding == "EXPLICIT") {
    const auto& listed = attrs.get<Dims>("explicit_paddings");
    if (listed.size() != 8 || (listed[0] | listed[1] | listed[6] | listed[7]) != 0) {
      fail("explicit_paddings must pad only height and width, not {}", list_text(listed));
    }
    check_number("a padding", before = listed[2 * axis], 0);
    check_number("a padding", after = listed[2 * axis + 1], 0);
  } else if (padding != "SAME" && padding != "VALID") {
    fail("the padding must be SAME, VALID or EXPLICIT, not '{}'", padding);
  }
  if (size != any) check_number("the window's size", size, 1);
  if (input != any) check_number("the image's size", input, 0);

  kernels::WindowAxis result{input, any, size, stride, dilation, before};
  const int64_t span = (size - 1) * dilation + 1;
  if (input != any && padding == "SAME") {
    result.output = ceil_div(input, stride);
    result.padding = std::max<int64_t>((result.output - 1) * stride + span - input, 0) / 2;
  } else if (input != any && size != any) {
    const int64_t padded = input + before + after;
    if (span > padded)
      fail(
          "a window of {} does not fit in an image of {}; take Padding::same, a smaller window, or fewer "
          "pools before it",
          span, padded);
    result.output = (padded - span) / stride + 1;
  }
  return result;
}

}  // namespace

void require_channels_last(const Attrs& attrs) {
  const auto format = attrs.get<std::string>("data_format", "NHWC");
  if (format != "NHWC") fail("the data_format must be NHWC, not '{}'", format);
}

kernels::Window read_window(const Attrs& attrs, const Shape& images, int64_t height, int64_t width) {
  require_channels_last(attrs);
  const Size2D strides = read_pair(attrs, "strides", {});
  const Size2D dilations = read_pair(attrs, "dilations", {1, 1, 1, 1});
  return {read_axis(attrs, 1, images[1], height, strides.height, dilations.height),
          read_axis(attrs, 2, images[2], width, strides.width, dilations.width), images[3]};
}

kernels::Window read_pool(const Attrs& attrs, const Shape& images) {
  const auto& size = attrs.get<Dims>("ksize");
  if (size.size() != 4 || size[0] != 1 || size[3] != 1 || size[1] < 1 || size[2] < 1) {
    fail("the window must be [1, height, width, 1] with positive sizes, not {}", list_text(size));
  }
  return read_window(attrs, images, size[1], size[2]);
}

Shape images_of(const OpContext& context) {
  return with_rank(context.type == "AvgPoolGrad" ? context.spelled_shape(0) : context.shape(0), 4,
                   "the images");
}

Attrs window_attrs(const ConvOptions& options) {
  Attrs attrs{{"strides", Dims{1, options.strides.height, options.strides.width, 1}},
              {"padding", std::string(options.padding == Padding::same ? "SAME" : "VALID")}};
  // It is the default, but OpenCV's importer takes a graph that never says so for channels first.
  attrs.set("data_format", std::string("NHWC"));
  if (options.dilations.height != 1 || options.dilations.width != 1) {
    attrs.set("dilations", Dims{1, options.dilations.height, options.dilations.width, 1});
  }
  return attrs;
}

Attrs window_attrs(const Node& node) {
  Attrs attrs;
  for (const auto& [name, value] : node.attrs()) {
    if (name == "strides" || name == "padding" || name == "dilations" || name == "explicit_paddings" ||
        name == "ksize") {
      attrs.set(name, value);
    }
  }
  return attrs;
}

Convolution::Convolution(const OpContext& context)
    : unknown(context.type.ends_with("Input")    ? Unknown::input
              : context.type.ends_with("Filter") ? Unknown::filter
                                                 : Unknown::output),
      input(with_rank(unknown == Unknown::input ? context.spelled_shape(0) : context.shape(0), 4,
                      "the images")),
      filter(with_rank(unknown == Unknown::filter ? context.spelled_shape(1) : context.shape(1), 4,
                       "the filter")),
      window(read_window(context.attrs, input, filter[0], filter[1])),
      batch(input[0]),
      filters(filter[3]) {
  const bool is_depthwise = context.type.starts_with("Depthwise");
  if (!is_depthwise && input[3] != any && filter[2] > 0)
    groups = context.attrs.get(groups_attr, std::max<int64_t>(input[3] / filter[2], 1));
  check_number("the number of groups", groups, 1);
  if (filter[2] != any && differ(input[3], checked_product(filter[2], groups))) {
    fail(
        "the images {} have {} channels, but the filter {} takes {}{}; images are [batch, height, width, "
        "channels], so transpose them or change the filter",
        input, input[3], filter, filter[2], groups > 1 ? fmt::format(" in each of {} groups", groups) : "");
  }
  if (filters != any && filters % groups != 0)
    fail("{} filters do not fall into {} equal groups", filters, groups);
  if (is_depthwise) {
    const int64_t channels = better_known(input[3], filter[2]);
    groups = std::max<int64_t>(channels, 1);
    filters = channels == any || filter[3] == any ? any : checked_product(channels, filter[3]);
  }
  output = {batch, window.y.output, window.x.output, filters};
  if (unknown != Unknown::output)
    output = merged(output, context.shape(2), "the convolution's result and its gradient");
}

}  // namespace gradweave
