// Finding the node that a NaN or an Inf comes from.
#include "run/numerics.h"

#include <cmath>

#include "core/ancestors.h"
#include "core/control.h"
#include "core/fail.h"
#include "core/non_finite.h"
#include "core/session_access.h"

namespace gradweave {
namespace {

/// A tensor's finite elements, and its first NaN or else its first Inf.
struct ValueRange {
  ValueRange(const plan::Operand& operand, const void* data) {
    if (operand.dtype == DType::float32) survey(static_cast<const float*>(data), operand.shape.size());
    if (operand.dtype == DType::float64) survey(static_cast<const double*>(data), operand.shape.size());
    if (operand.dtype == DType::int32) survey(static_cast<const int32_t*>(data), operand.shape.size());
    if (operand.dtype == DType::int64) survey(static_cast<const int64_t*>(data), operand.shape.size());
  }

  template <class T>
  void survey(const T* values, int64_t count) {
    for (int64_t index = 0; values && index < count; ++index) {
      const auto value = static_cast<double>(values[index]);
      if (std::isfinite(value)) {
        least = std::min(least, value);
        most = std::max(most, value);
      } else if (is_finite() || (std::isnan(value) && !has_nan())) {
        wild = value;
        wild_place = index;
      }
    }
  }

  bool is_finite() const { return wild_place < 0; }
  bool has_nan() const { return std::isnan(wild); }
  std::string wild_text() const {
    return fmt::format("{} at element {}", has_nan() ? "NaN" : wild < 0 ? "-Inf" : "Inf", wild_place);
  }
  /// " (0 to 2.5, and NaN at element 3)", or "" if there are no numbers.
  std::string text() const {
    if (least > most) return is_finite() ? "" : fmt::format(" ({})", wild_text());
    const std::string range =
        least == most ? fmt::format("{:.4g}", least) : fmt::format("{:.4g} to {:.4g}", least, most);
    return fmt::format(" ({}{})", range, is_finite() ? "" : ", and " + wild_text());
  }

  double least = INFINITY;
  double most = -INFINITY;
  double wild = 0;
  int64_t wild_place = -1;
};

/// Follows the values that are not finite through one run.
class NonFiniteTrail {
 public:
  struct Source {
    int node;
    std::string description;
    /// It only took the value over from a constant, as from a mask.
    bool is_from_constant;
  };

  explicit NonFiniteTrail(const detail::GraphState& graph) : graph_(graph) { current = this; }
  NonFiniteTrail(const NonFiniteTrail&) = delete;
  NonFiniteTrail& operator=(const NonFiniteTrail&) = delete;
  ~NonFiniteTrail() { current = nullptr; }

  /// The node's result is not finite. A NaN among its inputs is a likelier reason than an Inf.
  void note(const detail::NodeRecord& node, std::span<const ValueRange> inputs, std::string description) {
    const bool inherits_nan = std::ranges::any_of(inputs, &ValueRange::has_nan);
    const Source* inherited = nullptr;
    bool is_from_constant = false;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (inputs[index].is_finite() || inputs[index].has_nan() != inherits_nan) continue;
      const detail::NodeRecord& producer = behind_views(node.inputs[index].node);
      is_from_constant |= producer.op->type == "Const";
      const bool passes_loop =
          producer.op->kind == OpKind::control || producer.op->type == loop_argument_type;
      const Source* source = passes_loop ? first_computed() : source_of(producer.id);
      if (source && (!inherited || inherited->is_from_constant)) inherited = source;
    }
    if (!inherited)
      inherited = &sources_.emplace_back(Source{node.id, std::move(description), is_from_constant});
    source_by_node_.try_emplace(node.id, inherited);
  }

  const Source* source_of(int node) const {
    const auto entry = source_by_node_.find(behind_views(node).id);
    return entry == source_by_node_.end() ? nullptr : entry->second;
  }

  static inline thread_local NonFiniteTrail* current = nullptr;

 private:
  const detail::NodeRecord& behind_views(int node) const {
    while (graph_.nodes[node].op->kind == OpKind::view) node = graph_.nodes[node].inputs[0].node;
    return graph_.nodes[node];
  }

  const Source* first_computed() const {
    const auto source = std::ranges::find(sources_, false, &Source::is_from_constant);
    return source == sources_.end() ? nullptr : &*source;
  }

