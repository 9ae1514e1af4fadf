// Finds where a run has to stop, since what follows cannot be planned without the values up to there.
#include <set>

#include "core/control.h"
#include "core/fail.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

using detail::Edge;
using detail::NodeRecord;

struct Dependence {
  /// Its value changes from run to run, in a way that plans should not be made for.
  bool is_data = false;
  /// It follows from a feed or a random number, if only from the shape.
  bool varies = false;
  /// It waits for a node that this stage cannot run.
  bool is_late = false;
  /// A write that it comes after, or -1.
  int write = -1;

  void include(const Dependence& input, bool reads_value) {
    is_data |= reads_value && input.is_data;
    varies |= input.varies;
    is_late |= input.is_late;
    write = std::max(write, input.write);
  }
};

class StageFinder {
 public:
  StageFinder(const detail::GraphState& graph, const Request& request, const Selection& selection)
      : graph_(graph), request_(request), selection_(selection) {}

  std::optional<Stage> find() {
    for (const int id : selection_.nodes) classify(graph_.nodes[id]);
    if (cuts_.empty()) return std::nullopt;
    check_no_body_is_fed();

    for (const auto& [edge, place] : selection_.feeds) values_[edge] = static_cast<int>(place);
    for (const int id : selection_.nodes) {
      if (nodes_.at(id).is_late) fetch_inputs_of(graph_.nodes[id]);
    }
    for (const Edge edge : request_.fetches) {
      read_late_.insert(edge);
      if (!of(edge).is_late && of(edge).varies) fetch(edge);
    }
    for (const int id : cuts_) {
      if (can_run_between_stages(graph_.nodes[id])) add_call(graph_.nodes[id]);
    }
    check_deciding_variables();
    hand_on();
    stage_.has_state = has_state();
    return std::move(stage_);
  }

 private:
  Dependence of(Edge edge) const {
    const auto feed = selection_.feeds.find(edge);
    if (feed == selection_.feeds.end()) return nodes_.at(edge.node);
    return {.is_data = !may_be_shape(request_.feeds[feed->second].value), .varies = true};
  }

  void classify(const NodeRecord& node) {
    const OpKind kind = node.op->kind;
    Dependence found{
        .is_data = kind == OpKind::variable || kind == OpKind::random || kind == OpKind::stateful,
        .varies = kind == OpKind::random};
    bool is_cut = kind == OpKind::control;
    for (size_t index = 0; const Edge edge : node.outer_inputs()) {
      const InputUse use = node.uses[index++];
      const Dependence input = of(edge);
      found.include(input, use != InputUse::shape);
      is_cut |= use == InputUse::constant && input.is_data &&
                (can_run_between_stages(node) || !selection_.feeds.contains(edge));
    }
    const Dependence inputs = found;
    for (const int control : node.control_inputs) {
      if (nodes_.contains(control)) found.include(nodes_.at(control), false);
    }
    const Dependence& awaited = is_cut && can_run_between_stages(node) ? found : inputs;
    if (is_cut && awaited.write >= 0) {
      fail("{}: it comes after {}, but what decides a shape, a loop or a branch must come before all writes",
           graph_.describe(node.id), graph_.describe(awaited.write));
    }
    if (is_cut && !awaited.is_late) cuts_.push_back(node.id);
    found.is_late |= is_cut || kind == OpKind::stateful;
    if (kind == OpKind::stateful) found.write = node.id;
    nodes_[node.id] = found;
  }

  /// A body is given only its captures and arguments. Feeds without a tensor are those of earlier stages.
  void check_no_body_is_fed() const {
    std::set<Edge> fed;
    for (const auto& [edge, place] : selection_.feeds) {
      if (request_.feeds[place].tensor && graph_.nodes[edge.node].op->kind != OpKind::placeholder)
        fed.insert(edge);
    }
    if (fed.empty()) return;
    std::unordered_set<int> opened;
    for (std::vector<int> owners = selection_.nodes; !owners.empty();) {
      const NodeRecord& owner = graph_.nodes[owners.back()];
      owners.pop_back();
      if (owner.op->kind != OpKind::control || !opened.insert(owner.id).second) continue;
      const ControlLayout layout(owner.op->type, owner.attrs, owner.inputs.size());
      const Edge* inputs = owner.inputs.data();
      std::set<Edge> seen(inputs + layout.captures, inputs + layout.results);
      for (std::vector<Edge> pending(inputs + layout.results, inputs + layout.end); !pending.empty();) {
        const Edge edge = pending.back();
        pending.pop_back();
        if (!seen.insert(edge).second) continue;
        if (fed.contains(edge)) {
          fail("{}: it cannot be fed, since it lies in the body of {}; make it outside",
               graph_.describe(edge.node), graph_.describe(owner.id));
        }
        owners.push_back(edge.node);
        std::ranges::copy(graph_.nodes[edge.node].outer_inputs(), std::back_inserter(pending));
      }
    }
  }

