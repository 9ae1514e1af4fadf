#include "graph/onnx/export/writer.h"

#include <utility>

#include "core/ancestors.h"
#include "core/encoding_mark.h"
#include "core/structural_ops.h"
#include "graph/onnx/export.h"
#include "graph/onnx/export/composites.h"
#include "graph/queries.h"
#include "wire/messages.h"

namespace gradweave::onnx {
namespace {

constexpr int64_t exported_opset = 18;
constexpr int64_t exported_ir_version = 8;

std::pair<int, int> key_of(const Output& tensor) { return {tensor.node().id(), tensor.index()}; }

Dims unless_sorted(Dims order) { return std::ranges::is_sorted(order) ? Dims() : std::move(order); }

Tensor reordered(const Tensor& value, const Dims& order) {
  Dims dims = value.shape().dims();
  dims.insert(dims.begin(), order.size() - dims.size(), 1);
  const Graph graph;
  const Output source = placeholder(graph, "value", Shape(dims), value.dtype());
  return Session(graph, {.threads = 1}).run({{source, value.reshape(Shape(dims))}}, transpose(source, order));
}

void describe(const std::string& name, const Output& tensor, const std::string& batch,
              pb::ValueInfoProto& message) {
  message.set_name(name);
  for (const std::string& field : tensor.node().attrs().get(encoding_attr, std::vector<std::string>())) {
    pb::StringStringEntryProto& entry = *message.add_metadata_props();
    entry.set_key(fmt::format("{}_{}", encoding_attr, message.metadata_props_size()));
    entry.set_value(field);
  }
  auto& type = *message.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(number_of(tensor.dtype())));
  if (tensor.shape().has_rank()) {
    type.mutable_shape();
  } else {
    warn(fmt::format("the rank of '{}' is not known, which ONNX Runtime accepts but ONNX's checker does not",
                     name));
  }
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    auto& dim = *type.mutable_shape()->add_dim();
    if (tensor.shape()[axis] != any) {
      dim.set_dim_value(tensor.shape()[axis]);
    } else {
      dim.set_dim_param(axis == 0 && !batch.empty() ? batch : fmt::format("{}_{}", name, axis));
    }
  }
}

void encode_attribute(const Attr& attr, pb::AttributeProto& message) {
  using Kind = pb::AttributeProto;
  if (const auto* number = std::get_if<int64_t>(&attr)) {
    message.set_type(Kind::INT);
    message.set_i(*number);
  } else if (const auto* flag = std::get_if<bool>(&attr)) {
    encode_attribute(int64_t{*flag}, message);
  } else if (const auto* real = std::get_if<double>(&attr)) {
    message.set_type(Kind::FLOAT);
    message.set_f(static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string>(&attr)) {
    message.set_type(Kind::STRING);
    message.set_s(*text);
  } else {
    message.set_type(Kind::INTS);
    for (const int64_t entry : std::get<Dims>(attr)) message.add_ints(entry);
  }
}

/// Nothing for an op that ONNX lacks.
AllWritten write_builtin(ModelWriter& writer, const Node& node) {
  static const Spellings families[] = {array_spellings(), control_spellings(), math_spellings(),
                                       network_spellings()};
  if (AllWritten results = write_composite(writer, node); !results.empty()) return results;
  for (const Spellings& family : families) {
    const auto row = std::ranges::find(family, node.type(), &Spelling::type);
    if (row != family.end()) return row->write(writer, node);
  }
  return {};
}

}  // namespace

int64_t Written::place_of(int64_t axis) const {
  return order.empty()
             ? axis
             : std::ranges::find(order, axis_in(axis, static_cast<int>(order.size()))) - order.begin();
}

Written Written::without(const Dims& places) const {
  Dims kept, renumbered;
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    if (std::ranges::count(places, place) == 0) kept.push_back(order[place]);
  }
  for (const int64_t axis : kept)
    renumbered.push_back(std::ranges::count_if(kept, [&](int64_t other) { return other < axis; }));
  return {name, renumbered};
}

ModelWriter::ModelWriter(const Graph& graph) : graph_(graph), regions_{{&main_}} {}

pb::GraphProto ModelWriter::write() {
  const std::vector<NamedTensor> inputs = graph_.inputs(), outputs = graph_.outputs();
  if (outputs.empty()) fail("the graph has no outputs; freeze it with the outputs that you want");
  main_.set_name("gradweave");
  for (const auto& [name, tensor] : inputs) {
    describe(name, tensor, inputs.size() == 1 ? "batch" : "", *main_.add_input());
    bind(tensor, new_name(name));
  }
  for (const NamedTensor& output : outputs) taken_.emplace(output.name, 0);
  fold_constants();
  for (const auto& [name, tensor] : outputs) {
    if (std::ranges::count(main_.output(), name, &pb::ValueInfoProto::name) > 0) continue;
    require({tensor});
    const std::string result = in_order(tensor);
    if (result != name) add_node("Identity", {result}, {}, 0).add_output(name);
    describe(name, tensor, "", *main_.add_output());
  }
  drop_unread_nodes(main_);
  return std::move(main_);
}

