// What a layer is. layers.h has the built-in ones.
#pragma once

#include <gradweave/core/sources.h>

#include <optional>

namespace gradweave {

namespace detail {
struct LayerNames;
}

/// Dropout and batch normalisation build different nodes for each.
enum class Mode { training, inference };

/// l1 * sum(|w|) + l2 * sum(w^2)
struct Penalty {
  double l1 = 0;
  double l2 = 0;
};

/// A function of tensors that owns variables. It makes them when it is first applied, and uses the same ones
/// each time after that. Copies refer to the same layer.
///
/// Its nodes and variables are in a scope with its name, by default its kind ("dense"). A second one of that
/// kind is numbered ("dense_1") if it is in a Chain, or if its input comes from the first. Otherwise it needs
/// a name, so that checkpoint keys do not depend on the order in which C++ evaluates arguments.
///
/// A layer of your own derives from this class, and may apply other layers:
///
///     class Gain : public gw::Layer {
///      public:
///       explicit Gain(std::string_view name = {}) : Layer("gain", name) {}
///       gw::Output apply(const gw::Output& x) const override {
///         const gw::Variable gain = weight("gain", {}, gw::init::ones());
///         return x * gain;
///       }
///     };
class Layer {
 public:
  virtual ~Layer() = default;

  /// Without a mode, that of the layer or model that this one is applied in.
  Output operator()(const Output& x, std::optional<Mode> mode = {}) const;

  const std::string& name() const;
  /// Its own and those of the layers in it, in order of first use. Empty until it has been applied.
  std::vector<Variable> variables() const;
  /// One of them, by its path in the layer: "kernel", or "dense_1/kernel".
  Variable variable(std::string_view path) const;
  /// Freezes or thaws its variables for optimizers that are applied from now on.
  void set_trainable(bool trainable) const;
  /// A table of the layers in it, with their output shapes and their numbers of parameters.
  std::string summary() const;
  /// The scalars that `add_loss` and `penalized` added in its latest application, in the layers in it too.
  std::vector<Output> losses() const;

 protected:
  Layer(std::string_view kind, std::string_view name);

  /// Builds the nodes. The layer's scope is open.
  virtual Output apply(const Output& x) const = 0;

  /// For `apply`: the layer's variable of this name. It has the input's dtype if that is real, else float32.
  Variable weight(std::string_view name, const Shape& shape, const Initializer& initializer,
                  bool trainable = true) const;
  /// For `apply`. Throws if no mode was given.
  bool is_training() const;
  /// For a method that takes more inputs than `apply`: calls `build` in the way that `apply` is called.
  Output enter(const Output& x, std::optional<Mode> mode, const std::function<Output()>& build) const;

 private:
  friend class Chain;
  friend struct detail::LayerNames;
  friend void add_loss(const Output& values);
  template <std::derived_from<Layer> Given>
  friend Given penalized(Given layer, Penalty penalty);
  struct State;
  class Application;

  void set_penalty(Penalty penalty) const;

  std::shared_ptr<State> state_;
};

/// For the body of a layer or a model: adds the mean of `values` to the model's loss.
void add_loss(const Output& values);

/// The same layer, which from now on adds `penalty` to the model's loss, once however often it is applied.
/// That covers its kernels and embeddings and those of the layers in it: the parameters with several axes.
template <std::derived_from<Layer> Given>
Given penalized(Given layer, Penalty penalty) {
  static_cast<const Layer&>(layer).set_penalty(penalty);
  return layer;
}

/// A function as a layer. Layers that it constructs keep their variables from one application to the next.
class Lambda : public Layer {
 public:
  using Function = std::function<Output(const Output& x)>;
  explicit Lambda(Function function, std::string_view name = {});

 protected:
  Lambda(Function function, std::string_view kind, std::string_view name);
  Output apply(const Output& x) const override;

 private:
  Function function_;
};

/// A function of one tensor, such as `gw::relu` or a lambda. By default, none.
class Activation {
 public:
  Activation() = default;
  Activation(Output (*op)(const Output& x, std::string_view name))
      : function_([op](const Output& x) { return op(x, {}); }) {}
  template <class Function>
  requires std::is_invocable_r_v<Output, Function, const Output&> Activation(Function function)
      : function_(std::move(function)) {}

  Output operator()(const Output& x) const { return function_ ? function_(x) : x; }

 private:
  Lambda::Function function_;
};

/// Holds a layer of any class, or a function of one tensor.
class AnyLayer {
 public:
  /// The scope of a built-in function, such as `gw::relu`, has its name.
  AnyLayer(Output (*op)(const Output& x, std::string_view name));
  template <class Given>
  requires(!std::same_as<Given, AnyLayer> && std::convertible_to<Given, Activation>) AnyLayer(Given given) {
    if constexpr (std::derived_from<Given, Layer>) {
      layer_ = std::make_shared<Given>(std::move(given));
    } else {
      layer_ = std::make_shared<Lambda>(Activation(std::move(given)));
    }
  }

  const Layer& operator*() const { return *layer_; }
  const Layer* operator->() const { return layer_.get(); }

 private:
  std::shared_ptr<const Layer> layer_;
};

/// Layers, one after the other. Those without a name are numbered in order: "dense", "dense_1".
class Chain : public Layer {
 public:
  explicit Chain(std::vector<AnyLayer> layers, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  std::vector<AnyLayer> layers_;
  std::vector<std::string> names_;
};

}  // namespace gradweave
