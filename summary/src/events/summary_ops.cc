#include "events/summary_ops.h"

#include <gradweave/ops/arrays.h>
#include <gradweave/ops/math.h>

#include <atomic>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "events/pictures.h"
#include "events/values.h"
#include "wire/messages.h"

namespace gradweave::summary {
namespace {

Tensor borrow_input(const TensorInfo& info, const Buffers& data, size_t input) {
  switch (info.dtype) {
    case DType::float32: return Tensor::borrow(info.shape, data.in<float>(input));
    case DType::float64: return Tensor::borrow(info.shape, data.in<double>(input));
    case DType::int32: return Tensor::borrow(info.shape, data.in<int32_t>(input));
    case DType::int64: return Tensor::borrow(info.shape, data.in<int64_t>(input));
    default: return Tensor::borrow(info.shape, data.in<uint8_t>(input));
  }
}

/// A kernel that calls `fill(summary, tags, values)` and serializes the summary.
template <class Fill>
Kernel summary_kernel(const OpContext& context, Fill fill) {
  return {[fill, values = TensorInfo{context.dtype(1), context.shape(1)}](const Buffers& data) {
    proto::Summary summary;
    fill(summary, data.in<std::string>(0), borrow_input(values, data, 1));
    *data.out<std::string>() = to_binary(summary);
  }};
}

std::vector<TensorInfo> one_string() { return {{DType::string, {}}}; }

std::vector<TensorInfo> infer_with_one_tag(const OpContext& context) {
  if (!context.shape(0).is_compatible_with({})) fail("the tag must be a scalar, not {}", context.shape(0));
  return one_string();
}

std::vector<TensorInfo> infer_scalars(const OpContext& context) {
  if (!context.shape(0).is_compatible_with(context.shape(1))) {
    fail("needs one number for each tag, but the value is {} and the tags are {}", context.shape(1),
         context.shape(0));
  }
  return one_string();
}

Kernel scalar_kernel(const OpContext& context) {
  return summary_kernel(context, [](proto::Summary& summary, const std::string* tags, const Tensor& values) {
    for (const double value : values.to_vector<double>()) add_scalar(summary, *tags++, value);
  });
}

Kernel histogram_kernel(const OpContext& context) {
  const auto has_warned = std::make_shared<std::atomic<bool>>(false);
  return summary_kernel(context, [=](proto::Summary& summary, const std::string* tag, const Tensor& values) {
    const std::string warning = add_histogram(summary, *tag, values);
    if (!warning.empty() && !has_warned->exchange(true)) warn(warning);
  });
}

int64_t max_images_of(const OpContext& context) {
  const auto count = context.attrs.get<int64_t>("max_images", ImageOptions().max_images);
  if (count < 1) fail("max_images must be at least 1, not {}", count);
  return count;
}

std::vector<TensorInfo> infer_images(const OpContext& context) {
  check_images(context.dtype(1), context.shape(1));
  max_images_of(context);
  return infer_with_one_tag(context);
}

Kernel image_kernel(const OpContext& context) {
  const int64_t count = max_images_of(context);
  return summary_kernel(context, [=](proto::Summary& summary, const std::string* tag, const Tensor& images) {
    add_images(summary, *tag, images, count);
  });
}

constexpr OpDef tagged_op(std::string_view type, decltype(OpDef::infer) infer,
                          decltype(OpDef::prepare) prepare) {
  return {.type = type,
          .inputs = "string, T:number",
          .infer = infer,
          .prepare = prepare,
          .gradient = not_differentiable};
}

constexpr OpDef scalar_op = tagged_op("ScalarSummary", infer_scalars, scalar_kernel);
constexpr OpDef histogram_op = tagged_op("HistogramSummary", infer_with_one_tag, histogram_kernel);
constexpr OpDef image_op = tagged_op("ImageSummary", infer_images, image_kernel);

constexpr OpDef merge_op{
    .type = "MergeSummary",
    .inputs = "string...",
    .infer = [](const OpContext&) { return one_string(); },
    .prepare = [](const OpContext& context) -> Kernel {
      std::vector<int64_t> sizes;
      for (const TensorInfo& input : context.inputs) sizes.push_back(input.shape.size());
      // Serialized messages merge by concatenation.
      return {[sizes](const Buffers& data) {
        std::string& merged = *data.out<std::string>();
        merged.clear();
        for (size_t input = 0; input < sizes.size(); ++input) {
          for (const std::string& part : std::span(data.in<std::string>(input), sizes[input])) merged += part;
        }
      }};
    },
    .gradient = not_differentiable,
};

/// A node's name for any text.
std::string node_name_for(std::string_view text) {
  const auto is_alphanumeric = [](char letter) {
    return (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
  };
  std::string name(text);
  for (char& letter : name) {
    if (!is_alphanumeric(letter) && letter != '-' && letter != '.' && letter != '/') letter = '_';
  }
  if (name.ends_with('/')) name.back() = '_';
  return is_alphanumeric(name[0]) ? name : "summary_" + name;
}

/// The constant is named after its tag, so that the graph itself tells which tags are taken.
Output unique_tag(const Graph& graph, std::string_view name) {
  const std::string wanted = graph.scope_path() + std::string(name);
  for (int number = 0;; ++number) {
    const std::string tag = number == 0 ? wanted : fmt::format("{}_{}", wanted, number);
    std::string holder = node_name_for(tag) + "/tag";
    if (!holder.starts_with(tag + '/')) holder += fmt::format("_{:x}", hash_text(tag));
    if (!graph.contains(holder)) return constant(graph, Tensor::scalar(tag), holder + '/');
  }
}

Output add_summary(const OpDef& op, std::string_view name, const Output& given, const Attrs& attrs = {}) {
  if (name.empty()) fail("a summary needs a name");
  const Graph graph = given.graph();
  const Output values = given.dtype() == DType::boolean ? cast(given, DType::float32) : given;
  // A mistake must not use up the tag, so it is caught before the tag is made.
  try {
    if (values.dtype() == DType::string) fail("needs numbers, not strings");
    const std::array<TensorInfo, 2> inputs{{{DType::string, {}}, {values.dtype(), values.shape()}}};
    op.infer({op.type, attrs, inputs});
  } catch (...) {
    rethrow_at_node(op.type, graph.scope_path() + std::string(name));
  }
  const Output tag = unique_tag(graph, name);
  return graph.add(op, {tag, values}, attrs, node_name_for(name)).output();
}

}  // namespace

std::span<const OpDef* const> summary_ops() {
  static constexpr std::array ops{&scalar_op, &histogram_op, &image_op, &merge_op};
  return ops;
}

Output scalar(std::string_view name, const Output& value) {
  const bool is_wrapped = value.shape().rank() > 0 && value.shape().size() == 1;
  return add_summary(scalar_op, name, is_wrapped ? squeeze(value) : value);
}

Output histogram(std::string_view name, const Output& values) {
  return add_summary(histogram_op, name, values);
}

Output image(std::string_view name, const Output& images, ImageOptions options) {
  return add_summary(image_op, name, images, {{"max_images", int64_t{options.max_images}}});
}

Output merge(const std::vector<Output>& summaries, std::string_view name) {
  if (summaries.empty()) fail("merge() needs at least one summary");
  return summaries[0].graph().add(merge_op, summaries, {}, name).output();
}

Output merge_all(const Graph& graph, std::string_view scope) {
  std::vector<Output> summaries;
  for (const Node& node : graph.nodes(scope)) {
    const std::string_view type = node.type();
    if (type == scalar_op.type || type == histogram_op.type || type == image_op.type) {
      summaries.push_back(node.output());
    }
  }
  if (summaries.empty()) {
    fail("there are no summaries to merge{}", scope.empty() ? "" : fmt::format(" in the scope '{}'", scope));
  }
  return merge(summaries);
}

}  // namespace gradweave::summary
