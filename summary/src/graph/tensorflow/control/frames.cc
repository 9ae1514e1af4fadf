// A tensor lies in a context: a loop's frame from its Enter on, or one side of a Switch. A node lies in the
// innermost context of its inputs, and Exit and Merge lead out again.
#include "graph/tensorflow/control/frames.h"

#include <set>

#include "core/limit_checks.h"
#include "graph/tensorflow/control/bodies.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

using proto::NodeDef;

class FrameRaiser {
 public:
  explicit FrameRaiser(proto::GraphDef& graph)
      : graph_(graph),
        wiring_(trace_wiring(graph)),
        places_(index_nodes(graph)),
        contexts_(graph.node_size()) {
    for (const std::vector<Wire>& inputs : wiring_.inputs) {
      for (const Wire wire : inputs) {
        if (wire.output > 0 && is(wire.node, "Merge")) tells_side_.insert(wire.node);
      }
    }
  }

  void raise() {
    for (const int place : wiring_.order) classify(place);
    for (const int place : wiring_.order) tf::set_depth(node(place), depth_of(contexts_[place]));
    for (const auto& [name, frame] : frames_) raise_loop(frame);
    for (const auto& [key, merges] : branches_) raise_branch(merges);
    // A Switch or an Enter only lets a tensor into a body, which here reads it directly, and waits for what
    // they did.
    std::unordered_map<std::string, std::string> sources;
    uint64_t added_bytes = 0;
    const auto bypass = [&](NodeDef& reader) {
      std::set<std::string> awaited;
      for (std::string& input : *reader.mutable_input()) {
        const InputName name(input);
        const auto source = sources.find(std::string(name.node));
        if (source == sources.end()) continue;
        const int place = places_.at(name.node);
        for (int index = is_branch_switch(place) ? 1 : std::ssize(wiring_.inputs[place]);
             index < node(place).input_size(); ++index)
          awaited.insert('^' + std::string(InputName(node(place).input(index)).node));
        input = name.is_control ? '^' + std::string(InputName(source->second).node) : source->second;
      }
      for (const std::string& control : awaited) {
        added_bytes += sizeof(std::string) + control.size();
        check_limit(&Limits::repeated_bytes, added_bytes, "handing control inputs on to the nodes of bodies");
        reader.add_input(control);
      }
    };
    for (const int place : wiring_.order) {
      if (!contexts_[place] || !(is(place, "Enter") || is(place, "Switch"))) continue;
      bypass(node(place));
      sources[node(place).name()] = node(place).input(0);
    }
    for (NodeDef& reader : *graph_.mutable_node()) {
      if (tf::depth_of(reader) > 0 || reader.op().starts_with('_')) bypass(reader);
    }
  }

 private:
  struct Context {
    Context* parent = nullptr;
    /// For a side of a branch: a Switch into it, and that one's output. For a frame, -1.
    int entry = -1;
    int side = -1;
    std::vector<int> merges = {};
    std::vector<int> exits = {};
    int condition = -1;
  };

  NodeDef& node(int place) { return *graph_.mutable_node(place); }
  bool is(int place, std::string_view type) const {
    const std::string_view op = graph_.node(place).op();
    return op == type || (op.starts_with("Ref") && op.substr(3) == type);
  }
  static int depth_of(const Context* context) {
    int depth = 0;
    for (; context && depth <= tf::deepest_body; context = context->parent) ++depth;
    return depth;
  }
  static bool encloses(const Context* outer, const Context* inner) {
    for (int depth = depth_of(inner); inner != outer && depth > 0; --depth) inner = inner->parent;
    return inner == outer;
  }
  bool is_branch_switch(int place) const {
    return is(place, "Switch") && wiring_.inputs[place].size() == 2 &&
           !is(wiring_.inputs[place][1].node, "LoopCond");
  }

  /// The tensor that a condition is a copy of.
  std::pair<int, int> origin_of(Wire wire) const {
    for (int hop = 0; hop < 64 && !wiring_.inputs[wire.node].empty() &&
                      (is(wire.node, "Identity") || is(wire.node, "Enter") || is_branch_switch(wire.node));
         ++hop)
      wire = wiring_.inputs[wire.node][0];
    return {wire.node, wire.output};
  }

  /// A Switch itself counts as lying on its true side.
  Context* context_of(Wire wire) {
    Context* context = contexts_[wire.node];
    return context && is_branch_switch(wire.node) ? side_of(wire.node, context->parent, wire.output)
                                                  : context;
  }

  Context* side_of(int entry, Context* parent, int side) {
    const auto key = std::tuple(parent, origin_of(wiring_.inputs[entry][1]), side);
    return &sides_.try_emplace(key, Context{parent, entry, side}).first->second;
  }

