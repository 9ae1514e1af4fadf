#pragma once

#include <gradweave/core/sources.h>
#include <gradweave/optim/world.h>

#include <optional>

namespace gradweave {

/// A variable and the derivative of a loss with respect to it.
struct Gradient {
  Variable variable;
  Output value;
};

struct MinimizeOptions {
  /// By default, all that are trainable. One that is listed trains even if it is frozen, but for moving
  /// statistics.
  std::optional<std::vector<Variable>> variables = {};
  /// If given, it grows by one with each step.
  Variable global_step = {};
  /// If positive, each element of each gradient is cut to this size.
  double clip_value = 0;
  /// If positive, all gradients are scaled down alike, so that their joint Euclidean norm is at most this.
  double clip_norm = 0;
  /// Makes the step throw, before it has changed anything, if a gradient or a batch's statistic is not finite
  /// or a gradient's square overflows. `Model::compile` always sets it.
  bool check_finite = false;

  /// These two are for `Model::compile` only.
  /// Each step takes this many batches, or the rest of the epoch, and applies the gradient of all their rows.
  int64_t accumulate = 1;
  /// If positive, keeps a moving average of the weights, of which each step keeps this share. Validation and
  /// `on_epoch` see the average, and `fit` leaves the model with it.
  double average_weights = 0;
};

/// The graph's int64 step counter `global_step`, made on first use.
Variable global_step(const Graph& graph);

/// Adds the nodes of a training step to a graph. An optimizer holds only settings: each `minimize` or
/// `apply_gradients` makes state of its own, named as in TensorFlow (`weights/Adam`). One of your own
/// overrides `name` and `build_updates`.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// The node that takes one step down the gradient of `loss`.
  Node minimize(const Output& loss, const MinimizeOptions& options = {}) const;
  /// Its first half. Variables that `loss` does not depend on are left out; it is an error if all are.
  std::vector<Gradient> compute_gradients(const Output& loss, const MinimizeOptions& options = {}) const;
  /// Its second half: clips, updates, and moves the statistics of the BatchNorm layers that it trains.
  Node apply_gradients(const std::vector<Gradient>& gradients, const MinimizeOptions& options = {}) const;
  /// For gradients that are summed over several runs: the node to run with each batch, which moves the
  /// statistics of the BatchNorm layers behind `loss`. Build it before `apply_gradients`.
  Node update_statistics(const Output& loss) const;

  /// The ranks over which it averages gradients: this process alone, unless it comes from `data_parallel`.
  const World& world() const { return world_; }

 protected:
  /// The scope of the update nodes, and the name of the slots.
  virtual std::string_view name() const = 0;
  /// Builds the nodes that write. It is called inside that scope.
  virtual std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const = 0;

  /// State with the shape and dtype of `variable`, under `<variable>/<name()>`. A key that is taken gets a
  /// number.
  Variable make_slot(const Variable& variable, double initial = 0) const;
  /// The same for one number that all variables share, under `key` in the scope that called `minimize`.
  Variable make_scalar(const Variable& like, std::string_view key, double initial) const;

 private:
  template <std::derived_from<Optimizer> Wrapped>
  friend Wrapped data_parallel(Wrapped optimizer, const World& world);

  World world_;
};

/// The same optimizer, with each gradient averaged over the ranks as by `World::mean`, before it is clipped.
/// The loss has to be a mean over the rows of a batch. A model that is compiled with the result shares the
/// work of `fit` and `evaluate` among the ranks.
template <std::derived_from<Optimizer> Wrapped>
[[nodiscard]] Wrapped data_parallel(Wrapped optimizer, const World& world) {
  static_cast<Optimizer&>(optimizer).world_ = world;
  return optimizer;
}

struct SGDOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
};

/// velocity = momentum * velocity + gradient, and then variable -= learning_rate * velocity, or with Nesterov
/// learning_rate * (gradient + momentum * velocity). Without momentum it keeps no state.
class SGD : public Optimizer {
 public:
  explicit SGD(SGDOptions options = {}) : options_(std::move(options)) {}

 protected:
  std::string_view name() const override { return options_.momentum == 0 ? "GradientDescent" : "Momentum"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const override;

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
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const override;

 private:
  AdamOptions options_;
};

struct AdamWOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 1e-3;
  double weight_decay = 0.004;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Which variables decay; by default, all.
  std::function<bool(const Variable&)> decays = {};
};

/// Multiplies each variable by 1 - learning_rate * weight_decay, and then takes Adam's step.
class AdamW : public Adam {
 public:
  explicit AdamW(AdamWOptions options = {});

 protected:
  std::string_view name() const override { return "AdamW"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const override;

 private:
  AdamWOptions options_;
};

struct RMSPropOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 1e-3;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
};

/// squares = rho * squares + (1 - rho) * gradient^2, from 0 as in Keras. The step is momentum times the last
/// step, plus learning_rate * gradient / sqrt(squares + epsilon).
class RMSProp : public Optimizer {
 public:
  explicit RMSProp(RMSPropOptions options = {}) : options_(std::move(options)) {}

 protected:
  std::string_view name() const override { return "RMSProp"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const override;

 private:
  RMSPropOptions options_;
};

struct AdagradOptions {
  /// A number, or a scalar tensor.
  Operand learning_rate = 0.01;
  double initial_accumulator = 0.1;
};

/// accumulator += gradient^2, and then variable -= learning_rate * gradient / sqrt(accumulator).
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(AdagradOptions options = {}) : options_(std::move(options)) {}

 protected:
  std::string_view name() const override { return "Adagrad"; }
  std::vector<Node> build_updates(const std::vector<Gradient>& gradients) const override;

 private:
  AdagradOptions options_;
};

}  // namespace gradweave
