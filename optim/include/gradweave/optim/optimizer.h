#pragma once

#include <gradweave/core/sources.h>

#include <optional>

namespace gradweave {

/// A variable and the derivative of a loss with respect to it.
struct Gradient {
  Variable variable;
  Output value;
};

struct MinimizeOptions {
  /// By default, all that are trainable.
  std::optional<std::vector<Variable>> variables = {};
  /// If given, it grows by one with each step.
  Variable global_step = {};
};

/// The graph's int64 step counter `global_step`, made on first use.
Variable global_step(const Graph& graph);

/// Adds the nodes of a training step to a graph. An optimizer holds only settings: each `minimize` or
/// `apply_gradients` makes state of its own, named as in TensorFlow (`weights/Adam`).
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// The node that takes one step down the gradient of `loss`.
  Node minimize(const Output& loss, const MinimizeOptions& options = {}) const;
  /// Its first half. Variables that `loss` does not depend on are left out; it is an error if all are.
  std::vector<Gradient> compute_gradients(const Output& loss, const MinimizeOptions& options = {}) const;
  /// Its second half.
  Node apply_gradients(const std::vector<Gradient>& gradients, const MinimizeOptions& options = {}) const;

 protected:
  /// The scope of the update nodes, and the name of the slots.
  virtual std::string_view name() const = 0;
  /// Builds the nodes that write. `outer_scope` is the written scope around the call, for shared state.
  virtual std::vector<Node> build_updates(const std::vector<Gradient>& gradients,
                                          const std::string& outer_scope) const = 0;

  /// A new variable of `shape`, not trainable, under `key` or else the first free `key_N`.
  static Variable make_state(const Variable& like, const std::string& key, const Shape& shape,
                             double initial);
  /// State with the shape of `variable`, under `<variable>/<name>`.
  Variable make_slot(const Variable& variable, double initial = 0) const;
};

struct SGDOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 0.01;
};

/// variable -= learning_rate * gradient
class SGD : public Optimizer {
 public:
  explicit SGD(SGDOptions options = {}) : options_(std::move(options)) {}

 protected:
  std::string_view name() const override { return "GradientDescent"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients,
                                  const std::string& outer_scope) const override;

 private:
  SGDOptions options_;
};

struct AdamOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// Step t subtracts learning_rate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + epsilon). That is
/// TensorFlow's place for epsilon: PyTorch and the paper's first algorithm correct v before they add it.
class Adam : public Optimizer {
 public:
  explicit Adam(AdamOptions options = {}) : options_(std::move(options)) {}

 protected:
  std::string_view name() const override { return "Adam"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients,
                                  const std::string& outer_scope) const override;

 private:
  AdamOptions options_;
};

}  // namespace gradweave