/// What would grow much, such as a causal mask, is left for the runtime to make.
void ModelWriter::fold_constants() {
  constexpr int64_t most_growth = 1 << 14;
  const std::vector<Node> needed = ancestors(nodes_of(tensors_in(graph_.outputs())));
  std::vector<bool> is_folded(graph_.node_count());
  std::map<Place, Output> wanted;
  const auto want = [&](const Output& tensor) {
    if (is_folded[tensor.node().id()] && !values_.contains(key_of(tensor)))
      wanted.emplace(key_of(tensor), tensor);
  };
  for (const Node& node : needed) {
    bool folds = is_foldable(node) && node.control_inputs().empty();
    int64_t room = most_growth;
    for (const Output& input : node.inputs()) {
      folds &= is_folded[input.node().id()] || values_.contains(key_of(input));
      // Quantised weights stay bytes.
      folds &= !is_byte(input.dtype()) || input.shape().rank() < 2 || node.type() != "Cast";
      room += std::min<int64_t>(input.shape().size(), int64_t{1} << 32);
    }
    for (const Output& output : node.outputs()) {
      if (info_of(output).value) values_[key_of(output)] = info_of(output).value;
      folds &= output.shape().is_known() && output.shape().size() <= room;
    }
    is_folded[node.id()] = folds;
    if (!folds) std::ranges::for_each(node.inputs(), want);
  }
  Outputs fetches;
  for (const auto& [place, tensor] : wanted) fetches.push_back(tensor);
  // What is known of shapes stands in for the inputs that they belong to.
  Feeds feeds;
  for (const Node& node : needed) {
    for (const Output& output : node.input_count() > 0 ? node.outputs() : Outputs()) {
      if (values_.contains(key_of(output))) feeds.emplace_back(output, values_.at(key_of(output)));
    }
  }
  for (size_t place = 0;
       const Tensor& value : Session(graph_, {.threads = 1, .rewrite = false}).run(feeds, fetches))
    values_[key_of(fetches[place++])] = value;
}

Tensor ModelWriter::value_of(const Output& tensor) const {
  const auto entry = values_.find(key_of(tensor));
  return entry == values_.end() ? Tensor() : entry->second;
}

Dims ModelWriter::numbers_of(const Output& tensor) const {
  if (!value_of(tensor)) fail("'{}' must be constant", tensor.name());
  return value_of(tensor).to_vector<int64_t>();
}

const Written* ModelWriter::find(const Output& tensor) const {
  for (const Region& region : regions_) {
    if (const auto entry = region.tensors.find(key_of(tensor)); entry != region.tensors.end())
      return &entry->second;
  }
  return nullptr;
}

void ModelWriter::bind(const Output& tensor, Written written) {
  regions_.back().tensors[key_of(tensor)] = {std::move(written.name),
                                             unless_sorted(std::move(written.order))};
}

Written ModelWriter::as_it_lies(const Output& tensor) {
  if (!find(tensor) && !value_of(tensor)) fail("'{}' has no value", tensor.name());
  return find(tensor) ? *find(tensor) : in_order(tensor);
}

std::string ModelWriter::in_order(const Output& tensor, const Dims& given) {
  const Dims order = tensor.shape().rank() == 0 ? Dims() : unless_sorted(given);
  const Tensor value = value_of(tensor);
  std::string& name = (value ? regions_.front() : regions_.back()).reordered[{key_of(tensor), order}];
  if (!name.empty()) return name;
  if (value) {
    const std::string reader = std::exchange(current_, tensor.node().name());
    name = constant(order.empty() ? value : reordered(value, order));
    current_ = reader;
    return name;
  }
  Written source = as_it_lies(tensor);
  if (source.order == order) return name = source.name;
  if (const int64_t missing =
          order.empty() || !tensor.shape().has_rank() ? 0 : std::ssize(order) - rank_of(tensor)) {
    Dims longer = count_from(0, missing);
    source.name = add("Unsqueeze", {source.name, list(longer)});
    for (int axis = 0; axis < rank_of(tensor); ++axis)
      longer.push_back(missing + (source.order.empty() ? axis : source.order[axis]));
    source.order = longer;
  }
  Dims moves = order.empty() ? count_from(0, std::ssize(source.order)) : order;
  for (int64_t& axis : moves) axis = source.place_of(axis);
  return name =
             std::ranges::is_sorted(moves) ? source.name : add("Transpose", {source.name}, {{"perm", moves}});
}

