// Fetching an inner tensor switches fusions off, which changes a step's rounding. So a look is a run of its
// own before the step, whose traces in the session are taken back.
#include "watch/watcher.h"

#include <cmath>
#include <numeric>

#include "core/ancestors.h"
#include "core/fail.h"
#include "core/non_finite.h"
#include "core/session_access.h"
#include "ops/identity.h"
#include "watch/diagnosis.h"

namespace gradweave {
namespace {

std::vector<Node> nodes_of(const std::vector<Output>& tensors) {
  std::vector<Node> nodes;
  for (const Output& tensor : tensors) nodes.push_back(tensor.node());
  return nodes;
}

/// A run that leaves the random streams, and any variable that it writes, as they were.
class TracelessRun {
 public:
  explicit TracelessRun(std::vector<Output> fetches) : fetches_(std::move(fetches)) {
    for (const Node& node : ancestors(nodes_of(fetches_))) {
      if (node.op().kind != OpKind::stateful) continue;
      for (const Output& input : node.inputs()) {
        if (input.node().op().kind == OpKind::variable)
          written_.push_back(node.graph().variable(input.node().name()));
      }
    }
  }

  std::vector<Tensor> operator()(Session& session, const Feeds& feeds) const {
    std::vector<Tensor> values;
    RandomCounters before;
    read_session(session, written_, [&](std::span<const Tensor> storage, const RandomCounters& counters) {
      for (const Tensor& value : storage) values.push_back(value.clone());
      before = counters;
    });
    std::vector<Tensor> results = session.run(feeds, fetches_);
    write_session(session, written_, [&](std::span<Tensor> storage, RandomCounters& counters) {
      for (size_t index = 0; index < values.size(); ++index)
        copy_elements(values[index].dtype(), values[index].data(), storage[index].data(),
                      values[index].size());
      for (auto& [stream, count] : counters) count = before[stream];
    });
    return results;
  }

 private:
  std::vector<Output> fetches_;
  std::vector<Variable> written_;
};

/// The loss, and then for each layer its gradients and its activation.
std::vector<Output> tensors_to_look_at(const Output& loss, const std::vector<WatchedLayer>& layers) {
  std::vector<Output> tensors{loss};
  for (const WatchedLayer& layer : layers) {
    for (const WatchedWeight& weight : layer.weights) tensors.push_back(weight.gradient);
    tensors.push_back(layer.activation);
  }
  std::erase(tensors, Output());
  return tensors;
}

double sum_of(const Tensor& values) {
  const std::vector<double> numbers = values.to_vector<double>();
  return std::accumulate(numbers.begin(), numbers.end(), 0.0);
}

/// A sample may miss the few elements of a gradient that are not zero.
Tensor sample_of_gradient(const Tensor& gradient) {
  const Tensor sample = sample_of(gradient);
  const bool shows_nothing = std::ranges::count(sample.values<double>(), 0.0) == sample.size();
  return shows_nothing ? gradient.cast(DType::float64) : sample;
}

/// Its place among the graph's notes.
std::optional<size_t> last_differentiation_for(const std::vector<Node>& wanted) {
  if (wanted.empty()) return {};
  const std::vector<bool> is_run = mark_ancestors(wanted);
  const auto is_computed = [&](const auto& entry) { return entry.second && is_run.at(entry.second->node); };
  const std::vector<Differentiation>& notes = notes_of(wanted[0].graph()).differentiations;
  for (size_t place = notes.size(); place-- > 0;) {
    if (std::ranges::any_of(notes[place].gradients, is_computed)) return place;
  }
  return {};
}

}  // namespace

/// One loss with its layers.
class Watcher::Training {
 public:
  /// `suffix` keeps its groups of tags apart from those of the watch's other trainings.
  Training(const Watcher& owner, const Graph& graph, const Differentiation& note, std::string suffix)
      : loss_(note.loss.in(graph)),
        layers_(find_layers(graph, note)),
        look_(tensors_to_look_at(loss_, layers_)),
        diagnosis_(layers_),
        dead_units_(layers_.size()),
        writer_(owner.writer_),
        options_(owner.options_),
        warns_(owner.warns_),
        suffix_(std::move(suffix)),
        step_(options_.first_step) {
    for (const WatchedLayer& layer : layers_) {
      for (const WatchedWeight& weight : layer.weights) variables_.push_back(weight.variable);
    }
  }

