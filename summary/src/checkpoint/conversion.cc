#include "checkpoint/conversion.h"

#include <gradweave/ops.h>

namespace gradweave {
namespace {

const CheckpointEntry* find_in_any_spelling(const detail::CheckpointReader& reader, std::string key) {
  if (const CheckpointEntry* entry = reader.find(key)) return entry;
  std::ranges::replace(key, '/', '.');
  return reader.find(key);
}

struct PyTorchName {
  std::string_view ours;
  std::string_view theirs;
  /// An LSTM has two biases there.
  std::string_view addend = {};
};

constexpr PyTorchName pytorch_names[] = {
    {"kernel", "weight"},
    {"kernel", "weight_ih_l0"},
    {"recurrent_kernel", "weight_hh_l0"},
    {"bias", "bias_ih_l0", "bias_hh_l0"},
    {"gamma", "weight"},
    {"beta", "bias"},
    {"moving_mean", "running_mean"},
    {"moving_variance", "running_var"},
    {"embeddings", "weight"},
};

}  // namespace

Conversion Conversion::find(const detail::CheckpointReader& reader, const std::string& key,
                            bool from_pytorch) {
  const std::string layer = key.substr(0, key.find_last_of("/.") + 1);
  Conversion found;
  if (const CheckpointEntry* entry = find_in_any_spelling(reader, key)) found.terms = {entry};
  // A GRU has the names of an LSTM, but three gates, and in another order than ours.
  const CheckpointEntry* recurrent = find_in_any_spelling(reader, layer + "weight_hh_l0");
  if (!from_pytorch || (recurrent && recurrent->shape.rank() == 2 && recurrent->shape[0] % 3 == 0 &&
                        recurrent->shape[0] / 3 == recurrent->shape[1]))
    return found;
  for (const PyTorchName& name : pytorch_names) {
    if (!found.terms.empty() || key.substr(layer.size()) != name.ours) continue;
    const CheckpointEntry* entry = find_in_any_spelling(reader, layer + std::string(name.theirs));
    const CheckpointEntry* addend =
        name.addend.empty() ? nullptr : find_in_any_spelling(reader, layer + std::string(name.addend));
    if (!entry ||
        (!name.addend.empty() && (!addend || addend->shape != entry->shape || addend->dtype != entry->dtype)))
      continue;
    found.terms = {entry};
    if (addend) found.terms.push_back(addend);
  }
  // PyTorch has [outputs, inputs, taps...], and we have [taps..., inputs, outputs].
  if (const int rank = found.terms.empty() ? 0 : found.terms[0]->shape.rank();
      rank >= 2 && key.ends_with("kernel")) {
    for (int axis = 2; axis < rank; ++axis) found.order.push_back(axis);
    found.order.insert(found.order.end(), {1, 0});
  }
  return found;
}

Conversion Conversion::for_constant(const detail::CheckpointReader& reader, const Node& node,
                                    const std::string& key) {
  if (node.type() != "Const" || !is_floating(node.output().dtype())) return {};
  const CheckpointEntry* entry = find_in_any_spelling(reader, key);
  return entry ? Conversion{.terms = {entry}} : Conversion{};
}

CheckpointEntry Conversion::result(DType dtype) const {
  CheckpointEntry entry = *terms[0];
  if (is_floating(dtype) && (entry.dtype == DType::float16 || entry.dtype == DType::bfloat16))
    entry.dtype = dtype;
  std::vector<int64_t> dims;
  for (const int64_t axis : order) dims.push_back(entry.shape[axis]);
  if (!order.empty()) entry.shape = Shape(dims);
  return entry;
}

Tensor Conversion::read(const detail::CheckpointReader& reader, DType dtype) const {
  if (terms.size() == 1 && order.empty()) return reader.read(*terms[0]).cast(dtype);
  const Graph graph;
  Output sum;
  for (const CheckpointEntry* term : terms) {
    const Output value = constant(graph, reader.read(*term).cast(dtype));
    sum = sum ? sum + value : value;
  }
  return Session(graph, {.threads = 1}).run(order.empty() ? sum : transpose(sum, order));
}

}  // namespace gradweave