  void classify(int place) {
    const std::vector<Wire>& inputs = wiring_.inputs[place];
    std::vector<Context*> all;
    for (const Wire wire : inputs) all.push_back(context_of(wire));
    if (is(place, "Merge")) return classify_merge(place, all);
    for (const int control : wiring_.control_inputs[place]) all.push_back(contexts_[control]);
    Context* inner = all.empty() ? nullptr : std::ranges::max(all, {}, depth_of);
    if (!std::ranges::all_of(all, [&](const Context* one) { return encloses(one, inner); })) return;
    const bool is_in_frame = inner && inner->entry < 0 && inputs.size() == 1;
    if (is(place, "Enter") && inputs.size() == 1) {
      Context& frame = frames_[attr_of(node(place), "frame_name").s()];
      if (depth_of(inner) > depth_of(frame.parent) && !encloses(&frame, inner)) frame.parent = inner;
      inner = &frame;
    } else if (is(place, "Exit") && is_in_frame) {
      inner->exits.push_back(place);
      inner = inner->parent;
    } else if (is(place, "LoopCond") && is_in_frame) {
      inner->condition = place;
    } else if (is_branch_switch(place)) {
      inner = side_of(place, inner, 1);
    } else if (is(place, "Enter") || (is(place, "Switch") && inputs.size() != 2)) {
      return;
    }
    contexts_[place] = inner;
  }

  void classify_merge(int place, const std::vector<Context*>& sides) {
    if (tells_side_.contains(place) || std::ranges::count(sides, nullptr) > 0) return;
    const NodeDef& merge = node(place);
    if (sides.size() == 1 && sides[0]->entry < 0 && merge.input_size() >= 2 &&
        !merge.input(1).starts_with('^')) {
      (contexts_[place] = sides[0])->merges.push_back(place);
    } else if (sides.size() == 2 && sides[0]->entry >= 0 &&
               sides[1] == side_of(sides[0]->entry, sides[0]->parent, 1 - sides[0]->side)) {
      contexts_[place] = sides[0]->parent;
      // One condition may serve many branches in a row, each of which has a scope of its own.
      const std::string scope = merge.name().substr(0, merge.name().rfind('/'));
      branches_[{scope, sides[sides[0]->side == 1 ? 0 : 1]->entry}].push_back(place);
    }
  }

  NodeDef& add_owner(int beside, std::string_view type, int depth) {
    const std::string& neighbour = node(beside).name();
    std::string name = neighbour.substr(0, neighbour.rfind('/') + 1) + std::string(type.substr(1));
    for (const std::string stem = name; places_.contains(name);)
      name = fmt::format("{}_{}", stem, ++suffixes_[stem]);
    NodeDef& owner = *graph_.add_node();
    owner.set_name(name);
    owner.set_op(std::string(type));
    tf::set_depth(owner, depth);
    places_.emplace(owner.name(), graph_.node_size() - 1);
    return owner;
  }

  void respell(int place, std::string_view type, const std::string& input) {
    NodeDef& changed = node(place);
    changed.set_op(std::string(type));
    changed.clear_input();
    if (!input.empty()) changed.add_input(input);
  }

  void raise_loop(const Context& frame) {
    if (frame.condition < 0 || frame.merges.empty()) return;
    NodeDef& loop = add_owner(frame.condition, tf::loop_type, depth_of(frame.parent));
    std::vector<std::string> next;
    for (const int merge : frame.merges) {
      const bool enters_first =
          places_.at(InputName(node(merge).input(0)).node) == wiring_.inputs[merge][0].node;
      loop.add_input(node(merge).input(enters_first ? 0 : 1));
      next.push_back(node(merge).input(enters_first ? 1 : 0));
      node(places_.at(InputName(next.back()).node)).set_op("Identity");
      respell(merge, tf::argument_type, "");
    }
    for (const int merge : frame.merges) loop.add_input(node(merge).name());
    loop.add_input(node(frame.condition).input(0));
    for (const std::string& state : next) loop.add_input(state);
    for (const int exit : frame.exits) {
      const std::vector<Wire>& switched = wiring_.inputs[wiring_.inputs[exit][0].node];
      const auto state = std::ranges::find(frame.merges, switched.empty() ? -1 : switched[0].node);
      if (state != frame.merges.end())
        respell(exit, "Identity", fmt::format("{}:{}", loop.name(), state - frame.merges.begin()));
    }
  }

  void raise_branch(const std::vector<int>& merges) {
    NodeDef& branch = add_owner(merges[0], tf::branch_type, depth_of(contexts_[merges[0]]));
    const auto first_side = [&](int merge) { return context_of(wiring_.inputs[merge][0]); };
    // The Switch that was seen first may belong to an earlier branch, but its condition is the same.
    branch.add_input(node(first_side(merges[0])->entry).input(1));
    for (const int side : {1, 0}) {
      for (const int merge : merges)
        branch.add_input(node(merge).input(first_side(merge)->side == side ? 0 : 1));
    }
    for (int output = 0; const int merge : merges)
      respell(merge, "Identity", fmt::format("{}:{}", branch.name(), output++));
  }

  proto::GraphDef& graph_;
  const Wiring wiring_;
  std::unordered_map<std::string_view, int> places_;
  std::map<std::string, int> suffixes_;
  /// By place. Null is the top level.
  std::vector<Context*> contexts_;
  /// The Merges whose second output is read.
  std::set<int> tells_side_;
  std::map<std::string, Context> frames_;
  std::map<std::tuple<Context*, std::pair<int, int>, int>, Context> sides_;
  /// The Merges of one branch, by their scope and their condition.
  std::map<std::pair<std::string, int>, std::vector<int>> branches_;
};

}  // namespace

void raise_frames(proto::GraphDef& graph) {
  if (std::ranges::any_of(graph.node(), [](const NodeDef& node) { return node.op().ends_with("Merge"); }))
    FrameRaiser(graph).raise();
}

}  // namespace gradweave