  void take_step(Session& session, std::span<const Feed> feeds, const std::function<void()>& execute) {
    constexpr int64_t second_look = 10;
    if (step_ == options_.first_step || step_ == second_look || step_ % options_.every == 0) {
      look_at_step(session, Feeds(feeds.begin(), feeds.end()), execute);
    } else {
      execute();
    }
    ++step_;
  }

  const Output& loss() const { return loss_; }

 private:
  void look_at_step(Session& session, const Feeds& feeds, const std::function<void()>& execute) {
    const std::vector<Tensor> before = sample_weights(session);
    std::vector<Tensor> fetched = look_(session, feeds);
    const double loss = sum_of(fetched[0]);
    std::vector<LayerVitals> vitals = measure(before, std::span(fetched).subspan(1));
    fetched.clear();
    std::optional<NonFiniteSource> source;
    if (std::isfinite(loss)) {
      tell(diagnosis_.before_step(vitals, loss));
    } else if (warns_ && !has_told_of_nan_) {
      source = trace_non_finite(session, feeds, {loss_.node()});
    }

    execute();
    // A step with checks has thrown by now.
    if (source) tell_of_nan(*source);
    measure_updates(before, sample_weights(session), vitals);
    tell(diagnosis_.after_step(vitals, loss,
                               [&] { return sum_of(TracelessRun({loss_})(session, feeds)[0]); }));
    log_scalars(vitals);
  }

  std::vector<Tensor> sample_weights(Session& session) const {
    std::vector<Tensor> samples;
    read_session(session, variables_, [&](std::span<const Tensor> values, const RandomCounters&) {
      for (const Tensor& value : values) samples.push_back(sample_of(value));
    });
    return samples;
  }

  std::vector<LayerVitals> measure(std::span<const Tensor> weight_samples, std::span<const Tensor> fetched) {
    std::vector<LayerVitals> all(layers_.size());
    auto next_weight = weight_samples.begin(), next_fetched = fetched.begin();
    for (size_t place = 0; place < layers_.size(); ++place) {
      const WatchedLayer& layer = layers_[place];
      MeanSquare weights, gradients, activations;
      const auto take = [&](std::string_view group, std::string_view part, const Tensor& sample,
                            int64_t count, MeanSquare& size) {
        size.add(sample, count);
        if (writer_ && std::isfinite(size.root()))
          writer_->histogram(tag(group, place) + std::string(part), sample, step_);
      };
      for (const auto& [variable, gradient] : layer.weights) {
        const std::string part = '/' + variable.key().substr(variable.key().rfind('/') + 1);
        take("weights", part, *next_weight++, variable.shape().size(), weights);
        if (!gradient) continue;
        const Tensor& values = *next_fetched++;
        take("gradients", part, sample_of_gradient(values), values.size(), gradients);
      }
      LayerVitals& vitals = all[place];
      if (layer.activation) {
        const Tensor& values = *next_fetched++;
        const Tensor sample = sample_of(values);
        take("activations", "", sample, values.size(), activations);
        if (is_op(layer.activation.node(), {"Relu", "Relu6"}))
          vitals.dead = dead_units_[place].share_after(values, layer.unit_axis);
        vitals.saturated = saturated_share(layer.activation.node(), sample);
      }
      vitals.weights = weights.root();
      vitals.gradients = gradients.root();
      vitals.activations = activations.root();
    }
    return all;
  }

  void measure_updates(std::span<const Tensor> before, std::vector<Tensor> after,
                       std::span<LayerVitals> vitals) const {
    for (size_t place = 0, index = 0; place < layers_.size(); ++place) {
      MeanSquare update;
      for (const WatchedWeight& weight : layers_[place].weights) {
        const std::span<double> change = after[index].values<double>();
        std::ranges::transform(change, before[index].values<double>(), change.begin(), std::minus());
        update.add(after[index++], weight.variable.shape().size());
      }
      if (vitals[place].weights > 0) vitals[place].update_ratio = update.root() / vitals[place].weights;
    }
  }