std::string ModelWriter::as_int64(const Output& tensor) {
  const Tensor value = value_of(tensor);
  return value ? constant(value.cast(DType::int64))
               : converted(in_order(tensor), tensor.dtype(), DType::int64);
}

std::pair<Names, Dims> ModelWriter::in_one_order(const Outputs& tensors, const Output& result) {
  Dims order;
  for (const Output& tensor : tensors) {
    if (order.empty() && find(tensor) && tensor.shape().rank() == result.shape().rank())
      order = find(tensor)->order;
  }
  if (tensors.size() > 1 && !result.shape().has_rank()) order.clear();
  Names names;
  for (const Output& tensor : tensors) names.push_back(in_order(tensor, order));
  return {names, order};
}

std::string ModelWriter::new_name(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.emplace(name, 0).second) name = fmt::format("{}_{}", wanted, ++taken_[wanted]);
  return name;
}

std::string ModelWriter::constant(const Tensor& value) {
  pb::TensorProto& message = *main_.add_initializer();
  encode_tensor(value, message);
  message.set_name(new_name(current_));
  return message.name();
}

pb::NodeProto& ModelWriter::add_node(std::string_view type, const Names& inputs, const Attrs& attrs,
                                     int outputs) {
  pb::NodeProto& node = *regions_.back().graph->add_node();
  node.set_op_type(std::string(type));
  node.set_name(new_name(current_));
  for (const std::string& input : inputs) node.add_input(input);
  for (int output = 0; output < outputs; ++output)
    node.add_output(output == 0 ? node.name() : new_name(current_));
  for (const auto& [name, attr] : attrs) {
    node.add_attribute()->set_name(name);
    encode_attribute(attr, *node.mutable_attribute()->rbegin());
  }
  return node;
}

std::string ModelWriter::converted(const std::string& name, DType from, DType to) {
  return from == to ? name : add("Cast", {name}, {{"to", number_of(to)}});
}

void ModelWriter::open(pb::GraphProto& body) {
  // Protobuf reads no more than 100 messages inside one another, and a body takes three.
  constexpr size_t deepest = 30;
  if (regions_.size() > deepest) fail("loops and branches nest more than {} deep", deepest);
  body.set_name(new_name(current_));
  regions_.push_back({&body});
}

void ModelWriter::close() { regions_.pop_back(); }

std::string ModelWriter::add_body_input(DType dtype) {
  pb::ValueInfoProto& input = *regions_.back().graph->add_input();
  input.set_name(new_name(current_));
  input.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(number_of(dtype)));
  return input.name();
}

void ModelWriter::add_body_output(const std::string& name, DType dtype) {
  pb::ValueInfoProto& output = *regions_.back().graph->add_output();
  output.set_name(add("Identity", {name}));
  output.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(number_of(dtype)));
}

void ModelWriter::require(const Outputs& tensors) {
  std::map<int, Node> needed;
  for (Outputs pending = tensors; !pending.empty();) {
    const Output tensor = std::move(pending.back());
    pending.pop_back();
    const Node& node = tensor.node();
    if (find(tensor) || value_of(tensor) || !needed.emplace(node.id(), node).second) continue;
    std::ranges::copy(outer_inputs(node), std::back_inserter(pending));
  }
  for (const auto& [id, node] : needed) write_node(node);
}

void ModelWriter::write_node(const Node& node) {
  current_ = node.name();
  const size_t depth = regions_.size();
  AllWritten results;
  std::string reason;
  try {
    if (is_builtin(node.op())) results = write_builtin(*this, node);
    if (node.op().kind == OpKind::variable) reason = ": freeze the graph first";
  } catch (const Error& error) {
    while (regions_.size() > depth) close();
    reason = fmt::format(": {}", error.reason());
  }
  for (const Output& output : node.outputs()) {
    if (output.index() >= std::ssize(results)) {
      // It matters only if something reads it. It has the inputs, so that all faults are found at once.
      Names inputs;
      for (const Output& input : node.inputs()) inputs.push_back(find(input) ? find(input)->name : "");
      pb::NodeProto& missing = add_node("", inputs, {}, 1);
      missing.set_domain(std::string(node.type()));
      missing.set_doc_string(fmt::format("{} '{}'{}", node.type(), node.name(), reason));
      results.emplace_back(missing.output(0));
    }
    bind(output, results[output.index()]);
  }
}

std::string serialize_model(const Graph& graph) {
  pb::ModelProto model;
  model.set_ir_version(exported_ir_version);
  model.set_producer_name("gradweave");
  model.add_opset_import()->set_version(exported_opset);
  model.mutable_opset_import(0)->set_domain("");
  *model.mutable_graph() = ModelWriter(graph).write();
  return to_binary(model);
}

}  // namespace gradweave::onnx
