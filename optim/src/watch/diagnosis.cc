#include "watch/diagnosis.h"

#include <utility>

#include "core/fail.h"

namespace gradweave {
namespace {

/// Sound trainings lose well over half of a wide layer's units.
constexpr double most_stuck_units = 0.95;
constexpr double largest_growth = 1e3;
/// Of the largest gradient of any layer.
constexpr double least_gradient_share = 1e-6;

bool is_detached(const WatchedLayer& layer) {
  return std::ranges::none_of(layer.weights,
                              [](const WatchedWeight& weight) { return bool(weight.gradient); });
}

}  // namespace

void Diagnosis::note(Trouble trouble, size_t layer, const std::string& description) {
  if (!reported_.emplace(trouble, layer).second) return;
  findings_.try_emplace(trouble, Finding{description}).first->second.layers.push_back(&layers_[layer]);
}

std::vector<std::string> Diagnosis::take_warnings() {
  std::vector<std::string> warnings;
  for (const auto& [trouble, finding] : std::exchange(findings_, {})) {
    const WatchedLayer &first = *finding.layers.front(), &last = *finding.layers.back();
    const size_t others = finding.layers.size() - 1;
    std::string text = fmt::format("layer '{}' {}", first.name, finding.description);
    if (others == 1) text += fmt::format(". The same holds for '{}'", last.name);
    if (others > 1) text += fmt::format(". The same holds for {} more, up to '{}'", others, last.name);
    if (const std::string line = first.weights[0].variable.node().line(); !line.empty())
      text += ". At " + line;
    warnings.push_back(std::move(text));
  }
  return warnings;
}

std::vector<std::string> Diagnosis::before_step(std::span<const LayerVitals> vitals, double loss) {
  if (!first_loss_) {
    first_loss_ = loss;
    usual_activations_ = std::max(1.0, vitals[0].activations);
  }
  bool has_stuck_units = false;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const LayerVitals& own = vitals[layer];
    if (is_detached(layers_[layer])) {
      note(Trouble::detached, layer,
           "gets no gradient, so it never learns: the loss does not use its result, or only through "
           "stop_gradient, a cast to integers or the like. Connect it, or freeze it with "
           "set_trainable(false)");
    }
    if (own.dead > most_stuck_units) {
      has_stuck_units = true;
      note(Trouble::dead, layer,
           fmt::format(
               "is dead: {:.0f}% of its ReLUs give 0 for every row, and pass no gradient. Lower the learning "
               "rate, look at its initial values and the scale of its inputs, or take leaky_relu",
               100 * *own.dead));
    }
    if (layers_[layer].is_hidden && own.saturated > most_stuck_units) {
      has_stuck_units = true;
      note(Trouble::saturated, layer,
           fmt::format("is saturated: {:.0f}% of its activations lie at their bounds, and pass almost no "
                       "gradient. Scale its inputs, begin with smaller weights, or lower the learning rate",
                       100 * *own.saturated));
    }
    // Activations may well grow towards large targets, but then the loss falls.
    if (loss >= first_loss_ && own.activations > largest_growth * usual_activations_) {
      note(Trouble::exploding, layer,
           fmt::format("explodes: its activations are around {:.2g}. Lower the learning rate, set clip_norm, "
                       "begin with smaller weights, or add a normalisation",
                       own.activations));
    }
  }

  // A layer before one that starts at zero has no gradient in the first step, so it takes two looks.
  const double largest = std::ranges::max(vitals, {}, &LayerVitals::gradients).gradients;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const double own = vitals[layer].gradients;
    const bool is_starved = !is_detached(layers_[layer]) && own < least_gradient_share * largest;
    starved_looks_[layer] = is_starved ? starved_looks_[layer] + 1 : 0;
    if (starved_looks_[layer] < 2 || has_stuck_units) continue;
    note(Trouble::starved, layer,
         fmt::format("gets next to no gradient: around {:.2g}, where another layer gets {:.2g}. Look for "
                     "weights of 0, a rounding or many sigmoids after it, or add residual connections",
                     own, largest));
  }
  return take_warnings();
}

std::vector<std::string> Diagnosis::after_step(std::span<const LayerVitals> vitals, double loss,
                                               const std::function<double()>& loss_after) {
  if (!(std::ranges::max(vitals, {}, &LayerVitals::update_ratio).update_ratio > 1)) return {};
  // Small initial weights are soon outgrown, so a leap alone is no fault.
  const double after = loss_after();
  if (after <= loss) return {};
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const double ratio = vitals[layer].update_ratio.value_or(0);
    if (!(ratio > 1)) continue;
    note(Trouble::overshooting, layer,
         fmt::format("moved by {:.2g} times the size of its weights, and the batch's loss rose from {:.3g} "
                     "to {:.3g}: the learning rate is too high. Lower it, or begin with warm_up",
                     ratio, loss, after));
  }
  return take_warnings();
}

}  // namespace gradweave