  const detail::GraphState& graph_;
  std::deque<Source> sources_;
  std::unordered_map<int, const Source*> source_by_node_;
};

/// The last tensors on the way to `targets` that come before every check, write and exchange. Those that are
/// checked go first.
std::vector<Output> last_harmless_tensors(const std::vector<Node>& targets) {
  const std::vector<Node> nodes = ancestors(targets);
  std::vector<bool> has_effect(nodes.back().id() + 1);
  std::vector<Output> checked, others;
  for (const Node& node : nodes) {
    const detail::NodeRecord& record = detail::Handles::record(node);
    const bool is_check = node.type() == "CheckNumerics";
    has_effect[node.id()] =
        is_check || node.op().kind == OpKind::stateful || node.op().kind == OpKind::no_op ||
        std::ranges::any_of(record.inputs, [&](detail::Edge edge) { return has_effect[edge.node]; }) ||
        std::ranges::any_of(record.control_inputs, [&](int control) { return has_effect[control]; });
    if (std::ranges::count(targets, node) > 0 && !has_effect[node.id()] && node.output_count() > 0)
      checked.push_back(node.output());
    for (int index = 0; has_effect[node.id()] && index < std::ssize(record.outer_inputs()); ++index) {
      const Output input = node.input(index);
      if (!has_effect[input.node().id()] && is_floating(input.dtype()) &&
          input.node().op().kind != OpKind::variable)
        (is_check ? checked : others).push_back(input);
    }
  }
  checked.insert(checked.end(), others.begin(), others.end());
  return checked;
}

Session checking_copy_of(Session& session, const std::vector<Output>& wanted) {
  std::vector<Node> ends;
  for (const Output& tensor : wanted) ends.push_back(tensor.node());
  const std::vector<bool> is_needed = mark_ancestors(ends);
  std::vector<Variable> variables = session.graph().variables();
  std::erase_if(variables, [&](const Variable& variable) { return !is_needed[variable.ref().node().id()]; });
  Session copy(session.graph(), {.threads = session.threads(), .check_numerics = true});
  read_session(session, variables, [&](std::span<const Tensor> values, const RandomCounters& counters) {
    write_session(copy, variables, [&](std::span<Tensor> storage, RandomCounters& copied) {
      for (size_t index = 0; index < values.size(); ++index)
        copy_elements(values[index].dtype(), values[index].data(), storage[index].data(),
                      values[index].size());
      copied.insert(counters.begin(), counters.end());
    });
  });
  return copy;
}

}  // namespace

void check_finite(const detail::GraphState& graph, const plan::Instruction& instruction,
                  const Buffers& buffers) {
  const detail::NodeRecord& node = graph.nodes[instruction.nodes[0]];
  // The planner's own copies make no new values, and their inputs are not the node's.
  if (instruction.type != node.op->type) return;
  for (size_t output = 0; output < buffers.outputs.size(); ++output) {
    const ValueRange result(instruction.operands[instruction.input_count + output], buffers.outputs[output]);
    if (result.is_finite()) continue;
    std::string description = fmt::format("output {} has {}", output, result.wild_text());
    std::vector<ValueRange> inputs;
    for (const detail::Edge edge : node.inputs) {
      const plan::Operand& operand = instruction.operands[inputs.size()];
      const void* data =
          node.uses[inputs.size()] == InputUse::shape ? nullptr : buffers.inputs[inputs.size()];
      const char* lead = inputs.empty() ? "; its inputs are" : ",";
      description += fmt::format("{} '{}' {}{}", lead, graph.nodes[edge.node].name, operand.shape,
                                 inputs.emplace_back(operand, data).text());
    }
    if (!NonFiniteTrail::current) fail("{}", description);
    return NonFiniteTrail::current->note(node, inputs, std::move(description));
  }
}

std::optional<NonFiniteSource> trace_non_finite(Session& session, std::span<const Feed> feeds,
                                                const std::vector<Node>& targets) try {
  const std::vector<Output> ends = last_harmless_tensors(targets);
  if (ends.empty()) return {};
  const std::shared_ptr<detail::GraphState> graph = detail::Handles::state(session.graph());
  Session copy = checking_copy_of(session, ends);
  NonFiniteTrail trail(*graph);
  copy.run(Feeds(feeds.begin(), feeds.end()), ends);
  for (const Output& end : ends) {
    const NonFiniteTrail::Source* source = trail.source_of(end.node().id());
    if (!source) continue;
    return NonFiniteSource{detail::Handles::node(graph, source->node),
                           fmt::format("The first node to go wrong is {}: {}", graph->describe(source->node),
                                       source->description)};
  }
  return {};
} catch (const Error&) {
  // The caller has a failure to report, which one of the search must not hide.
  return {};
}

}  // namespace gradweave