  /// The next stage has one value for such a variable, which is that before all writes.
  void check_deciding_variables() const {
    if (deciding_.empty()) return;
    const Versions versions(graph_, selection_);
    for (const int id : selection_.nodes) {
      if (nodes_.at(id).write < 0) continue;
      for (Edge edge : graph_.nodes[id].outer_inputs()) {
        bool decides = deciding_.contains(edge);
        while (!selection_.feeds.contains(edge) && graph_.nodes[edge.node].op->kind == OpKind::view) {
          edge = graph_.nodes[edge.node].inputs[0];
          decides |= deciding_.contains(edge);
        }
        if (decides && graph_.nodes[edge.node].op->kind == OpKind::variable &&
            versions.last_write_before(id, edge.node) >= 0) {
          fail(
              "{}: it reads {} after a write, in a run where that decides a shape; read the result of the "
              "write",
              graph_.describe(id), graph_.describe(edge.node));
        }
      }
    }
  }

  void fetch(Edge edge) {
    if (values_.emplace(edge, static_cast<int>(values_.size())).second) stage_.fetches.push_back(edge);
  }

  /// What follows from constants and variables alone is left to each plan, which may keep it.
  void fetch_inputs_of(const NodeRecord& node) {
    const bool is_cut = std::ranges::binary_search(cuts_, node.id);
    const size_t values_needed = !is_cut || !can_run_between_stages(node) ? 0
                                 : node.op->kind == OpKind::control
                                     ? ControlLayout(node.op->type, node.attrs, node.inputs.size()).captures
                                     : node.inputs.size();
    for (size_t index = 0; const Edge edge : node.outer_inputs()) {
      const Dependence input = of(edge);
      const bool decides = is_cut && node.uses[index] == InputUse::constant && input.is_data;
      if (!input.is_late && (input.varies || decides || index < values_needed)) fetch(edge);
      if (decides && values_needed == 0) deciding_.insert(edge);
      read_late_.insert(edge);
      ++index;
    }
  }

  void add_call(const NodeRecord& node) {
    Stage::Call& call = stage_.calls.emplace_back(Stage::Call{node.id});
    for (const Edge edge : node.outer_inputs())
      call.inputs.push_back(values_.contains(edge) ? values_.at(edge) : -1);
    for (int output = 0; output < std::ssize(node.outputs); ++output) {
      // Output 0 shows the next stage that the node has run.
      if ((output == 0 || read_late_.contains({node.id, output})) &&
          values_.emplace(Edge{node.id, output}, static_cast<int>(values_.size())).second)
        call.outputs.push_back(output);
    }
    stage_.targets.insert(stage_.targets.end(), node.control_inputs.begin(), node.control_inputs.end());
    done_.insert(node.id);
  }

  /// Only the values that the rest of the run reads, so that no plan is made again for another's shape.
  void hand_on() {
    std::set<Edge> read;
    std::unordered_set<int> needed;
    const auto need_tensor = [&](Edge edge) {
      if (values_.contains(edge) &&
          (of(edge).varies || deciding_.contains(edge) || done_.contains(edge.node))) {
        read.insert(edge);
      } else {
        needed.insert(edge.node);
      }
    };
    const auto need_effect = [&](int node) {
      if (done_.contains(node) || !nodes_.contains(node) || graph_.nodes[node].outputs.size() == 1) {
        need_tensor({node, 0});
      } else {
        needed.insert(node);
      }
    };
    std::ranges::for_each(request_.fetches, need_tensor);
    std::ranges::for_each(request_.targets, need_effect);
    for (auto id = selection_.nodes.rbegin(); id != selection_.nodes.rend(); ++id) {
      if (!needed.contains(*id)) continue;
      std::ranges::for_each(graph_.nodes[*id].outer_inputs(), need_tensor);
      std::ranges::for_each(graph_.nodes[*id].control_inputs, need_effect);
    }
    for (const Edge edge : read) {
      stage_.next_fed.push_back(edge);
      stage_.next_values.push_back(values_.at(edge));
    }
  }

  /// Also looks into the bodies.
  bool has_state() const {
    std::vector<int> pending = selection_.nodes;
    std::unordered_set<int> seen(pending.begin(), pending.end());
    while (!pending.empty()) {
      const NodeRecord& node = graph_.nodes[pending.back()];
      pending.pop_back();
      if (node.op->kind == OpKind::random || node.op->kind == OpKind::stateful) return true;
      for (const Edge edge : node.inputs) {
        if (!selection_.feeds.contains(edge) && seen.insert(edge.node).second) pending.push_back(edge.node);
      }
      for (const int control : node.control_inputs) {
        if (seen.insert(control).second) pending.push_back(control);
      }
    }
    return false;
  }

  const detail::GraphState& graph_;
  const Request& request_;
  const Selection& selection_;
  std::unordered_map<int, Dependence> nodes_;
  /// The nodes that end this stage, sorted, and those of them that it calls.
  std::vector<int> cuts_;
  std::unordered_set<int> done_;
  std::set<Edge> read_late_;
  /// What the next plan is made for by value.
  std::set<Edge> deciding_;
  std::map<Edge, int> values_;
  Stage stage_;
};

}  // namespace

bool can_run_between_stages(const NodeRecord& node) {
  return node.op->kind == OpKind::control ||
         (node.op->kind == OpKind::pure && !node.op->prepare && !node.inputs.empty());
}

std::optional<Stage> first_stage(const detail::GraphState& graph, const Request& request,
                                 const Selection& selection) {
  return StageFinder(graph, request, selection).find();
}

}  // namespace gradweave::plan
