// The planner's working form of one run, which fusions read and change.
//
// Every shape is known and every value is written once: a write to a variable makes a new value. Views are
// gone, since each use of a value carries the shape under which it is read.
#pragma once

#include <gradweave/core/op.h>
#include <gradweave/core/session.h>

#include <deque>
#include <memory_resource>
#include <unordered_set>

#include "core/small_vector.h"

namespace gradweave {
struct DerivedValue;
}

namespace gradweave::plan {

struct Step;
using NodeIds = SmallVector<int, 6>;

struct Value {
  Step* step = nullptr;
  int output = 0;
  Shape shape;

  explicit operator bool() const { return step != nullptr; }
  bool operator==(const Value&) const = default;
  bool same_data(const Value& other) const { return step == other.step && output == other.output; }
  DType dtype() const;
  /// No tensor unless the value is a constant.
  Tensor constant() const;
  /// Whether only one input of one step reads it.
  bool has_one_use() const;
  /// Whether it follows cheaply from constants and from variables that this run does not write. The session
  /// keeps such values until one of the variables changes.
  bool is_steady() const;
  /// The same elements under another shape.
  Value as(Shape other) const { return {step, output, std::move(other)}; }
};

enum class StepKind {
  compute,
  constant,
  feed,
  /// A variable's value as the run begins.
  variable,
  /// Copies its input to a result of the run.
  fetch,
  /// Only makes sure that its inputs are computed.
  target,
};

/// A step, and the input at which it reads another.
struct Use {
  Step* reader;
  size_t input;
};

struct Step {
  StepKind kind = StepKind::compute;
  /// Null for a step that was made from a ready kernel.
  const OpDef* op = nullptr;
  const Attrs* attrs = nullptr;
  /// The op's type, or a name for the ready kernel.
  std::string type;
  Kernel kernel;
  std::vector<Value> inputs;
  std::vector<TensorInfo> outputs;

  /// The graph nodes whose work this is.
  NodeIds nodes;
  /// For feeds and fetches, the place in the call.
  int place = 0;
  /// The variable's node, for each output that is a variable's storage. A write has as many leading inputs.
  std::vector<int> variables;
  /// Whether a constant was computed for this plan, and so is not the graph's.
  bool is_folded = false;
  /// Whether the graph leaves the shape of its result open, which so may differ from plan to plan.
  bool has_open_shape = false;
  /// Whether a write ignores the old value.
  bool overwrites = false;
  /// A write that must come first although no data flows from it.
  Step* after = nullptr;
  /// Set for `Rewriter::derive`.
  std::string derivation;
  /// Whether the derivation only puts every element in another place, among zeros.
  bool only_packs = false;
  /// Set if this op, with the same other inputs, gives the first input back but for rounding.
  const OpDef* inverse = nullptr;
  /// Set if the session keeps the output from run to run.
  std::shared_ptr<DerivedValue> kept;
  /// Pairs of an output and an input that the kernel can write it over.
  std::vector<std::pair<int, int>> in_place;
  /// For a steady step, at least as many as the steps that compute it from constants and variables; else -1.
  int steady_steps = -1;
  /// Whether a steady step follows from constants alone.
  bool is_constant = false;

  /// The place in `Program::steps()`.
  int id = 0;
  /// Never less than that of an input, so a step cannot depend on one with a greater position.
  int position = 0;
  bool alive = true;
  /// Whether the rules know its op, once they have looked it up.
  mutable std::optional<bool> is_known_to_rules;
  SmallVector<int, 2> use_counts;
  /// Every use of its outputs, and perhaps some that have ceased.
  SmallVector<Use, 3> uses;

  bool is_write() const { return kind == StepKind::compute && !variables.empty(); }
  /// Whether it must run even if nothing reads it.
  bool is_needed() const;
  Value output(int index = 0) { return {this, index, outputs[index].shape}; }
  std::vector<TensorInfo> input_infos() const;
  /// Sets up the op's own kernel.
  Kernel prepare() const;
};

inline DType Value::dtype() const { return step->outputs[output].dtype; }
inline bool Value::has_one_use() const { return step->use_counts[output] == 1; }
inline bool Value::is_steady() const { return step->steady_steps >= 0; }

class Program {
 public:
  Step& add(Step&& step);
  const Attrs* keep(Attrs attrs) { return &attrs_.emplace_back(std::move(attrs)); }
  static void set_input(Step& step, size_t index, const Value& source);
  /// Counts the step among the readers of its inputs.
  static void record_uses(Step& step);
  /// Makes every reader of `old` read `replacement`, which must have as many elements.
  static void redirect(const Value& old, const Value& replacement);
  /// Removes the step, and then whatever only it needed. Returns the nodes of the removed steps.
  static NodeIds remove(Step& step);
  static NodeIds remove_if_unused(Step& step);
  void remove_unused();
  /// The living steps that read the value, each once.
  static SmallVector<Step*, 4> readers(const Value& value);

  /// Throws if the counts of uses or the positions contradict the steps' inputs.
  void verify() const;

  std::pmr::deque<Step>& steps() { return steps_; }
  const std::pmr::deque<Step>& steps() const { return steps_; }

 private:
  std::pmr::monotonic_buffer_resource memory_{32 << 10};
  std::pmr::deque<Step> steps_{&memory_};
  std::deque<Attrs> attrs_;
};

/// Each phase calls the hook of every step, and then at once of those that the hook has added.
enum class Phase {
  /// Inputs first. Removes needless work and brings patterns into one form.
  simplify,
  /// Inputs first. Finds the patterns that span several products, or that change their weights.
  combine,
  /// Inputs first. Puts tuned kernels in place of products and convolutions.
  fuse,
  /// Readers first, once the steady values are set apart. Joins the element-wise steps that are left.
  chain,
};

/// What an op's `rewrite` hook works with.
class Rewriter {
 public:
  explicit Rewriter(Program& program);

  Phase phase = Phase::simplify;
  Precision precision = Precision::float32;
  /// The step whose hook is running.
  Step* step = nullptr;

  Step& add(const OpDef& op, std::vector<Value> inputs, Attrs attrs = {});
  Step& add(std::string name, std::vector<Value> inputs, std::vector<TensorInfo> outputs, Kernel kernel);
  Value constant(const Tensor& value);
  /// Another form of `source`, such as packed weights. `name` and `variant` tell the forms of one value
  /// apart. It is computed once in a run, and is steady if `source` is.
  Value derive(std::string name, const std::string& variant, const Value& source, TensorInfo output,
               Kernel kernel);
  /// Finds out whether the step is steady, from what is known of its inputs.
  Step& classify(Step& candidate) const;
  const Program& program() const { return program_; }

  /// Puts `replacement` in the place of `old`, and removes what that leaves unused.
  static void replace(const Value& old, const Value& replacement);
  /// Gives the current step other inputs and a ready kernel. Unlike `replace`, it also serves for a write.
  void reimplement(std::string name, std::vector<Value> inputs, Kernel kernel) const;

 private:
  /// Errors and profiles name a new step by the node whose hook has added it.
  NodeIds own_node() const;

  Program& program_;
  std::unordered_set<int> written_variables_;
};

}  // namespace gradweave::plan
