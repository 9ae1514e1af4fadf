#include <gradweave/ops/layer.h>
#include <gradweave/ops/math.h>
#include <gradweave/ops/reductions.h>

#include <cmath>
#include <set>
#include <utility>

#include "core/ancestors.h"
#include "core/fail.h"
#include "core/graph_notes.h"
#include "ops/layer_names.h"

namespace gradweave {
namespace {

struct Weight {
  /// Below the layer's scope.
  std::string path;
  Variable variable;
  /// False for state such as moving statistics, which is never trained.
  bool is_parameter;
  /// False if it belongs to a layer that was first applied outside this one.
  bool was_made_here;
};

struct AddedLoss {
  Output value;
  /// For a penalty: the variable that it is on.
  Variable penalized = {};
};

struct SummaryRow {
  std::string name;
  Shape shape;
  int64_t parameters;
};

int64_t count_elements(const std::vector<Weight>& weights, bool only_trainable) {
  int64_t count = 0;
  for (const Weight& weight : weights) {
    if (!only_trainable || weight.variable.trainable()) count += weight.variable.shape().size();
  }
  return count;
}

std::string with_commas(int64_t number) {
  std::string digits = std::to_string(number);
  for (auto place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

}  // namespace

struct Layer::State {
  std::string name;
  bool was_named = false;
  std::string kind;
  /// Where it was constructed.
  Origin origin;
  /// If not empty, its scope has this name, and only its variables' keys have `name`.
  std::string function_name = {};
  bool trainable = true;
  std::vector<Weight> weights = {};
  /// From its first application: the layer itself, and then those in it.
  std::vector<SummaryRow> rows = {};
  Penalty penalty = {};
  std::vector<Output> losses = {};
};

/// One application of a layer, while it is under way. Each knows the one around it, which is how a mode is
/// handed down and how a layer learns the variables of the layers in it.
class Layer::Application {
 public:
  Application(State& layer, const std::string& name, bool is_name_fixed, const Output& x,
              std::optional<Mode> mode)
      : layer_(layer),
        name_(name),
        is_name_fixed_(is_name_fixed),
        input_(x),
        graph_(x.graph()),
        scope_(layer.function_name.empty() ? graph_.scope(name)
                                           : renamed_scope(graph_, layer.function_name, name)),
        written_path_(graph_.written_scope_path()),
        dtype_(is_floating(x.dtype()) ? x.dtype() : DType::float32),
        earlier_weights_(layer.weights.size()),
        outer_(std::exchange(innermost, this)),
        mode_(mode || !outer_ ? mode : outer_->mode_) {}
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  ~Application() { innermost = outer_; }

  static Application& of(const State& layer) {
    if (!innermost || &innermost->layer_ != &layer) {
      fail("layer '{}': apply() is not to be called directly; call the layer itself, as in layer(x)",
           layer.name);
    }
    return *innermost;
  }

  static void add_loss(const Output& values) {
    if (!innermost)
      fail("add_loss() belongs in the body of a layer or a model; elsewhere, add to the loss yourself");
    if (!is_floating(values.dtype()))
      innermost->reject(fmt::format("add_loss() takes float32 or float64, not {}", values.dtype()));
    innermost->losses_.push_back({reduce_mean(values, {}, {}, "added_loss")});
  }

  Output run(const std::function<Output()>& build) {
    const int first_node = graph_.node_count();
    Output result = build();
    if (!result) reject("it returned no tensor");
    const bool is_renamed = !layer_.function_name.empty();
    const std::string path = scope_name();
    notes_of(graph_).layers.push_back({path, is_renamed ? layer_.function_name : layer_.kind, first_node,
                                       graph_.node_count(), !rows_.empty(), mode_ == Mode::inference});
    hand_losses_on();
    const std::string shown = is_renamed ? path.substr(path.rfind('/') + 1) : name_ + suffix();
    rows_.insert(rows_.begin(), {shown, result.shape(), count_elements(layer_.weights, false)});
    if (layer_.rows.empty()) layer_.rows = rows_;
    for (size_t index = 0; outer_ && index < rows_.size(); ++index) {
      outer_->rows_.push_back(rows_[index]);
      outer_->rows_.back().name.insert(0, "  ");
    }
    return result;
  }

  bool is_training() const {
    if (!mode_) reject("it has to know whether it is being trained; pass Mode::training or Mode::inference");
    return mode_ == Mode::training;
  }

  Variable weight(std::string_view name, const Shape& shape, const Initializer& initializer,
                  bool is_parameter) {
    const std::string written = graph_.written_scope_path() + std::string(name);
    auto [variable, holder] = find(written);
    const std::string key = numbered(written);
    const bool is_new = !variable;
    if (is_new) {
      variable =
          gradweave::variable(graph_, key + '/', shape, initializer, {dtype_, is_parameter && !is_frozen()});
    } else if (variable.graph() != graph_) {
      reject("its variables are in another graph");
    } else if (variable.shape() != shape || variable.dtype() != dtype_) {
      reject(fmt::format("'{}' is {} {}, but this input needs {} {}; use a second layer for it",
                         variable.key(), variable.dtype(), variable.shape(), dtype_, shape));
    }
    // The layers between this one and the holder take their predecessors' place, so it is theirs too.
    bool is_own = true;
    for (Application* around = this; around; around = around->outer_) {
      std::vector<Weight>& weights = around->layer_.weights;
      auto entry = std::ranges::find(weights, variable, &Weight::variable);
      if (entry == weights.end())
        entry = weights.insert(entry, {around->path_of(key), variable, is_parameter, is_own});
      is_own &= around != holder;
      if (entry->was_made_here) around->used_.emplace(entry->path, variable);
    }
    return variable;
  }

 private:
  [[noreturn]] void reject(std::string_view problem) const { fail("layer '{}': {}", scope_name(), problem); }

  std::string scope_name() const { return scope_.path().substr(0, scope_.path().size() - 1); }
  std::string suffix() const { return number_ == 0 ? "" : fmt::format("_{}", number_); }

  /// A path as it was written, with the numbers of this application and of those around it.
  std::string numbered(std::string path) const {
    for (const Application* around = this; around; around = around->outer_) {
      if (path.starts_with(around->written_path_))
        path.insert(around->written_path_.size() - 1, around->suffix());
    }
    return path;
  }

  std::string path_of(const std::string& key) const {
    const std::string own = numbered(written_path_);
    return key.starts_with(own) ? key.substr(own.size()) : key;
  }

  /// The variable that this application is to use again and the application that holds it, or none if it has
  /// to make one. Where the key is another layer's, the outermost application that the two do not share takes
  /// its next number.
  ///
  /// A layer that is constructed inside another's `apply` is a new object each time. It takes over what its
  /// predecessor made in an earlier application of the layer around it.
  std::pair<Variable, const Application*> find(const std::string& written) {
    for (;;) {
      const std::string key = numbered(written);
      Application* unshared = this;
      Variable rival;
      for (Application* around = this; around && !rival; around = around->outer_) {
        const std::string path = around->path_of(key);
        if (around != this && around->used_.contains(path)) {
          rival = around->used_.at(path);
          continue;
        }
        const std::vector<Weight>& weights = around->layer_.weights;
        for (const Weight& weight :
             std::span(weights).first(around == this ? weights.size() : around->earlier_weights_)) {
          if (weight.was_made_here && weight.path == path) return {weight.variable, around};
        }
        unshared = around;
      }
      if (!rival && !graph_.contains(key)) return {};
      if (unshared->is_name_fixed_ || !unshared->comes_from(rival ? rival.ref().node() : graph_.node(key))) {
        reject(
            fmt::format("'{}' exists already. Give each layer a name of its own, or apply one layer twice to "
                        "share its variables",
                        rival ? rival.key() : key));
      }
      ++unshared->number_;
    }
  }

  bool comes_from(const Node& node) {
    if (is_upstream_.empty()) is_upstream_ = mark_ancestors({input_.node()});
    return node.id() < std::ssize(is_upstream_) && is_upstream_[node.id()];
  }

  /// A variable has one penalty: the first that it meets.
  void keep_loss(const AddedLoss& loss) {
    if (!loss.penalized || std::ranges::count(losses_, loss.penalized, &AddedLoss::penalized) == 0)
      losses_.push_back(loss);
  }

  void hand_losses_on() {
    const auto [l1, l2] = layer_.penalty;
    for (const Weight& weight : layer_.weights) {
      const Variable& values = weight.variable;
      if (l1 + l2 == 0 || !weight.is_parameter || values.shape().rank() < 2 ||
          values.key().ends_with("/bias"))
        continue;
      const Scope scope = graph_.scope("penalty");
      std::vector<Output> terms;
      if (l1 > 0) terms.push_back(l1 * reduce_sum(abs(values)));
      if (l2 > 0) terms.push_back(l2 * reduce_sum(square(values)));
      keep_loss({add_n(terms), values});
    }
    layer_.losses.clear();
    for (const AddedLoss& loss : losses_) {
      layer_.losses.push_back(loss.value);
      if (outer_) outer_->keep_loss(loss);
    }
  }

  bool is_frozen() const { return !layer_.trainable || (outer_ && outer_->is_frozen()); }

  static inline thread_local Application* innermost = nullptr;

  State& layer_;
  std::string name_;
  bool is_name_fixed_;
  /// Follows the name in the keys of variables, if it is not 0.
  int number_ = 0;
  Output input_;
  /// By node id, once it is needed: whether the input comes from there.
  std::vector<bool> is_upstream_;
  Graph graph_;
  Scope scope_;
  std::string written_path_;
  DType dtype_;
  size_t earlier_weights_;
  /// The variables that were made in this layer, and that this application has used so far, by their paths.
  std::map<std::string, Variable> used_;
  std::vector<AddedLoss> losses_;
  std::vector<SummaryRow> rows_;
  Application* outer_;
  std::optional<Mode> mode_;
};

Layer::Layer(std::string_view kind, std::string_view name)
    : state_(std::make_shared<State>(State{std::string(name.empty() ? kind : name), !name.empty(),
                                           std::string(kind), Origin::here()})) {}

void detail::LayerNames::name_function(const Layer& layer, std::string_view name) {
  Layer::State& state = *layer.state_;
  if (!state.was_named && state.kind == "lambda" && state.function_name.empty()) state.function_name = name;
}

const std::string& Layer::name() const { return state_->name; }

Output Layer::operator()(const Output& x, std::optional<Mode> mode) const {
  return enter(x, mode, [&] { return apply(x); });
}

Output Layer::enter(const Output& x, std::optional<Mode> mode, const std::function<Output()>& build) const {
  return Application(*state_, name(), state_->was_named, x, mode).run(build);
}

Variable Layer::weight(std::string_view name, const Shape& shape, const Initializer& initializer,
                       bool trainable) const {
  return Application::of(*state_).weight(name, shape, initializer, trainable);
}

bool Layer::is_training() const { return Application::of(*state_).is_training(); }

void add_loss(const Output& values) { Layer::Application::add_loss(values); }

std::vector<Output> Layer::losses() const { return state_->losses; }

void Layer::set_penalty(Penalty penalty) const {
  if (!(penalty.l1 >= 0 && penalty.l2 >= 0 && std::isfinite(penalty.l1 + penalty.l2)))
    fail("layer '{}': a penalty's l1 and l2 cannot be {} and {}", name(), penalty.l1, penalty.l2);
  state_->penalty = penalty;
}

std::vector<Variable> Layer::variables() const {
  std::vector<Variable> variables;
  for (const Weight& weight : state_->weights) variables.push_back(weight.variable);
  return variables;
}

Variable Layer::variable(std::string_view path) const {
  std::string paths;
  for (const Weight& weight : state_->weights) {
    if (weight.path == path) return weight.variable;
    paths += fmt::format("{}'{}'", paths.empty() ? "" : ", ", weight.path);
  }
  fail("layer '{}' has no variable '{}'; it has {}", name(), path, paths.empty() ? "none so far" : paths);
}

void Layer::set_trainable(bool trainable) const {
  state_->trainable = trainable;
  for (const Weight& weight : state_->weights)
    weight.variable.set_trainable(trainable && weight.is_parameter);
}

std::string Layer::summary() const {
  const std::vector<SummaryRow>& rows = state_->rows;
  if (rows.empty()) fail("layer '{}' has no shapes until it has been applied", name());
  size_t name_width = 5, shape_width = 6;
  for (const SummaryRow& row : rows) {
    name_width = std::max(name_width, row.name.size());
    shape_width = std::max(shape_width, to_string(row.shape).size());
  }
  const auto line = [&](std::string_view name, std::string_view shape, std::string_view count) {
    return fmt::format("{:{}}  {:{}}  {:>12}\n", name, name_width, shape, shape_width, count);
  };
  std::string table = line("Layer", "Output", "Parameters");
  for (const SummaryRow& row : rows)
    table += line(row.name, to_string(row.shape), with_commas(row.parameters));
  return table + fmt::format("{} of {} parameters are trainable\n",
                             with_commas(count_elements(state_->weights, true)),
                             with_commas(count_elements(state_->weights, false)));
}

Chain::Chain(std::vector<AnyLayer> layers, std::string_view name)
    : Layer("chain", name), layers_(std::move(layers)) {
  std::set<std::string> taken;
  for (const AnyLayer& layer : layers_) {
    if (layer->state_->was_named) taken.insert(layer->name());
  }
  for (const AnyLayer& layer : layers_) {
    std::string& unique = names_.emplace_back(layer->name());
    for (int number = 1; !layer->state_->was_named && !taken.insert(unique).second; ++number) {
      unique = fmt::format("{}_{}", layer->name(), number);
    }
  }
}

Output Chain::apply(const Output& x) const {
  Output result = x;
  for (size_t index = 0; index < layers_.size(); ++index) {
    const Layer& layer = *layers_[index];
    // No line of the user's applies it, so the one that lists it stands in. GCC gives a wrong line to the
    // conversion of a bare function, for which the chain's own is the closest.
    const bool is_bare_function = layer.state_->kind == "lambda" && !layer.state_->was_named;
    const OriginScope listed((is_bare_function ? state_ : layer.state_)->origin);
    result =
        Application(*layer.state_, names_[index], true, result, {}).run([&] { return layer.apply(result); });
  }
  return result;
}

Lambda::Lambda(Function function, std::string_view name) : Lambda(std::move(function), "lambda", name) {}

Lambda::Lambda(Function function, std::string_view kind, std::string_view name)
    : Layer(kind, name), function_(std::move(function)) {
  if (!function_) fail("layer '{}' needs a function", this->name());
}

Output Lambda::apply(const Output& x) const { return function_(x); }

}  // namespace gradweave