  void log_scalars(std::span<const LayerVitals> vitals) {
    if (!writer_) return;
    for (const auto& [group, figure] : {std::pair{"update_ratio", &LayerVitals::update_ratio},
                                        {"dead_units", &LayerVitals::dead},
                                        {"saturated_units", &LayerVitals::saturated}}) {
      std::optional<double> largest;
      for (size_t place = 0; place < vitals.size(); ++place) {
        const std::optional<double>& value = vitals[place].*figure;
        if (value) writer_->scalar(tag(group, place), *value, step_);
        largest = std::max(largest, value);
      }
      if (largest) writer_->scalar(fmt::format("all_layers{}/largest_{}", suffix_, group), *largest, step_);
    }
  }

  /// TensorBoard folds tags by their first part, and the number keeps the layers in the model's order.
  std::string tag(std::string_view group, size_t place) const {
    return fmt::format("{}{}/{:0{}}_{}", group, suffix_, place + 1, std::to_string(layers_.size()).size(),
                       layers_[place].name);
  }

  void tell_of_nan(const NonFiniteSource& source) {
    has_told_of_nan_ = true;
    const std::string line = source.node.line();
    tell({fmt::format(
        "the loss is not finite. {}. The option check_finite of minimize stops at the first such step{}",
        source.description, line.empty() ? "" : ". At " + line)});
  }

  void tell(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (warns_) warn(fmt::format("step {}: {}", step_, warning));
      told_ += fmt::format("step {}: {}\n", step_, warning);
    }
    if (writer_ && !warnings.empty()) writer_->text("all_layers" + suffix_ + "/warnings", told_, step_);
  }

  const Output loss_;
  const std::vector<WatchedLayer> layers_;
  std::vector<Variable> variables_;
  const TracelessRun look_;
  Diagnosis diagnosis_;
  std::vector<DeadUnits> dead_units_;
  std::optional<summary::Writer> writer_;
  const WatchOptions options_;
  const bool warns_;
  const std::string suffix_;
  int64_t step_;
  bool has_told_of_nan_ = false;
  std::string told_;
};

Watcher::Watcher(std::optional<summary::Writer> writer, WatchOptions options, bool warns)
    : writer_(std::move(writer)), options_(options), warns_(warns) {
  if (options.every < 1) fail("a watch cannot look every {} steps; give it 1 or more", options.every);
}

Watcher::~Watcher() = default;

Watcher::Training& Watcher::training_in(const Graph& graph, const detail::RunCall& call) {
  if (!trainings_.empty() && trainings_.begin()->second->loss().graph() != graph)
    fail("this Watch follows another graph; make one for each");
  request_.clear();
  for (const Node* target : call.targets) request_.push_back(target->id());
  for (const Output* fetch : call.fetches) request_.push_back(fetch->node().id());
  if (const auto known = by_request_.find(request_); known != by_request_.end()) return *known->second;

  std::vector<Node> targets, fetched;
  for (const Node* target : call.targets) targets.push_back(*target);
  for (const Output* fetch : call.fetches) fetched.push_back(fetch->node());
  // The step goes first, since a fetch may be a gradient that is only looked at.
  std::optional<size_t> place = last_differentiation_for(targets);
  if (!place) place = last_differentiation_for(fetched);
  if (!place)
    fail("this run has no training step to watch; pass the Watch only with the node that minimize() gave");
  std::unique_ptr<Training>& training = trainings_[*place];
  if (!training) {
    training =
        std::make_unique<Training>(*this, graph, notes_of(graph).differentiations[*place],
                                   trainings_.size() == 1 ? "" : fmt::format("_{}", trainings_.size()));
  }
  return *(by_request_[request_] = training.get());
}

void Watcher::observe(Session& session, const detail::RunCall& call, const std::function<void()>& execute) {
  training_in(session.graph(), call).take_step(session, call.feeds, execute);
}

Watch::Watch(std::optional<summary::Writer> writer, WatchOptions options)
    : watcher_(std::make_shared<Watcher>(std::move(writer), options, true)) {}

void Watch::observe(Session& session, const detail::RunCall& call, const std::function<void()>& execute) {
  watcher_->observe(session, call, execute);
}

}  // namespace gradweave
