#include "graph/board/palette.h"

#include <set>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

constexpr const char* palette_attr = "_gradweave_palette";

/// TensorBoard draws constants and summaries beside other nodes, and does not count them.
bool is_drawn_alone(const proto::NodeDef& node) {
  return node.op() != "Const" && !node.op().ends_with("Summary");
}

struct DrawnScope {
  /// Those of inner scopes too, and the one that has the scope's own name.
  std::vector<const proto::NodeDef*> nodes;
  int depth = 0;
  /// Equal for scopes that have the same ops at the same depths.
  uint64_t kind = 0;
};

using DrawnScopes = std::map<std::string_view, DrawnScope>;

DrawnScopes find_scopes(const proto::GraphDef& message) {
  constexpr int deepest = 12;
  DrawnScopes scopes;
  for (const proto::NodeDef& node : message.node()) {
    const std::string_view name = node.name();
    if (!is_drawn_alone(node) || std::ranges::count(name, '/') > deepest) continue;
    for (size_t end = name.find('/'); end != std::string_view::npos; end = name.find('/', end + 1)) {
      // Nobody looks for a model's structure there.
      if (name.substr(0, end).ends_with("gradients")) break;
      scopes.try_emplace(name.substr(0, end));
    }
  }
  for (const proto::NodeDef& node : message.node()) {
    if (!is_drawn_alone(node)) continue;
    std::string_view path = node.name();
    for (int depth = 0; !path.empty() && depth <= deepest; ++depth) {
      if (const auto entry = scopes.find(path); entry != scopes.end()) {
        DrawnScope& scope = entry->second;
        scope.nodes.push_back(&node);
        scope.depth = std::max(scope.depth, depth);
        scope.kind = mix_hash(scope.kind, hash_text(node.op()) + depth);
      }
      path = path.substr(0, path.rfind('/') == std::string_view::npos ? 0 : path.rfind('/'));
    }
  }
  return scopes;
}

/// One of each kind that lies in a repeated scope, innermost first.
std::vector<DrawnScopes::const_iterator> choose_samples(const DrawnScopes& scopes) {
  std::map<uint64_t, int> counts;
  // A script that looks for a graph's updates must find no copies of them.
  const auto is_update = [](const proto::NodeDef* node) { return node->op().starts_with("Apply"); };
  for (const auto& [path, scope] : scopes) counts[scope.kind] += std::ranges::none_of(scope.nodes, is_update);
  std::set<uint64_t> taken;
  std::vector<DrawnScopes::const_iterator> samples;
  for (auto entry = scopes.begin(); entry != scopes.end(); ++entry) {
    const size_t slash = entry->first.rfind('/');
    if (slash != std::string_view::npos && counts[scopes.at(entry->first.substr(0, slash)).kind] > 1 &&
        taken.insert(entry->second.kind).second)
      samples.push_back(entry);
  }
  std::ranges::stable_sort(samples, {}, [](const auto& sample) { return sample->second.depth; });
  return samples;
}

class Palette {
 public:
  Palette(std::string name, const TensorFinder& find) : name_(std::move(name)), find_(find) {
    // TensorBoard moves a scope to the side if the node of its name is a NoOp.
    add_node(name_).set_op("NoOp");
  }

  void add_sample(std::string_view path, const DrawnScope& scope) {
    const std::string prefix = fmt::format("{}/{}.{}", name_, ++samples_, path.substr(path.rfind('/') + 1));
    std::set<std::string_view> members;
    for (const proto::NodeDef* node : scope.nodes) members.insert(node->name());
    for (const proto::NodeDef* node : scope.nodes) {
      proto::NodeDef& copy = add_node(prefix + node->name().substr(path.size()));
      copy.set_op(node->op());
      for (const proto::AttrEntry& attr : node->attr()) {
        if (!attr.key().starts_with('_')) *copy.add_attr() = attr;
      }
      for (std::string input : node->input()) {
        const bool is_control = input.starts_with('^');
        if (members.contains(InputName(input).node)) {
          copy.add_input(input.replace(is_control ? 1 : 0, path.size(), prefix));
        } else if (!is_control) {
          copy.add_input(stand_in_for(input));
        }
      }
    }
  }

  proto::GraphDef message;

 private:
  proto::NodeDef& add_node(const std::string& name) {
    proto::NodeDef& node = *message.add_node();
    node.set_name(name);
    set_attr(node, palette_attr, true);
    return node;
  }

  /// A source of the tensor's dtype, which nobody need feed. An edge from the tensor itself would be drawn.
  std::string stand_in_for(const std::string& input) {
    const Output tensor = find_(input);
    const bool has_dtype = tensor && (tensor.dtype() == DType::string || size_of(tensor.dtype()) > 0);
    const DType dtype = has_dtype ? tensor.dtype() : DType::float32;
    proto::NodeDef& source = add_node(fmt::format("{}/inputs/{}", name_, message.node_size()));
    set_attr(source, "dtype", dtype);
    if (tensor && tensor.node().op().kind == OpKind::variable) {
      source.set_op("VariableV2");
      set_attr(source, "shape", tensor.shape());
      return source.name();
    }
    source.set_op("PlaceholderWithDefault");
    set_attr(source, "shape", Shape::unknown());
    proto::NodeDef& zero = add_node(source.name() + "_default");
    zero.set_op("Const");
    set_attr(zero, "dtype", dtype);
    set_attr(zero, "value", Tensor(dtype, Shape{}));
    source.add_input(zero.name());
    return source.name();
  }

  std::string name_;
  const TensorFinder& find_;
  int samples_ = 0;
};

}  // namespace

void add_palette(proto::GraphDef& message, const TensorFinder& find) {
  const DrawnScopes scopes = find_scopes(message);
  const std::vector<DrawnScopes::const_iterator> samples = choose_samples(scopes);
  if (samples.empty()) return;
  std::string name = "palette";
  while (std::ranges::any_of(message.node(),
                             [&](const proto::NodeDef& node) { return node.name().starts_with(name); }))
    name += '_';
  Palette palette(name, find);
  for (const auto& sample : samples) palette.add_sample(sample->first, sample->second);
  for (proto::NodeDef& node : *message.mutable_node()) *palette.message.add_node() = std::move(node);
  message.mutable_node()->Swap(palette.message.mutable_node());
}

void remove_palette(proto::GraphDef& message) {
  int count = 0;
  while (count < message.node_size() && attr_of(message.node(count), palette_attr).b()) ++count;
  message.mutable_node()->DeleteSubrange(0, count);
}

}  // namespace gradweave
