// What an op is. Built-in ops and a user's own are written against the same types.
#pragma once

#include <gradweave/core/node.h>

#include <functional>
#include <limits>
#include <optional>

namespace gradweave {

namespace plan {
class Rewriter;
}

/// Stands for an entry of an integer tensor that is not known yet.
inline constexpr int64_t unknown_entry = std::numeric_limits<int32_t>::min();

/// What is known about a tensor before it is computed.
struct TensorInfo {
  DType dtype = DType::unknown;
  Shape shape = Shape::unknown();
  /// The value, if it is known.
  Tensor value = {};
  /// Otherwise, for a few integers such as a shape: the entries, with `unknown_entry` in the gaps.
  Tensor partial_value = {};
};

/// One application of an op, as its shape rule and its kernel set-up see it.
struct OpContext {
  /// Lets a family of ops share its functions.
  std::string_view type;
  const Attrs& attrs;
  std::span<const TensorInfo> inputs;
  /// What the shape rule returned; empty while it runs.
  std::span<const TensorInfo> outputs = {};

  DType dtype(size_t input) const { return inputs[input].dtype; }
  const Shape& shape(size_t input) const { return inputs[input].shape; }
  /// An integer input's entries, if all are known. In `prepare`, those of a `const` input always are.
  std::optional<std::vector<int64_t>> integers(size_t input) const;
  /// An integer input's entries with `unknown_entry` in the gaps, if at least their number is known.
  std::optional<std::vector<int64_t>> partial_integers(size_t input) const;
  /// The shape that an integer vector spells, as far as it is known.
  Shape spelled_shape(size_t input) const;
};

/// Where a kernel's data lies during one run. Outputs and scratch are aligned to 64 bytes and hold garbage.
struct Buffers {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  void* shared_scratch = nullptr;
  std::byte* first_worker_scratch = nullptr;
  size_t worker_stride = 0;
  /// For random ops: the stream's key, and how many runs have drawn from it.
  uint64_t random_key = 0;
  uint64_t random_counter = 0;

  template <class T>
  const T* in(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  /// For an op that writes variables, output k is the storage of input k.
  template <class T>
  T* out(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
  template <class T>
  T* scratch() const {
    return static_cast<T*>(shared_scratch);
  }
  template <class T>
  T* worker_scratch(int worker) const {
    return reinterpret_cast<T*>(first_worker_scratch + static_cast<size_t>(worker) * worker_stride);
  }
};

/// An op, set up for known shapes. Several threads may call `run` at once, so it keeps no state.
struct Kernel {
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
  /// Scratch that each worker of `parallel_for` has to itself.
  size_t worker_scratch_bytes = 0;
  /// Arithmetic of the textbook algorithm, for profiles.
  double flops = 0;
};

/// Asks for the gradient with respect to one input of a node.
struct GradientContext {
  Node node;
  /// The input that is asked about.
  int wanted;
  /// The gradient with respect to each output; no tensor where nothing depends on that output.
  std::span<const Output> output_gradients;
  /// If not null, keeps a node that serves several inputs from the first question about them to the last.
  Node* shared = nullptr;

  Output input(int index) const { return node.input(index); }
  Output output(int index = 0) const { return node.output(index); }
  const Output& gradient(size_t output = 0) const { return output_gradients[output]; }
};

/// The gradient of an op whose results do not vary smoothly with its inputs, such as ArgMax.
Output not_differentiable(const GradientContext& context);

enum class OpKind {
  /// Its outputs depend on its inputs alone, so it may be folded, merged or dropped.
  pure,
  /// Pure, and only moves its inputs' elements about, so it also works on partly known values.
  rearranges,
  /// Output 0 is the data of input 0, under the inferred shape. It has no kernel.
  view,
  /// Draws from a random stream of its own.
  random,
  /// Has state or an effect outside the graph: runs exactly once in each run that reaches it.
  stateful,
  /// Has no kernel, since its value comes from a feed, from the session's storage, or does not exist.
  placeholder,
  variable,
  no_op,
  /// Imported, and not one of ours. It can be listed and logged; a run that needs it is an error.
  unsupported,
  /// A loop or a branch. It has no kernel: the session runs the parts of the graph that it names.
  control,
};

/// The definition of an op. Its functions report bad input by throwing Error; the node's name is added.
struct OpDef {
  std::string_view type;

  /// The inputs, separated by commas, each as `[use] type[:kind][...]`. "*" accepts anything.
  ///  - type: a dtype ("int32"), or the attribute that records it ("T"). Inputs that share one must agree.
  ///  - kind: "float", "number" or "index" (int32 or int64) narrows the dtypes.
  ///  - use: "const" if the value decides a shape, "shape" if only the shape is read, "ref" for a variable
  ///    that is updated and "out" for one that is overwritten. Variables come first.
  ///  - "...": one or more such inputs, counted by the attribute "N".
  std::string_view inputs = "*";

  /// The shape rule. It runs as the graph is built, and again once every shape is known.
  std::vector<TensorInfo> (*infer)(const OpContext&) = nullptr;
  /// Sets up the kernel, once for each plan. Not needed if the shape rule gives the outputs' values. That is
  /// how an op's shape may depend on its data: it declares its inputs `const`.
  Kernel (*prepare)(const OpContext&) = nullptr;
  /// Builds the gradient, or returns no tensor for zero. Without one, differentiating the op is an error.
  Output (*gradient)(const GradientContext&) = nullptr;

  OpKind kind = OpKind::pure;
  /// Whether the kernel rejects some data. It then runs even if its results turn out not to be needed.
  bool can_fail = false;

  /// The planner's hook for built-in fusions. Not part of the public API.
  void (*rewrite)(plan::Rewriter&) = nullptr;
};

}  // namespace gradweave
